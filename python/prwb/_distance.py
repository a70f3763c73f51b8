"""Wasserstein and projection robust Wasserstein distances."""

import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prwb import _core
from prwb._clouds import Array, Clouds, Measure, as_cloud, as_clouds, doubles
from prwb._distribution import transported
from prwb._options import ConvergenceWarning, Dim, dim_option, given
from prwb._report import Report, names_of, stamped
from prwb._review import Curves, Reviewable, rising


@dataclass(frozen=True, eq=False, repr=False)
class Distance(Reviewable):
    """A distance, with its subspace and plan. After scaling, all of it is in the scaled units.

    Attributes:
        distance, cost: The distance, and its square.
        kind: What `cost` is: the "exact" cost at `basis`, the cost of the "entropic" plan for a
            `reg` that was given, or a "debiased" estimate of the exact cost for large clouds.
        basis: (d, dim), with the direction of greatest cost first. None for no projection.
        objective: The plan's cost plus `reg` times its sum of p·log(p).
        reg: The regularisation of the plan: zero if it is exact.
        trim: The share of its mass that each cloud could leave out.
        starts, best_starts: How many starts were solved, and how many reached the best value.
        columns: The names of the rows of `basis`, if the clouds had any.
    """

    distance: float
    cost: float
    kind: Literal["exact", "entropic", "debiased"]
    basis: Array | None
    objective: float
    reg: float
    trim: float
    converged: bool
    iterations: int
    starts: int
    best_starts: int
    columns: list[str] | None
    _coupling: _core.Coupling
    _clouds: Clouds
    _dim: int
    _given: tuple[Array | None, dict[str, Any]]

    def _summary(self, review: _core.Reviewed | None) -> str:
        return self._coupling.summary(self.columns, review)

    def _run_review(self) -> _core.Reviewed:
        basis, options = self._given
        dim = dim_option(None if self.basis is None else self.basis.shape[1])
        return _core.review_distance(
            self._coupling, self._clouds.raw, basis, options | {"dim": dim}
        )

    @cached_property
    def potentials(self) -> tuple[Array, Array]:
        """The dual potentials (f, g) of `x` and `y`.

        An exact plan has f[i] + g[j] <= C[i, j], with equality where it moves mass. An entropic
        plan is a[i] b[j] exp((f[i] + g[j] - C[i, j]) / reg), for the masses that `trim` kept.
        """
        f, g = self._coupling.potentials(self._given[1].get("threads"))
        return f, g

    @cached_property
    def left_out(self) -> tuple[Array, Array]:
        """For each point of `x` and of `y`, the share of its mass that `trim` left out, 0 to 1."""
        x, y = self._coupling.left_out() or map(np.zeros, self._clouds.sizes)
        return x, y

    def gradients(self) -> tuple[Array, Array]:
        """The gradient of `cost` in the points of `x` and of `y`, in the data's units.

        With a positive `reg` it is the gradient of `objective`. No dense plan is formed.
        """
        x, y = self._coupling.gradients(self._clouds.raw, self._given[1].get("threads"))
        return x, y

    def plan(self) -> Array:
        """The (len(x), len(y)) matrix of the mass that moves between each pair of points."""
        return self._coupling.dense()

    def sparse_plan(self) -> tuple[Array, tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """An exact plan's positive entries, `(mass, (row, column))`, for SciPy's `coo_array`."""
        if (entries := self._coupling.sparse()) is None:
            raise ValueError(f"the plan is not sparse, as the cost is {self.kind}; pass reg=0")
        rows, columns, mass = entries
        return np.array(mass), (np.array(rows, np.intp), np.array(columns, np.intp))

    def transform(self, points: Any) -> Array:
        """The coordinates of `points` in the subspace, after the same scaling as the clouds."""
        return self._coupling.transform(as_cloud(points, None, "points", self.columns))

    @cached_property
    def _maps(self) -> _core.Mapping:
        threads = self._given[1].get("threads")
        return _core.Mapping.of_distance(self._coupling, self._clouds.raw, threads)

    def transport(self, points: Any) -> Array:
        """Moves any points by the fitted map from `x` to `y`, in the data's units."""
        return transported(self._maps, points, 0, self.columns, self._given[1].get("threads"))

    def report(self) -> Report:
        """The page that a notebook shows for this result."""
        return self._report([self], [], None)

    def _report(
        self, results: Collection["Distance"], dims: list[int], curves: Curves | None
    ) -> Report:
        found, names = [each._coupling for each in results], names_of(self._clouds, self._dim)
        drawn = None
        if curves is not None:
            drawn = {name: np.asarray(value).tolist() for name, value in vars(curves).items()}
        page = _core.distance_report(found, dims, self._clouds.raw, names, self._review, drawn)
        options = {"dims": dims or None, "basis": self._given[0], **self._given[1]}
        warning = None if all(each.converged for each in results) else _unconverged("the distance")
        call = "distance_by_dim" if dims else "distance"
        return Report(stamped(page, call, options, self._clouds, warning))

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


class DistanceByDim(dict[int, Distance]):
    """A `Distance` for each dimension."""

    @cached_property
    def curves(self) -> Curves:
        """The cost at each dimension beside what chance and held-out points give."""
        last = self[max(self)]
        curves = Curves._of(_core.curves(last._clouds.raw, None, list(self), last._given[1]))
        return curves._made_by("distance_by_dim", last._given[1], last._clouds)

    def report(self) -> Report:
        """The cost against the dimension, and the clouds in the last subspace."""
        last = self[max(self)]
        return last._report(
            self.values(), list(self), None if last.null_cost is None else self.curves
        )

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        return "\n".join(f"dim {dim}: cost {found.cost:.6g}" for dim, found in self.items())


class DistanceMatrix(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of distances that knows what they are the roots of.

    Attributes:
        kind: "exact", "entropic" or "debiased", as in `Distance`. All entries are of one kind.
    """

    kind: Literal["exact", "entropic", "debiased"] | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.kind = getattr(source, "kind", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from distances is a plain array or number.
        return array[()] if array.ndim == 0 else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return _matrix, (np.asarray(self), self.kind)


def _matrix(distances: Array, kind: Any) -> DistanceMatrix:
    matrix = distances.view(DistanceMatrix)
    matrix.kind = kind
    return matrix


def distance(
    x: Any,
    y: Any,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    dim: Dim = "auto",
    reg: float | None = None,
    *,
    trim: float = 0.0,
    solver: Literal["auto", "rbcd", "rga"] | None = None,
    step: float | None = None,
    basis: ArrayLike | None = None,
    fix_basis: bool | None = None,
    standardize: bool | None = None,
    whiten: bool | None = None,
    tol: float | None = None,
    kernel: Literal["auto", "dense", "grid"] = "auto",
    max_iter: int | None = None,
    n_init: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Distance:
    """The projection robust Wasserstein distance between two clouds (Huang, Ma and Lai, 2021).

    Its square is the greatest, over bases U of `dim` orthonormal columns, of the least cost
    sum(plan[i, j] * |U.T @ (x[i] - y[j])|**2) of a plan with row sums `a` and column sums `b`.

    Args:
        x, y: (n, d) and (m, d) arrays, data frames or `Measure`s.
        a, b: The points' masses, equal if omitted. Each is scaled to sum to one.
        dim: The subspace's dimension. "auto" is 2, or no projection up to 3 columns; None gives
            the Wasserstein distance.
        reg: None gives a cost without blur: exact at the basis found or, for large clouds, a
            debiased estimate. 0 insists on the exact cost. A positive value, in the data's squared
            units, gives the cost of the entropic plan, as in the paper.
        trim: The share of its mass that each cloud may leave out as junk. Transport chooses which,
            and the rest is scaled to one.
        solver: "auto" (the default), or the paper's "rbcd" or "rga", which may take a `step`.
        basis: A (d, dim) basis to start from. `fix_basis=True` holds it.
        standardize: Gives each column a pooled variance of one.
        whiten: Makes the pooled within-cloud covariance the identity.
        tol, max_iter: When the solver stops.
        kernel: How entropic plans are summed, as for `barycenter`.
        n_init: How many starts to solve: the search, then random bases that `seed` draws.
        threads: All cores by default. The result does not depend on it.
    """
    options = given(solver=solver, step=step, basis=basis, fix_basis=fix_basis, tol=tol)
    options |= given(standardize=standardize, whiten=whiten, max_iter=max_iter, n_init=n_init)
    options |= given(seed=seed, threads=threads, reg=reg, trim=trim, kernel=kernel)
    return _distances(x, y, a, b, None, options | {"dim": dim_option(dim)})[0]


def distance_by_dim(
    x: Any,
    y: Any,
    dims: Iterable[int],
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    **options: Any,
) -> DistanceByDim:
    """The distance at each of `dims`, in rising order, to show where the cost levels off.

    Each search also starts from the last one's basis. Unless `reg` is positive, the cost never
    falls. `options` are those of `distance`, except `dim` and `basis`.
    """
    if "dim" in options:
        raise ValueError("dim cannot be given with dims")
    dims = rising(dims)
    return DistanceByDim(zip(dims, _distances(x, y, a, b, dims, given(**options))))


def pairwise_distances(
    clouds: Any,
    masses: Any = None,
    dim: Dim = "auto",
    reg: float | None = None,
    *,
    others: Any = None,
    group: Any = None,
    **options: Any,
) -> DistanceMatrix:
    """The (m, m) matrix of `distance(...).distance` between m clouds, threaded across the pairs.

    It is symmetric with a zero diagonal, as scikit-learn's `metric="precomputed"` needs. Each pair
    has its own subspace, unless `basis` and `fix_basis` give one for all. `standardize` and
    `whiten` are fitted to all the clouds together, or to `others` alone. The matrix holds one
    `kind` of cost: if any pair is too large for an exact one, all are debiased estimates.

    Args:
        clouds: A sequence or mapping of clouds, or one table that `group` splits. An item that is
            None, as a text with no known word is, has distances of NaN.
        masses: An array for each cloud, or the name of a column.
        others: More clouds. The result is then the (m, len(others)) matrix of distances to them.
        options: Those of `distance`.
    """
    if _has_gaps(clouds) or _has_gaps(others):
        if masses is not None:
            raise ValueError("masses cannot be given for items that include None")
        return _with_gaps(clouds, others, dim=dim, reg=reg, **options)
    rows = as_clouds(clouds, masses, group)
    columns = None
    if others is not None:
        named = masses if isinstance(masses, str) else None
        columns = as_clouds(others, named, group, rows.columns).raw
    settings = given(reg=reg, **options) | {"dim": dim_option(dim)}
    basis = doubles(settings.pop("basis", None), "basis", 2)
    found = _core.pairwise(rows.raw, columns, basis, settings)
    if unconverged := found["unconverged"]:
        _warn(f"{unconverged} of the distances", stacklevel=3)
    return _matrix(found["distances"], found["kind"])


def _has_gaps(items: Any) -> bool:
    return isinstance(items, list | tuple) and any(item is None for item in items)


def _with_gaps(clouds: Any, others: Any, **options: Any) -> DistanceMatrix:
    sides = [list(clouds), list(clouds if others is None else others)]
    rows, columns = ([item for item in side if item is not None] for side in sides)
    found = pairwise_distances(rows, others=None if others is None else columns, **options)
    full = np.full([len(side) for side in sides], np.nan)
    full[np.ix_(*([item is not None for item in side] for side in sides))] = found
    return _matrix(full, found.kind)


def _distances(
    x: Any, y: Any, a: Any, b: Any, dims: list[int] | None, options: dict[str, Any]
) -> list[Distance]:
    clouds = as_clouds({"x": x, "y": y}, [a, b])
    if all(isinstance(cloud, Measure) and cloud.name for cloud in (x, y)):
        clouds = clouds._replace(names=[str(x.name), str(y.name)])
    basis = doubles(options.pop("basis", None), "basis", 2)
    found = _core.distances(clouds.raw[0], clouds.raw[1], dims, basis, options)
    dim = clouds.raw[0][0].shape[1]
    shared = {"columns": clouds.columns, "_clouds": clouds, "_dim": dim, "_given": (basis, options)}
    results = [Distance(**(each.fields() | shared), _coupling=each) for each in found]
    if not all(result.converged for result in results):
        _warn("the distance", stacklevel=4)
    return results


def _unconverged(what: str) -> str:
    return f"{what} did not converge; raise max_iter or tol"


def _warn(what: str, stacklevel: int) -> None:
    warnings.warn(_unconverged(what), ConvergenceWarning, stacklevel=stacklevel)
