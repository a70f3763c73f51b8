"""Distances against POT and OTT-JAX. A peer's time includes building its cost matrix."""

import itertools
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import ot
import pandas as pd
from ot.dr import projection_robust_wasserstein

import harness
import prwb

# The fastest of the steps tried from 0.0005 to 0.024 on the digits. From 0.008 on, it diverges.
POT_STEP = 0.006
# POT's threshold is on the gradient's norm: prwb's tolerance times the digits' cost.
POT_THRESHOLD = 0.098
# Every entropic solver stops at this L1 error in the marginals, which is prwb's default.
TOL = 1e-4


def gaussians(n, d, other=None):
    """Two samples that differ in mean and in covariance."""
    rng = np.random.default_rng(0)
    stretch = np.eye(d) + rng.normal(size=(d, d)) / (2 * np.sqrt(d))
    return rng.normal(size=(n, d)), rng.normal(size=(other or n, d)) @ stretch + 1 / np.sqrt(d)


def uniform(points):
    return np.full(len(points), 1 / len(points))


def pot_exact(x, y):
    return ot.emd2(uniform(x), uniform(y), ot.dist(x, y), numItermax=10**9)


def pot_pairs(pairs):
    return [pot_exact(x, y) for x, y in pairs]


def pot_matrix(clouds, pool):
    """POT's simplex has one thread, so the pairs are shared among a process for each core."""
    pairs = list(itertools.combinations(clouds, 2))
    batches = [pairs[start : start + 2000] for start in range(0, len(pairs), 2000)]
    return np.concatenate(list(pool.map(pot_pairs, batches)))


def pot_projected(x, y, reg):
    options = {"k": 2, "reg": reg, "stopThr": POT_THRESHOLD, "maxiter": 1000, "random_state": 0}
    plan, basis = projection_robust_wasserstein(x, y, uniform(x), uniform(y), POT_STEP, **options)
    return (plan * ot.dist(x @ basis, y @ basis)).sum()


def pot_entropic(x, y, reg):
    # POT tests the 2-norm of the error. An even spread has the largest L1 norm for that.
    threshold = TOL / np.sqrt(len(y))
    return ot.sinkhorn2(
        uniform(x), uniform(y), ot.dist(x, y), reg, numItermax=10**5, stopThr=threshold
    )


def ott_entropic(x, y, reg):
    """Compiled beforehand, in f32. On a CPU its log-domain mode is faster than its kernel mode."""
    import jax
    from ott.geometry import geometry
    from ott.solvers import linear

    def solve(x, y):
        costs = (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T
        found = linear.solve(
            geometry.Geometry(costs, epsilon=reg), threshold=TOL, inner_iterations=5
        )
        return (found.matrix * costs).sum()

    compiled = jax.jit(solve).lower(x, y).compile()
    return lambda: float(compiled(x, y))


def digits(table, folder):
    x, y = [np.load(folder / "digits" / f"{digit}.npy").astype(float) for digit in (0, 1)]
    table.compare(
        "Projection robust, digits 0 and 1, dim 2, reg 8",
        lambda: prwb.distance(x, y, dim=2, reg=8).cost,
        {"POT": lambda: pot_projected(x, y, 8)},
        tolerance=1e-4,
    )


def described(x, y):
    return f"{len(x):,} against {len(y):,} points, d = {x.shape[1]:,}"


def entropic(table, x, y, share):
    reg = share * float(np.median(ot.dist(x, y)))
    table.compare(
        f"Entropic, {described(x, y)}, reg {share} × median cost",
        lambda: prwb.distance(x, y, dim=None, reg=reg, tol=TOL).cost,
        {"POT": lambda: pot_entropic(x, y, reg), "OTT-JAX": ott_entropic(x, y, reg)},
        tolerance=5e-4,
    )


def exact(table, x, y):
    peer = partial(pot_exact, x, y) if x.shape[1] > 1 else partial(ot.emd2_1d, x[:, 0], y[:, 0])
    table.compare(
        f"Exact, {described(x, y)}",
        lambda: prwb.distance(x, y, dim=None, reg=0).cost,
        {"POT": peer},
        tolerance=1e-9,
    )


def kidney(table, folder):
    rows = pd.read_csv(folder / "kidney" / "glomeruli.csv")
    points = rows.drop(columns=["sample", "status"]).to_numpy()
    clouds = [points[indices] for indices in rows.groupby("sample").indices.values()]
    upper = np.triu_indices(len(clouds), 1)
    with ProcessPoolExecutor() as pool:
        table.compare(
            f"Exact, all pairs of {len(clouds)} kidney samples",
            lambda: prwb.pairwise_distances(clouds, dim=None, reg=0)[upper] ** 2,
            {"POT": lambda: pot_matrix(clouds, pool)},
            tolerance=1e-9,
            error=lambda ours, theirs: np.abs(ours / theirs - 1).max(),
        )


def run():
    table, folder = harness.Race("Distances"), harness.data_folder()
    for share in (0.05, 0.01):
        entropic(table, *gaussians(4000, 10), share)
    for n, d in itertools.product((1000, 4000), (2, 128)):
        exact(table, *gaussians(n, d))
    if folder is None:
        table.skip("the digits and the kidney samples")
    else:
        digits(table, folder)
        kidney(table, folder)
    yield table
