"""The grid kernel against the dense one, in whole solves."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.spatial.distance import cdist

import problems
import prwb


def heavy_tails(n, d):
    rng = np.random.default_rng(0)
    x, y = rng.standard_t(2, size=(2, n, d))
    y[:, :2] *= [2.0, 1.5]
    return x, y


def outlier(n, d):
    x, y = problems.planted(2, n, d, 2)[0]
    x[0, 0] += 1000 * x[:, 0].std()
    return x, y


def shared_outlier(n, d):
    x, y = outlier(n, d)
    y[0] = x[0]
    return x, y


def modes(n, d):
    return problems.planted(2, n, d, 2, seed=1)[0]


def alike(n, d):
    """The cost is then nearly all blur, the least that it can be."""
    return np.random.default_rng(2).normal(size=(2, n, d)) * np.r_[3.0, 3.0, np.ones(d - 2)]


def counts(n, d):
    rng = np.random.default_rng(3)
    return rng.poisson(4.0, size=(n, d)), rng.poisson(np.r_[9.0, 6.0, np.full(d - 2, 4.0)], (n, d))


def solve(x, y, **options):
    """The distance, posed as a barycenter so that it has the default reg and names its kernel."""
    result = prwb.barycenter([x], support=y, support_mass=np.ones(len(y)), **options)
    assert result.converged
    return result


def assert_kernels_agree(x, y, **options):
    # At the default tol, the grid's cost is that of its own plan summed pair by pair.
    grid = solve(x, y, kernel="grid", **options)
    plan, sides = grid.plan(0), [grid.transform(x), grid.transform(y)]
    gap = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    costs = cdist(sides[0] - gap, sides[1], "sqeuclidean") + gap @ gap
    assert grid.kernel == "grid"
    assert grid.cost == approx(np.sum(plan * costs), rel=1e-5)
    assert np.abs(plan.sum(axis=0) - 1 / len(y)).sum() < 1.02e-4

    # Two solves stop at different places within tol, whatever their kernels, so theirs is tight.
    options |= {"basis": grid.basis, "fix_basis": True, "reg": grid.reg, "tol": 1e-8}
    dense, grid = (solve(x, y, kernel=name, **options) for name in ("dense", "grid"))
    assert dense.kernel == "dense"
    assert grid.cost == approx(dense.cost, rel=1e-5)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("make", [heavy_tails, outlier, shared_outlier, modes, alike, counts])
def test_kernels_give_the_same_cost(make, dim):
    assert_kernels_agree(*make(600, 5), dim=dim)


def test_kernels_agree_in_three_dimensions():
    assert_kernels_agree(*problems.planted(2, 1500, 5, 3)[0], dim=3, reg=1.0)


def test_kernels_agree_on_digits(data):
    x, y = (np.load(data / "digits" / f"{digit}.npy") for digit in (0, 1))
    assert_kernels_agree(x, y)
    assert prwb.distance(x, y, reg=8, kernel="grid").cost == approx(980.4687, rel=1e-5)


def test_kernels_agree_on_kidneys(data):
    table = pd.read_csv(data / "kidney" / "glomeruli.csv").drop(columns="sample").iloc[::4]
    x, y = (band.drop(columns="status") for _, band in list(table.groupby("status"))[:2])
    assert_kernels_agree(x, y, standardize=True)


def test_kernels_agree_on_cytometry(data):
    samples = [sample.points for sample in prwb.read(data / "aml")]
    assert_kernels_agree(np.vstack(samples[:3]), np.vstack(samples[-3:]), standardize=True)


@pytest.mark.parametrize("free", [False, True])
def test_kernels_give_the_same_barycenter(free):
    clouds = problems.planted(3, 3000, 6, 2)[0]
    support = 100 if free else problems.pooled_support(clouds, 200)
    dense, grid = (
        prwb.barycenter(clouds, support=support, reg=0.3, tol=1e-7, kernel=name)
        for name in ("dense", "grid")
    )
    assert grid.kernel == "grid"
    assert grid.cost == approx(dense.cost, rel=1e-5)
    assert np.abs(grid.mass - dense.mass).sum() < 1e-3
    spreads = [np.cov(each.support.T, aweights=each.mass) for each in (grid, dense)]
    assert spreads[0] == approx(spreads[1], abs=2e-3)


@pytest.mark.parametrize("make", [modes, heavy_tails, outlier])
def test_large_clouds_get_the_grid(make):
    assert solve(*make(20_000, 4), tol=0.05).kernel == "grid"


def test_a_subsample_keeps_an_outlier():
    x, y = outlier(20_000, 4)
    start = solve(x, y, tol=0.05).history[0]
    assert start["gradient_norm"] < 0.1


def test_small_clouds_get_the_dense_kernel():
    assert prwb.barycenter(modes(200, 4)).kernel == "dense"


def test_a_large_distance_has_the_gaussian_closed_form():
    rng = np.random.default_rng(4)
    x, y = rng.standard_normal((2, 60_000, 6), dtype=np.float32)
    y[:, :2] *= [3, 2]
    assert prwb.distance(x, y).cost == approx((3 - 1) ** 2 + (2 - 1) ** 2, rel=0.03)


def test_memory_maps_layouts_and_threads_change_nothing(tmp_path):
    x, y = (cloud.astype(np.float32) for cloud in modes(20_000, 20))
    np.save(tmp_path / "x.npy", x)
    cost = prwb.distance(x, y, reg=0.3, threads=1).cost
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert prwb.distance(mapped, y, reg=0.3, threads=3).cost == cost
    assert prwb.distance(np.asfortranarray(x), y, reg=0.3).cost == approx(cost, rel=1e-5)


def test_the_grid_is_refused_where_there_is_none():
    with pytest.raises(ValueError, match="up to 3 dimensions, but dim is 5"):
        prwb.barycenter(modes(50, 5), dim=None, kernel="grid")
    with pytest.raises(ValueError, match="dense"):
        prwb.barycenter(modes(50, 5), kernel="sparse")


def test_a_solve_through_merged_points_holds_on_all_of_them():
    clouds = problems.planted(3, 20_000, 6, 2)[0]
    r = prwb.barycenter(clouds, support=40, reg=0.4)
    plans = [r.plan(index) for index in range(3)]
    costs = [cdist(x @ r.basis, r.support @ r.basis, "sqeuclidean") for x in clouds]
    assert r.converged and r.iterations < 30
    assert r.cost == approx(np.mean([np.sum(p * c) for p, c in zip(plans, costs)]), rel=1e-4)
    assert np.mean([np.abs(plan.sum(axis=0) - r.mass).sum() for plan in plans]) < 1.02e-4
    means = sum(plan.T @ x for plan, x in zip(plans, clouds)) / (3 * r.mass[:, None])
    assert r.support @ r.basis == approx(means @ r.basis, abs=0.1)
    assert r.mass @ r.support == approx(r.mass @ means, abs=1e-2)
