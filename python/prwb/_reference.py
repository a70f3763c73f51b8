"""A barycenter as a reference for samples."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from prwb import _core, _frames
from prwb._clouds import Array, Clouds, Measure, as_cloud, as_clouds, is_on_workers, on_workers
from prwb._distribution import Distribution
from prwb._report import names_of
from prwb._review import Described
from prwb._saved import check_steps, reading_options


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Described):
    """How unusual each sample is. Every attribute has an entry per sample.

    Attributes:
        p_values: The chance that a sample like the reference's own lies as far from them, in any
            respect. Up to 0.05 is unusual. With under five reference samples, it only says whether
            the sample could be a part of those very samples.
        ranking: The samples' indices, the most unusual first.
        causes: The column whose mean or quantiles depart most.
        scores: The standard deviations by which `costs` exceed those of the reference's own
            samples, at the same size.
        costs: The exact transport cost to the barycenter, in its subspace.
        null_costs: The typical cost of such a sample.
        full_scores, full_costs, full_null_costs: The same with what lies outside the subspace
            added, column by column.
        outside_scores: The score of that part alone, which noise in the subspace cannot mask.
        outside_columns: The column that adds most outside the subspace, or None if it is all.
    """

    names: list[str]
    p_values: Array
    ranking: list[int]
    causes: list[str]
    scores: Array
    costs: Array
    null_costs: Array
    full_scores: Array
    full_costs: Array
    full_null_costs: Array
    outside_scores: Array
    outside_columns: list[str | None]


class Reference(Distribution):
    """A barycenter without its clouds, as `prwb.load` returns it.

    It keeps summaries of them, and none of their points.

    Attributes:
        support, mass, basis, cost, objective, reg, converged, columns, names: As in `Barycenter`.
        preprocessing_: The arguments with which `prwb.read` prepares new files as the old were.
    """

    support: Array
    mass: Array
    cost: float
    objective: float
    reg: float
    converged: bool

    def __init__(self, saved: _core.SavedModel, threads: int | None = None) -> None:
        self._saved, self._threads = saved, threads
        fields = _core.reference_fields(saved)
        basis = fields.pop("basis")
        self.names: list[str] | None = fields.pop("names") or None
        self._labels: list[str] = fields.pop("labels")
        vars(self).update(fields)
        self.basis: Array = np.eye(self.support.shape[1]) if basis is None else basis
        self.preprocessing_ = reading_options(saved)
        self.columns: list[str] | None = saved.preprocessing["columns"]

    def score(self, clouds: Any, masses: Any = None, *, group: Any = None) -> Scores:
        """Scores one new cloud or several, in the subspace and in the full space."""
        return self._score(self._new(clouds, masses, group))

    def align(self, clouds: Any, masses: Any = None, *, group: Any = None) -> Any:
        """Moves clouds onto the barycenter, inside the subspace only: x + (T(x) - x) U U^T.

        One cloud gives an array, and several give a list of arrays, in the data's units.
        """
        aligned = self._align(self._new(clouds, masses, group))
        return aligned[0] if _is_one(clouds, group) else aligned

    def _fit_maps(self) -> _core.Mapping:
        return _core.Mapping.of_saved(self._saved)

    def _sources(self) -> list[list[str]]:
        return [self.names or [], self._labels]

    def transform(self, points: Any) -> Array:
        """The coordinates of `points` in the subspace, after the same scaling as the clouds."""
        return _core.reference_transform(
            self._saved, as_cloud(points, None, "points", self.columns)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `prwb.load` and `prwb apply` read. It holds no row of the data."""
        self._saved.save(path)

    def _new(self, clouds: Any, masses: Any, group: Any) -> Clouds:
        if is_on_workers(clouds):
            clouds, masses, group = on_workers(clouds, masses, group), None, None
        elif _is_one(clouds, group):
            clouds, masses = (
                [clouds],
                masses if masses is None or isinstance(masses, str) else [masses],
            )
        check_steps(clouds, self.preprocessing_)
        return as_clouds(clouds, masses, group, self.columns)

    def _score(self, clouds: Clouds) -> Scores:
        names = names_of(clouds._replace(columns=self.columns), self.support.shape[1])
        return Scores._of(
            _core.score(self._saved, clouds.raw, names, self._threads), names=names[0]
        )._made_by("Reference.score", {}, clouds)

    def _align(self, clouds: Clouds) -> list[Array]:
        return _core.align(self._saved, clouds.raw, self._threads)

    def __repr__(self) -> str:
        (d, dim), atoms = self.basis.shape, len(self.mass)
        return f"Reference(atoms={atoms}, columns={d}, dim={dim}, cost={self.cost:.6g})"


def _is_one(clouds: Any, group: Any) -> bool:
    is_array = isinstance(clouds, np.ndarray) and clouds.ndim < 3 and clouds.dtype != object
    is_cloud = is_array or isinstance(clouds, Measure) or _frames.is_table(clouds)
    return is_cloud and group is None and not is_on_workers(clouds)
