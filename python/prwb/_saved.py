"""Opens saved models, and keeps track of their preprocessing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prwb import _core
from prwb._clouds import Measure, is_on_workers


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` or the command line wrote, ready for new data.

    A barycenter comes back as a `Reference`, and any other model as its fitted estimator.
    The file is plain JSON, so opening one runs no code.
    """
    saved = _core.SavedModel.load(path)
    if saved.kind == "barycenter":
        from prwb._reference import Reference  # It imports this module.

        return Reference(saved)
    # Imported here because scikit-learn takes a second to load.
    from prwb._cluster import DistributionKMeans
    from prwb._vectors import from_saved

    return DistributionKMeans._from_saved(saved) if saved.kind == "clusters" else from_saved(saved)


def fitted_steps(clouds: Any, masses: Any, columns: list[str] | None) -> dict[str, Any]:
    """The preprocessing to save with a model that is fitted to `clouds`."""
    steps = {"columns": columns, "mass": masses if isinstance(masses, str) else None}
    return {**steps, **next(_steps_of(clouds), {})}


def reading_options(saved: _core.SavedModel) -> dict[str, Any]:
    """The arguments with which `prwb.read` repeats a model's preprocessing."""
    return {key: value for key, value in saved.preprocessing.items() if value and key != "text"}


def check_steps(clouds: Any, options: Mapping[str, Any]) -> None:
    """Refuses clouds that `prwb.read` did not transform as the model's `options` ask."""
    for steps in _steps_of(clouds):
        for key in ("arcsinh", "compensate"):
            if key in options and steps.get(key) != options[key]:
                raise ValueError(
                    f"the model was fitted to data read with {key}={options[key]}; "
                    "read new files by prwb.read(files, **model.preprocessing_)"
                )


def _steps_of(clouds: Any) -> Iterator[Mapping[str, Any]]:
    if is_on_workers(clouds):
        yield from clouds.preprocessing
    for cloud in clouds if isinstance(clouds, Sequence) else ():
        if isinstance(cloud, Measure) and cloud.preprocessing is not None:
            yield cloud.preprocessing
