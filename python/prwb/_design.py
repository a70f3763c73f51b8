"""What is known of each sample, as the core reads it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from prwb import _frames, _groups
from prwb._clouds import Clouds, as_clouds, is_on_workers, numbers


class Samples:
    """Clouds, and the way from what a user knows of them to a value for each cloud."""

    def __init__(self, clouds: Any, masses: Any, group: Any) -> None:
        self._clouds = as_clouds(clouds, masses, group)
        self._taken: set[str] = set()
        self._table = None if group is None or is_on_workers(clouds) else clouds
        self._group = group

    @property
    def clouds(self) -> Clouds:
        """The clouds, without any column that has served as a variable."""
        raw, columns, names = self._clouds[:3]
        if columns is None or self._taken.isdisjoint(columns):
            return self._clouds
        kept = [j for j, name in enumerate(columns) if name not in self._taken]
        return Clouds(
            [(points[:, kept], mass) for points, mass in raw], [columns[j] for j in kept], names
        )

    def values(self, given: Any, what: str) -> Any:
        """A value for each cloud, from one for each cloud or row, or from a column's name."""
        if isinstance(given, str):
            if self._table is None:
                raise ValueError(
                    f"{what} must have a value for each cloud, or name a column beside group="
                )
            self._taken.add(given)
            given = _frames.column(self._table, given, what)
        if not hasattr(given, "shape"):
            given = np.asarray(given)
        if len(given.shape) != 1:
            raise ValueError(f"{what} must have one value for each cloud")
        names = self._clouds.names
        if self._table is not None and len(given) == sum(self._clouds.sizes):
            return self._by_cloud(given, what)
        if names and hasattr(given, "loc") and sorted(map(str, given.index)) == sorted(names):
            return given.set_axis(list(map(str, given.index))).loc[names]
        return given

    def _by_cloud(self, given: Any, what: str) -> Any:
        group = self._group
        if isinstance(group, str | int):
            group = _frames.column(self._table, group, "group")
        if hasattr(given, "loc") and hasattr(group, "loc") and not given.index.equals(group.index):
            given = given.reindex(group.index)
        owners, names = _groups.factorize(group, "group")
        codes, firsts = _groups.factorize(given, what)[0], np.unique(owners, return_index=True)[1]
        if (differs := codes[firsts][owners] != codes).any():
            raise ValueError(
                f"the rows of group {names[owners[differs.argmax()]]!r} differ in {what}"
            )
        return given.iloc[firsts] if hasattr(given, "iloc") else np.asarray(given)[firsts]

    def classes(self, given: Any, what: str) -> list[str]:
        codes, distinct = _groups.factorize(self.values(given, what), what)
        return [distinct[code] for code in codes]

    def amounts(self, given: Any, what: str) -> list[float]:
        return [float(value) for value in numbers(self.values(given, what), what, 1)]

    def design(self, target: dict[str, Any], blocks: Any, covariates: Any = None) -> dict[str, Any]:
        named = _named(covariates)
        return {
            "target": target,
            "blocks": None if blocks is None else self.classes(blocks, "blocks"),
            "covariates": [(str(name), self._covariate(name, named[name])) for name in named],
        }

    def _covariate(self, name: Any, given: Any) -> dict[str, Any]:
        what = f"covariate {name!r}"
        values = self.values(given, what)
        is_categorical = str(getattr(values, "dtype", "")).lower().startswith("categor")
        items = np.asarray(values).tolist()
        if is_categorical or any(isinstance(item, str) for item in items):
            return {"classes": self.classes(values, what)}
        return {"numbers": self.amounts(values, what)}


def _named(covariates: Any) -> Mapping[Any, Any]:
    """Each covariate under its name."""
    if covariates is None or isinstance(covariates, Mapping):
        return covariates or {}
    if isinstance(covariates, str):
        return {covariates: covariates}
    if _frames.is_table(covariates):
        return {name: covariates[name] for name in covariates.columns}
    if isinstance(covariates, list | tuple):
        # A value for each of several clouds would repeat, since a covariate cannot name them all.
        if all(isinstance(name, str) for name in covariates) and len(set(covariates)) == len(
            covariates
        ):
            return {name: name for name in covariates}
        covariates = np.array(covariates, dtype=object)
    if np.ndim(covariates) == 2:
        return {j + 1: column for j, column in enumerate(np.asarray(covariates).T)}
    return {getattr(covariates, "name", None) or 1: covariates}
