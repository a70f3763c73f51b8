"""The barycenter is right in every column: its atoms, and as a distribution."""

import numpy as np
import pytest
from numpy.random import default_rng as g
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, wasserstein_distance

import cohorts
import problems
import prwb


def covariance_of(result, kept=slice(None)):
    return np.cov(result.support[kept].T, aweights=result.mass[kept], bias=True)


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def test_columns_that_do_not_differ_keep_their_variance():
    clouds = g(0).normal(size=(6, 500, 30))
    clouds[3:, :, :2] *= 3
    result = prwb.barycenter(list(clouds))
    assert_allclose(np.diag(covariance_of(result)), [4, 4] + [1] * 28, rtol=0.12)
    assert_allclose(result.mass @ result.support, clouds.mean((0, 1)), atol=5e-3)


def test_shifted_clouds_average_to_one_of_them():
    rng = g(0)
    clouds = [rng.normal(size=(1000, 30)) + 3 * rng.normal(size=30) for _ in range(10)]
    result = prwb.barycenter(clouds)
    for covariance in covariance_of(result), result.covariance, np.cov(result.sample(5000).T):
        assert_allclose(np.sqrt(np.diag(covariance)), 1, atol=0.05)
    assert_allclose(result.mean, np.mean(clouds, (0, 1)))
    expected = result.mean + norm.ppf([[0.05], [0.5], [0.975]])
    assert_allclose(result.quantiles([0.05, 0.5, 0.975]), expected, atol=0.12)
    assert result.quantiles(0.5).shape == (30,)


@pytest.mark.parametrize(("d", "dim"), [(5, 2), (10, 2), (30, 2), (100, 2), (10, 1), (10, None)])
def test_gaussians_reach_their_bures_barycenter(d, dim):
    clouds, truth = problems.gaussians(5, 3000 if dim else 600, d)
    result = prwb.barycenter(clouds, dim=dim, support=None if dim else 100)
    assert error(result.covariance, truth) < 0.05
    assert error(np.cov(result.sample(50_000).T), truth) < 0.08
    if dim:
        assert error(covariance_of(result), truth) < 0.2
    else:
        typical = (np.std(clouds, 1).mean(0) ** 2).sum()
        assert result.spread_kept == pytest.approx(np.trace(covariance_of(result)) / typical)
        assert f"keep {result.spread_kept:.0%}" in str(result)


@pytest.mark.parametrize("d", [10, 30])
def test_subset_posteriors_combine_into_the_whole(d):
    draws, mean, deviations = problems.subset_posteriors(10, 1000, d)
    low, high = prwb.barycenter(draws).quantiles([0.025, 0.975])
    held = norm.cdf(high, mean, deviations) - norm.cdf(low, mean, deviations)
    assert 0.93 < held.mean() < 0.97


def test_shifted_quarters_of_a_real_sample_average_to_it(data):
    sample = max(cohorts.load(data / "cohorts" / "bcr_xl")[0], key=len)
    result = prwb.barycenter(problems.shifted_quarters(sample))

    def gap(points, mass=None):
        each = [wasserstein_distance(a, b, mass) / b.std() for a, b in zip(points.T, sample.T)]
        return np.mean(each)

    assert gap(result.support, result.mass) < 0.15 and gap(result.sample(5000)) < 0.07


def test_atoms_and_samples_keep_populations_that_the_subspace_misses():
    clouds = g(0).normal(size=(3, 1500, 8))
    clouds[:, ::2, 4:] += 8
    clouds[0, :, :2] += 5
    clouds[1, :, 1] -= 5
    result = prwb.barycenter(list(clouds))
    for points in result.support, result.sample(1000):
        raised = (points[:, 4:] > 4).sum(1)
        assert np.isin(raised, (0, 4)).mean() > 0.85


def test_spheres_average_to_a_sphere():
    x, y = (p / np.linalg.norm(p, axis=1, keepdims=True) for p in g(0).normal(size=(2, 2000, 3)))
    result = prwb.barycenter([x, 2 * y])
    assert_allclose(np.linalg.norm(result.support, axis=1), 1.5, atol=0.07)
    assert np.abs(np.linalg.norm(result.sample(2000), axis=1) - 1.5).mean() < 0.07


def test_two_volumes_average_to_the_ball_between():
    def ball(center):
        return ((np.indices((24, 24, 24)) - center) ** 2).sum(0) <= 16

    result = prwb.barycenter(prwb.images([ball(6), ball(16)]))
    assert np.abs(result.mass.reshape(24, 24, 24) - ball(11) / ball(11).sum()).sum() < 0.05


def test_a_far_population_that_both_share_is_not_a_difference():
    x, y = g(1).normal(size=(2, 1000, 10))
    y[:, 1] *= 1.5
    x[::2, 0] += 30
    y[::2, 0] += 30
    result = prwb.barycenter([x, y])
    assert result.converged and np.linalg.norm(result.basis[1]) > 0.9
    assert covariance_of(result)[1, 1] == pytest.approx(1.56, rel=0.1)
    assert result.cost == pytest.approx(0.12, abs=0.04)
    assert np.abs(np.abs(result.support[:, 0] - 15) - 15).mean() < 1.2


JUNK = {
    "code": ((slice(None, None, 5), 0), 999),
    "row": (0, 99999),
    "cell": ((0, 0), 1e6),
    "row number": ((slice(None), 0), np.arange(1000)),
}


@pytest.mark.parametrize(("junk", "both"), [*((name, True) for name in JUNK), ("cell", False)])
def test_codes_and_row_numbers_do_not_collapse_the_atoms(junk, both):
    x, y = g(0).normal(size=(2, 1000, 10))
    y[:, 1] *= 2
    place, value = JUNK[junk]
    for cloud in (x, y) if both else (x,):
        cloud[place] = value
    result = prwb.barycenter([x, y])
    # A cell that must travel 1e6 costs 1e13 times reg, and rounding then hides the last residuals.
    assert (result.converged or not both) and np.linalg.norm(result.basis[1]) > 0.9
    near = np.abs(result.support[:, 1]) < 100
    assert near.sum() >= len(near) - 1
    assert_allclose(np.diag(covariance_of(result, near))[1:3], [2.25, 1], rtol=0.15)
    assert_allclose(np.diff(result.quantiles([0.16, 0.84])[:, 1]), 3, rtol=0.1)


def test_an_atom_that_starts_far_away_comes_back():
    clouds = list(g(0).normal(size=(2, 300, 5)) * [[[1]], [[2]]])
    start = clouds[0][:20].copy()
    start[0] += 1e5
    for dim in (2, None):
        result = prwb.barycenter(clouds, support=start, move_support=True, dim=dim)
        assert result.converged and np.abs(result.support).max() < 10


def test_the_places_in_the_subspace_still_give_the_cost():
    clouds = problems.planted(3, 200, 8, 2)[0]
    result = prwb.barycenter(clouds, standardize=True)
    atoms = result.transform(result.support)
    moves = [((result.transform(x)[:, None] - atoms) ** 2).sum(2) for x in clouds]
    costs = [(result.plan(index) * move).sum() for index, move in enumerate(moves)]
    assert_allclose(costs, result.costs, rtol=1e-4)


def test_wide_and_tiny_clouds_have_a_distribution():
    wide = list(g(0).normal(size=(3, 200, 300)) * np.linspace(1, 3, 300))
    result = prwb.barycenter(wide)
    for variances in np.diag(result.covariance), np.diag(covariance_of(result)):
        assert_allclose(np.sqrt(variances), np.linspace(1, 3, 300), rtol=0.15)
    points = prwb.barycenter([[[0.0] * 4], [[2.0] * 4]])
    assert_allclose(points.sample(3), 1)
    assert_array_equal(points.covariance, 0)


def test_absurd_requests_are_refused_at_once():
    clouds = list(g(0).normal(size=(3, 400, 5)))
    with pytest.raises(ValueError, match="support must be at most"):
        prwb.barycenter(clouds, support=5_000_000)
    with pytest.raises(ValueError, match="n_init"):
        prwb.barycenter(clouds, n_init=4_000_000_000)
    with pytest.raises(ValueError, match="n_init"):
        prwb.DistributionKMeans(2, n_init=4_000_000_000).fit(clouds)
