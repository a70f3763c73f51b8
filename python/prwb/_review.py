"""What chance and held-out points say about a result. It is computed when first asked for."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from prwb import _core
from prwb._clouds import Array, Clouds
from prwb._report import Report, stamped

D = TypeVar("D", bound="Described")


@dataclass(frozen=True, eq=False, repr=False)
class Described:
    """A result that comes with its summary and its report."""

    _summary: str
    _page: str

    @classmethod
    def _of(cls: type[D], described: tuple[dict[str, Any], str, str], **more: Any) -> D:
        fields, summary, page = described
        return cls(summary, page, **(fields | more))

    def _made_by(self: D, call: str, options: Mapping[str, Any], clouds: Clouds) -> D:
        return replace(self, _page=stamped(self._page, call, options, clouds))

    def report(self) -> Report:
        """The page that a notebook shows for this result."""
        return Report(self._page)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        return self._summary


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Described):
    """Costs at each of `dims`, from quick solves at a loose tolerance.

    Attributes:
        costs: On the clouds as they are.
        null_costs: After shuffling the points among the clouds.
        held_out_costs: On half of each cloud's points, at the basis that the other half gave.
        held_out_null_costs: On that half after shuffling it, at the same basis.
        suggested_dim: The number of directions that held-out points confirm.
        subsample: The number of points that were used if clouds were thinned, or else None.
    """

    dims: list[int]
    costs: Array
    null_costs: Array
    held_out_costs: Array
    held_out_null_costs: Array
    suggested_dim: int
    subsample: int | None


def rising(dims: Iterable[int]) -> list[int]:
    try:
        found = sorted({operator.index(dim) for dim in dims})
    except TypeError:
        raise ValueError("dims must be a sequence of integers, such as range(1, 11)") from None
    if found and found[0] < 0:
        raise ValueError(f"dims must be positive, but one is {found[0]}")
    return found


class Reviewable(ABC):
    """The checks of a barycenter or a distance. The first use of any runs them all, once.

    Those that compare with chance are None for clouds that share their points, as histograms do.
    """

    _clouds: Clouds

    @abstractmethod
    def _run_review(self) -> _core.Reviewed: ...

    @abstractmethod
    def _summary(self, review: _core.Reviewed | None) -> str: ...

    def summary(self) -> str:
        """The result in a few lines, set against chance as the command line does it."""
        return "\n".join([self._summary(self._review), *self._clouds.notes])

    def __repr__(self) -> str:
        return "\n".join([self._summary(vars(self).get("_review")), *self._clouds.notes])

    @cached_property
    def _review(self) -> _core.Reviewed:
        return self._run_review()

    @cached_property
    def _checks(self) -> Mapping[str, Any]:
        return self._review.fields()

    @property
    def null_cost(self) -> float | None:
        """The cost expected by chance: that after shuffling the points among the clouds."""
        return self._checks["null_cost"]  # type: ignore[no-any-return]

    @property
    def null_subsample(self) -> int | None:
        """The points behind `null_cost`, if large clouds were thinned. It is then too high."""
        return self._checks["null_subsample"]  # type: ignore[no-any-return]

    @property
    def pca_angle(self) -> float | None:
        """The largest angle between the subspace and that of plain PCA, in degrees."""
        return self._checks["pca_angle"]  # type: ignore[no-any-return]

    @property
    def suggested_dim(self) -> int | None:
        """The number of directions, up to 10, in which held-out points confirm a difference."""
        return self._checks["suggested_dim"]  # type: ignore[no-any-return]

    @property
    def findings(self) -> list[bool] | None:
        """For each column of `basis`, whether held-out points confirm it."""
        return self._checks["findings"]  # type: ignore[no-any-return]

    @cached_property
    def point_shares(self) -> list[Array]:
        """Each point's share of the cost, by cloud. For a distance, each cloud's sum to one."""
        return self._review.shares()

    @property
    def dominant_points(self) -> list[dict[str, Any]]:
        """The `cloud`, `point` and `share` of the few points that dominate the cost, if any do."""
        return self._checks["dominant_points"]  # type: ignore[no-any-return]

    @property
    def suggested_trim(self) -> float | None:
        """A `trim` that would leave out the points that dominate the cost, if any do."""
        return self._checks["suggested_trim"]  # type: ignore[no-any-return]
