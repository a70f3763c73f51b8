"""`prwb.barycenter` and its result."""

import os
import warnings
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from prwb import _core
from prwb._clouds import (
    Array,
    Clouds,
    Measure,
    as_cloud,
    as_clouds,
    doubles,
    is_on_workers,
    on_workers,
)
from prwb._distribution import Distribution
from prwb._images import Images
from prwb._options import ConvergenceWarning, Dim, dim_option, given
from prwb._reference import Reference, Scores
from prwb._report import Report, names_of, stamped
from prwb._review import Curves, Reviewable, rising
from prwb._saved import fitted_steps


class Barycenter(Reviewable, Distribution):
    """What `barycenter` found.

    After `standardize` or `whiten`, `support`, `mean`, `covariance`, `quantiles`, `sample` and
    `transport` are in the data's units, and the rest in scaled ones.

    Attributes:
        support: The atoms, (n, d). Free ones have the barycenter's spread in every column, unless
            there is no projection. `spread_kept` is then their share of a typical cloud's variance.
        mass: Their masses, (n,).
        cost: The weighted mean of `costs`.
        costs: Each cloud's transport cost to the barycenter, in the subspace.
        direction_costs: The share of `cost` in each column of `basis`.
        objective: `cost` plus the entropy term.
        reg: The regularisation that was used.
        trim: The share of its mass that each cloud could leave out.
        converged: Whether `stop` is "converged" or "plateau".
        stop: Why the solver stopped. "converged": the marginal error and the gradient are under
            `tol`, and a moving support has settled. "plateau": the same but for the gradient; no
            turn of the basis gained once free atoms had followed it.
            "stalled": rounding errors are larger than `tol`. Or "iteration-limit".
        iterations: The length of `history`.
        starts, best_starts: How many starts were solved, and how many reached the best value.
        kernel: How the last sweep was computed: "dense" or "grid".
        weights: The clouds' weights, scaled to sum to one.
        columns, names: The names of the coordinates and of the clouds, if the input had them.
        bases, distances: With `subspace="per-measure"`, each cloud's own basis, (m, d, dim), and
            its distance to the barycenter, (m,). `basis` is then the relaxed problem's.
        relaxed_objective, start_objective: With `subspace="per-measure"`, the value of the relaxed
            problem, and the `objective` that the relaxed barycenter has with a basis per cloud.
    """

    support: Array
    mass: Array
    cost: float
    costs: Array
    direction_costs: Array
    objective: float
    reg: float
    trim: float
    converged: bool
    stop: Literal["converged", "plateau", "stalled", "iteration-limit"]
    iterations: int
    starts: int
    best_starts: int
    spread_kept: float | None
    kernel: Literal["dense", "grid"]
    weights: Array
    bases: Array | None = None
    distances: Array | None = None
    relaxed_objective: float | None = None
    start_objective: float | None = None

    def __init__(
        self,
        solved: _core.Solved,
        clouds: Clouds,
        arrays: tuple[Any, ...],
        options: dict[str, Any],
        steps: dict[str, Any],
    ) -> None:
        self._solved, self._clouds, self._steps = solved, clouds, steps
        self._arrays, self._options, self._threads = arrays, options, options.get("threads")
        self.columns, self.names = clouds.columns, clouds.names
        fields = solved.fields()
        self._basis: Array | None = fields.pop("basis")
        vars(self).update(fields)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns, (d, dim), the costliest first; the identity without projection."""
        return np.eye(self.support.shape[1]) if self._basis is None else self._basis

    @cached_property
    def history(self) -> list[dict[str, float]]:
        """Each iteration's objective, reg, marginal_error, gradient_norm and support_change."""
        return self._solved.history()

    @cached_property
    def left_out(self) -> list[Array]:
        """For each point of each cloud, the share of its mass that `trim` left out, 0 to 1."""
        return self._solved.left_out() or [np.zeros(size) for size in self._clouds.sizes]

    def plan(self, index: int) -> Array:
        """The plan of cloud `index`, with a row for each of its points and a column per atom."""
        index = range(len(self.costs))[index]
        return self._solved.plan(index, self._clouds.raw[index])

    def upper_bound(self) -> float:
        """A value that no basis's objective exceeds on this support.

        If it meets `objective`, the basis is proven best. A gap proves nothing.
        """
        return self._solved.upper_bound(self._clouds.raw)

    def transform(self, points: Any) -> Array:
        """The coordinates of `points` in the subspace, after the same scaling as the clouds."""
        return self._solved.transform(as_cloud(points, None, "points", self.columns))

    @cached_property
    def reference(self) -> Reference:
        """The barycenter without its clouds: what `save` keeps, and what `score` uses."""
        fitted = self._solved, self._clouds.raw, self.names or []
        return Reference(_core.fit_reference(*fitted, self._steps, self._threads), self._threads)

    def _fit_maps(self) -> _core.Mapping:
        return _core.Mapping.of_barycenter(self._solved, self._clouds.raw, self._threads)

    def _sources(self) -> list[list[str]]:
        return [self.names or []]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `prwb.load` and `prwb apply` read. It holds no row of the data."""
        self.reference.save(path)

    def score(self, clouds: Any = None, masses: Any = None, *, group: Any = None) -> Scores:
        """Scores new clouds, or by default its own, in the subspace and in the full space."""
        if clouds is None:
            return self.reference._score(self._clouds)
        return self.reference.score(clouds, masses, group=group)

    def align(self, clouds: Any = None, masses: Any = None, *, group: Any = None) -> Any:
        """Moves new clouds, or by default its own, onto the barycenter inside the subspace only.

        One cloud gives an array, and several give a list of arrays, in the data's units.
        """
        if clouds is None:
            return self.reference._align(self._clouds)
        return self.reference.align(clouds, masses, group=group)

    @property
    def outlier_scores(self) -> Array | None:
        """Each cloud's cost, in standard deviations above that of drawn clouds of its size."""
        return self._checks["outlier_scores"]  # type: ignore[no-any-return]

    def by_dim(self, dims: Iterable[int]) -> Curves:
        """The cost at each of `dims`, beside what chance and held-out points give."""
        found = _core.curves(self._clouds.raw, self._arrays, rising(dims), self._options)
        return Curves._of(found)._made_by("barycenter", self._options, self._clouds)

    def _run_review(self) -> _core.Reviewed:
        results = (self._solved, self.reference._saved)
        return _core.review_barycenter(results, self._clouds.raw, self._arrays, self._options)

    def report(self, classes: Iterable[Any] | None = None) -> Report:
        """The page that a notebook shows for this result. `classes` has one for each cloud."""
        names = names_of(self._clouds, self.support.shape[1], classes)
        # Displaying a result must not fetch every cloud from Dask workers.
        is_local = isinstance(self._clouds.raw, list)
        review, maps = (self._review, self._maps) if is_local else (None, None)
        page = _core.barycenter_report(self._solved, self._clouds.raw, names, review, maps)
        arrays = zip(("weights", "support", "support_mass", "basis", "subspace"), self._arrays)
        options = dict(arrays) | self._options | self._steps | {"columns": None}
        return Report(stamped(page, "barycenter", options, self._clouds, self._solved.warning()))

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def _summary(self, review: _core.Reviewed | None) -> str:
        sizes = self._clouds.sizes
        names = self.names or [f"cloud {i}" for i in range(len(sizes))]
        return self._solved.summary(names, sizes, self.columns, review)


def barycenter(
    clouds: Any,
    masses: Iterable[Any] | None = None,
    weights: ArrayLike | None = None,
    *,
    group: Any = None,
    dim: Dim = "auto",
    support: Any = None,
    support_mass: ArrayLike | None = None,
    move_support: bool = False,
    reg: float | None = None,
    trim: float = 0.0,
    subspace: Literal["shared", "per-measure"] = "shared",
    solver: Literal["auto", "rbcd", "rga"] = "auto",
    step: float | None = None,
    basis: ArrayLike | None = None,
    fix_basis: bool = False,
    standardize: bool = False,
    whiten: bool = False,
    tol: float | None = None,
    kernel: Literal["auto", "dense", "grid"] = "auto",
    max_iter: int | None = None,
    n_init: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Barycenter:
    """The average of point clouds, in the subspace where they differ most.

    Solves problem (6) of Huang, Ma and Lai (ICML 2021): the maximum over orthonormal bases U of the
    minimum over plans with common column sums of

        sum_l weights[l] * (<plan_l, |U^T (x_i - y_j)|^2> + reg * <plan_l, log plan_l>).

    Args:
        clouds: A list of (n_l, d) arrays, data frames or `Measure`s. For histograms, one (n, d)
            array of their shared points.
        masses: A mass per point for each cloud, equal by default. For histograms, (m, n).
        weights: A weight per cloud, equal by default.
        group: Splits one frame, AnnData or array into the clouds: a column's name, or a value for
            each row. `masses` is then given likewise.
        dim: The subspace's dimension. "auto" is 2, or no projection up to 3 columns. None is
            no projection.
        support: An (n, d) array of fixed atoms, or a number of free ones. By default they are
            free and counted from the data, or for histograms fixed at their points.
        support_mass: Fixes the atoms' masses. With `reg=0` they are equal by default.
        move_support: Frees the atoms of a `support` array, which is then their start.
        reg: The entropic regularisation in squared units, or 0 for exact transport. By default
            it is chosen from the data, and its blur is taken out of the basis and of the masses.
        trim: The share of its mass that each cloud may leave out as junk. Transport chooses which,
            and the rest is scaled to one.
        subspace: "per-measure" solves problem (4), in which each cloud has its own basis.
        solver: "auto" needs no tuning. "rbcd" and "rga" are the paper's.
        step: The step size of the paper's solvers, which otherwise adapt one.
        basis: A (d, dim) basis to start from.
        fix_basis: Holds that basis.
        standardize: Gives each column a pooled variance of one.
        whiten: Makes the pooled within-cloud covariance the identity.
        tol: The bound on the marginal error and on the relative gradient, 1e-4 by default. The
            bound on the support's movement starts there, and eases to 2e-3.
        kernel: "grid" sweeps in time linear in the points, for `dim` up to 3, and "dense" visits
            every pair. "auto" takes the faster.
        max_iter: The most iterations of one start. The default is 20,000.
        n_init: How many starts to solve: the search for a basis, then random bases.
        seed: One seed gives one result on any number of threads. The default is 0.
        threads: The default is every core.

    Raises:
        ValueError: For input that cannot be used. The message names the cause.

    Warns:
        ConvergenceWarning: If the solver stops short of `tol`.
    """
    if isinstance(clouds, Images) and support is None:
        support = clouds.points
    is_histograms = group is None and not isinstance(masses, str) and _is_one_array(clouds)
    if masses is not None and is_histograms:
        shared = as_clouds([clouds])
        points = Measure(shared.raw[0][0], columns=shared.columns)
        masses = np.atleast_2d(doubles(masses, "masses", 2 if np.ndim(masses) > 1 else 1))  # type: ignore[arg-type]
        clouds = [points] * len(masses)
        support = points if support is None else support
    if is_on_workers(clouds):
        clouds = on_workers(clouds, masses, group)
    data = clouds.clouds(None) if is_on_workers(clouds) else as_clouds(clouds, masses, group)
    arrays = (
        doubles(weights, "weights", 1),
        _atoms(support, move_support, data.columns),
        doubles(support_mass, "support_mass", 1),
        doubles(basis, "basis", 2),
        subspace,
    )
    options = given(
        dim=dim_option(dim),
        reg=reg,
        trim=trim,
        solver=solver,
        step=step,
        fix_basis=fix_basis,
        standardize=standardize,
        whiten=whiten,
        tol=tol,
        kernel=kernel,
        max_iter=max_iter,
        n_init=n_init,
        seed=seed,
        threads=threads,
    )
    steps = fitted_steps(clouds, masses, data.columns)
    result = Barycenter(_core.barycenter(data.raw, arrays, options), data, arrays, options, steps)
    if message := result._solved.warning():
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def _is_one_array(clouds: Any) -> bool:
    return len(getattr(clouds, "shape", ())) in (1, 2) and getattr(clouds, "dtype", None) != object  # noqa: E721


def _atoms(support: Any, moves: bool, columns: list[str] | None) -> Any:
    if support is None:
        return None
    if isinstance(support, Integral):
        if not 0 < int(support) < 2**63:
            raise ValueError(f"support must be a number of atoms from 1 up, but is {support}")
        return int(support)
    return as_cloud(support, None, "support", columns), moves
