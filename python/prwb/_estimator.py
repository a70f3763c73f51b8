"""What the scikit-learn estimators on clouds share."""

import os
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from prwb import _core
from prwb._clouds import Array, is_on_workers, on_workers
from prwb._saved import reading_options

RandomState = int | np.random.RandomState | None


class CloudEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose samples are clouds, and whose fitted state is a saved model."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model and its preprocessing, for `prwb.load` and `prwb apply`."""
        check_is_fitted(self)
        self._saved.save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _keep(self, saved: _core.SavedModel, dim: int) -> None:
        self._saved, self.preprocessing_, self.n_features_in_ = saved, reading_options(saved), dim
        self.__dict__.pop("feature_names_in_", None)
        if (columns := saved.preprocessing["columns"]) is not None:
            self.feature_names_in_ = np.array(columns, dtype=object)

    def _output(self, rows: Array, names: list[str] | None) -> Any:
        """`rows`, or the frame that `set_output` asks for, since one table's own index has a row
        for each point and not for each cloud."""
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        if names is None or (chosen or get_config()["transform_output"]) != "pandas":
            return rows
        return import_module("pandas").DataFrame(rows, names)


def seed_of(random_state: RandomState) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def settled(X: Any, masses: Any, group: Any) -> Any:
    """`X` in a form that can be read more than once."""
    if is_on_workers(X):
        return on_workers(X, masses, group)
    return list(X) if isinstance(X, Iterator) else X
