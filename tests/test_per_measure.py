"""Problem (4), the barycenter with a basis per measure."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import problems
import prwb

pytestmark = pytest.mark.filterwarnings("error::prwb.ConvergenceWarning")

ANGLES = np.linspace(0, np.pi, 720, endpoint=False)
LINES = np.array([np.cos(ANGLES), np.sin(ANGLES)])


def sliced_cost(x, y, mass):
    """The greatest cost over all lines in the plane, by matching quantiles."""
    order = np.argsort(y @ LINES, 0)
    s, t = np.sort(x @ LINES, 0), np.take_along_axis(y @ LINES, order, 0)
    s_ends, t_ends = np.arange(1, len(x) + 1)[:, None, None] / len(x), np.cumsum(mass[order], 0)
    shared = np.minimum(s_ends, t_ends) - np.maximum(s_ends - 1 / len(x), t_ends - mass[order])
    return (shared.clip(0) * (s[:, None] - t) ** 2).sum((0, 1)).max()


def brute_objective(clouds, weights, support, mass):
    return sum(w * sliced_cost(x, support, mass) for x, w in zip(clouds, weights))


def tiny(seed):
    rng = np.random.default_rng(seed)
    clouds = [rng.normal(size=(4, 2)) @ rng.normal(size=(2, 2)) + rng.normal(size=2) for _ in "abc"]
    return rng, clouds, [0.5, 0.3, 0.2]


def in_different_subspaces(n=60, d=6):
    """Each cloud is stretched and moved along its own axis."""
    clouds = np.random.default_rng(0).normal(size=(4, n, d))
    for axis, cloud in enumerate(clouds):
        cloud[:, axis] = 3 * cloud[:, axis] + 2 + axis
    return list(clouds)


@pytest.mark.parametrize("seed", range(4))
def test_masses_on_a_tiny_support_match_brute_force(seed):
    rng, clouds, weights = tiny(seed)
    support = rng.normal(size=(3, 2))
    grid = [np.array([i, j, 40 - i - j]) / 40 for i in range(41) for j in range(41 - i)]
    best = min(brute_objective(clouds, weights, support, mass) for mass in grid)
    result = prwb.barycenter(clouds, None, weights, dim=1, support=support, subspace="per-measure")
    np.testing.assert_array_equal(result.support, support)
    true_cost = brute_objective(clouds, weights, support, result.mass)
    assert result.cost == pytest.approx(true_cost, rel=1e-3)
    assert result.cost == pytest.approx(best, rel=5e-3)


@pytest.mark.parametrize("seed", range(4))
def test_two_free_atoms_match_brute_force(seed):
    rng, clouds, weights = tiny(seed)
    mass = np.array([0.5, 0.5])

    def objective(atoms):
        return brute_objective(clouds, weights, atoms.reshape(2, 2), mass)

    starts = sorted(2 * rng.normal(size=(200, 4)), key=objective)[:3]
    best = min(minimize(objective, start, method="Nelder-Mead").fun for start in starts)
    result = prwb.barycenter(
        clouds, None, weights, dim=1, support=2, support_mass=mass, subspace="per-measure"
    )
    assert result.cost == pytest.approx(objective(result.support), rel=1e-3)
    assert result.cost == pytest.approx(best, rel=5e-3)


@pytest.mark.parametrize(
    ("fixed", "reg"), [*itertools.product([True, False], [None, 1.0]), (False, 0)]
)
def test_it_beats_the_relaxed_barycenter_on_its_own_objective(fixed, reg):
    clouds = in_different_subspaces()
    options = {
        "dim": 1,
        "reg": reg,
        "support": problems.pooled_support(clouds, 30) if fixed else 20,
    }

    def score(center):
        center = prwb.Measure(center.support, center.mass)
        return np.mean([prwb.distance(x, center, dim=1, reg=reg).objective for x in clouds])

    relaxed = prwb.barycenter(clouds, **options)
    result = prwb.barycenter(clouds, subspace="per-measure", **options)
    assert score(result) < score(relaxed) - 0.02 * result.cost
    assert result.objective == pytest.approx(score(result), abs=5e-3 * result.cost)
    assert result.start_objective == pytest.approx(score(relaxed), abs=5e-3 * result.cost)
    assert result.relaxed_objective < result.objective < result.start_objective
    assert relaxed.bases is None

    assert result.bases.shape == (4, 6, 1)
    assert list(np.abs(result.bases[:, :, 0]).argmax(1)) == [0, 1, 2, 3]
    for index, (x, basis) in enumerate(zip(clouds, result.bases)):
        plan, costs = result.plan(index), cdist(x @ basis, result.support @ basis, "sqeuclidean")
        np.testing.assert_allclose(plan.sum(0), result.mass, atol=1e-4)
        assert (plan * costs).sum() == pytest.approx(result.distances[index] ** 2, rel=1e-3)


def test_scaled_data_threads_and_weightless_clouds_change_nothing():
    clouds, options = in_different_subspaces(20), {"subspace": "per-measure", "support": 6}
    expected = prwb.barycenter(clouds, **options)
    assert prwb.barycenter(clouds, threads=1, **options).cost == expected.cost
    for scale in [1e-8, 1e8]:
        scaled = prwb.barycenter([scale * x for x in clouds], **options)
        assert scaled.cost / scale**2 == pytest.approx(expected.cost, rel=0.02)
    extra = prwb.barycenter([*clouds, clouds[0] + 9], weights=[1, 1, 1, 1, 0], **options)
    assert extra.cost == pytest.approx(expected.cost, rel=1e-3)
    assert len(extra.bases) == 5
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(expected)).bases, expected.bases)


def test_large_clouds_are_scored_on_all_their_points():
    clouds = in_different_subspaces(3000)
    result = prwb.barycenter(clouds, dim=1, support=10, subspace="per-measure", tol=1e-3)
    center = prwb.Measure(result.support, result.mass)
    assert result.objective < 0.98 * result.start_objective
    for x, basis, cost in zip(clouds, result.bases, result.costs):
        assert prwb.distance(x, center, basis=basis, fix_basis=True).cost == pytest.approx(cost)


def test_one_measure_is_its_own_barycenter():
    cloud = in_different_subspaces(20)[0]
    result = prwb.barycenter([cloud], subspace="per-measure")
    assert result.cost == 0
    np.testing.assert_array_equal(result.support, cloud)


def test_limits_and_refusals():
    clouds = in_different_subspaces(20)
    with pytest.warns(prwb.ConvergenceWarning):
        result = prwb.barycenter(clouds, subspace="per-measure", max_iter=2)
    assert not result.converged and result.mass.sum() == pytest.approx(1)
    moves = [(x[:, None] - result.support) @ basis for x, basis in zip(clouds, result.bases)]
    costs = [(result.plan(index) * (move**2).sum(2)).sum() for index, move in enumerate(moves)]
    assert result.objective == pytest.approx(np.mean(costs))
    with pytest.raises(ValueError, match="shared subspace"):
        result.upper_bound()
    with pytest.raises(ValueError, match="subspace"):
        prwb.barycenter(clouds, subspace="each")
    with pytest.raises(ValueError, match="fix_basis"):
        prwb.barycenter(clouds, subspace="per-measure", basis=np.eye(6, 2), fix_basis=True)
