"""Trimmed transport, against POT and against data whose junk is known."""

import json
import pickle
import subprocess
import sys

import numpy as np
import ot
import pytest

import prwb

g = np.random.default_rng
pytestmark = pytest.mark.filterwarnings("error::prwb.ConvergenceWarning")


def with_junk(seed, count=2, n=500, d=20, factor=10):
    """Clouds that lie apart along x1, with their first 1% of points scaled up."""
    clouds = g(seed).normal(size=(count, n, d))
    clouds[:, :, 0] += np.arange(count)[:, None]
    clouds[:, : n // 100] *= factor
    return list(clouds)


def masses(rng, *sizes):
    return [rng.dirichlet(np.ones(size)) for size in sizes]


def partial(x, y, trim, a=None, b=None):
    a, b = (ot.unif(len(z)) if mass is None else mass for z, mass in ((x, a), (y, b)))
    cost = ot.partial.partial_wasserstein2(a, b, ot.dist(x, y), 1 - trim, numItermax=10**8)
    return cost / (1 - trim)


def loading(basis):
    return np.linalg.norm(basis[0])


@pytest.mark.parametrize("trim", [0.003, 0.02, 0.3, 0.9])
@pytest.mark.parametrize(
    "n, m, d", [(1, 1, 2), (1, 7, 2), (9, 4, 1), (60, 45, 3), (500, 400, 1), (450, 600, 5)]
)
def test_the_exact_cost_is_that_of_partial_transport(n, m, d, trim):
    rng = g(n)
    x, y = rng.standard_t(3, size=(n, d)), rng.normal(size=(m, d)) + 1
    for a, b in [(None, None), masses(rng, n, m)]:
        found = prwb.distance(x, y, a, b, dim=None, reg=0, trim=trim)
        assert found.cost == pytest.approx(partial(x, y, trim, a, b), rel=1e-9, abs=1e-13)
        plan, costs, (f, h) = found.plan(), ot.dist(x, y), found.potentials
        assert (plan * costs).sum() == pytest.approx(found.cost)
        for axis, mass, left_out in zip((1, 0), (a, b), found.left_out):
            mass = ot.unif(len(left_out)) if mass is None else mass
            assert plan.sum(axis) == pytest.approx(mass * (1 - left_out) / (1 - trim), abs=1e-9)
        slack = costs - f[:, None] - h
        assert slack.min() > -1e-8 and np.abs(slack[plan > 0]).max() < 1e-8


def test_ties_and_massless_points():
    rng = g(0)
    for n in (30, 450):
        x, y = rng.integers(4, size=(2, n, 2)).astype(float)
        a, b = (mass * (rng.random(n) > 0.1) for mass in masses(rng, n, n))
        a, b = a / a.sum(), b / b.sum()
        found = prwb.distance(x, y + 0.5, a, b, dim=None, reg=0, trim=0.1)
        assert found.cost == pytest.approx(partial(x, y + 0.5, 0.1, a, b), rel=1e-9)
        same = prwb.distance(x, x, dim=None, trim=0.1)
        assert same.cost < 1e-25 and same.plan().sum() == pytest.approx(1)


@pytest.mark.parametrize("kernel", ["dense", "grid"])
def test_an_entropic_plan_is_sinkhorns_with_a_dummy_on_each_side(kernel):
    rng, trim, reg = g(1), 0.1, 0.3
    x, y = rng.standard_t(4, size=(70, 2)), rng.normal(size=(50, 2)) + 1
    a, b = masses(rng, 70, 50)
    costs = np.pad(ot.dist(x, y), (0, 1))
    costs[-1, -1] = 1e3
    sides = [np.append(mass, trim) / (1 - trim) for mass in (a, b)]
    plan = ot.sinkhorn(*sides, costs, reg, "sinkhorn_log", numItermax=10**5, stopThr=1e-12)
    found = prwb.distance(x, y, a, b, dim=None, reg=reg, trim=trim, tol=1e-8, kernel=kernel)
    assert found.plan() == pytest.approx(plan[:-1, :-1], abs=1e-7)
    assert found.cost == pytest.approx((plan * costs).sum(), rel=1e-6)
    entropy = (plan * np.log(plan + 1e-300)).sum()
    assert found.objective == pytest.approx(found.cost + reg * entropy, abs=1e-6)
    assert found.left_out[0] == pytest.approx(plan[:-1, -1] / sides[0][:-1], abs=1e-5)


def distance(clouds, **options):
    return prwb.distance(*clouds, **options)


@pytest.mark.parametrize("solve", [distance, prwb.barycenter])
def test_junk_does_not_draw_the_basis(solve):
    found = [solve(with_junk(seed), trim=0.02) for seed in range(20)]
    assert sum(loading(each.basis) > 0.9 for each in found) >= 19
    # Now and then the subspace puts a junk point next to a point of the other cloud.
    assert (np.array([each.left_out for each in found])[:, :, :5] > 0.5).mean() > 0.95
    assert loading(solve(with_junk(0)).basis) < 0.9


@pytest.mark.parametrize(
    "options", [{}, {"reg": 0}, {"reg": 0.1}, {"whiten": True}, {"dim": None}], ids=str
)
def test_it_does_not_matter_how_far_away_junk_is(options):
    near, far = (with_junk(3, n=300, d=4, factor=factor) for factor in (1e2, 1e7))
    for solve in (distance, prwb.barycenter):
        found = [solve(clouds, trim=0.02, **options) for clouds in (near, far)]
        assert found[1].cost == pytest.approx(found[0].cost, rel=0.03)
        assert min(shares[:3].min() for shares in found[1].left_out) > 0.999


def test_large_clouds_have_a_debiased_estimate_of_the_trimmed_cost():
    x, y = with_junk(0, n=20_000, d=2)
    found, exact = (prwb.distance(x, y[::40], trim=0.02, reg=reg) for reg in (None, 0))
    assert found.kind == "debiased" and found.cost == pytest.approx(exact.cost, rel=0.03)
    assert [shares.mean() for shares in found.left_out] == pytest.approx([0.02] * 2, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "grid"},
        {"reg": 0},
        {"support": g(0).normal(size=(40, 4)) + [1, 0, 0, 0], "reg": 0.2},
        {"weights": [1, 0, 2]},
        {"subspace": "per-measure", "support": 10, "tol": 1e-2},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_barycenters_plans_move_just_what_was_kept(options):
    clouds = with_junk(1, count=3, n=200, d=4, factor=300)
    found = prwb.barycenter(clouds, trim=0.05, **options)
    for index, (cloud, left_out) in enumerate(zip(clouds, found.left_out)):
        plan, basis = found.plan(index), found.basis if found.bases is None else found.bases[index]
        assert plan.sum(1) == pytest.approx((1 - left_out) / 200 / 0.95, abs=1e-8)
        assert np.abs(plan.sum(0) - found.mass).sum() < 2e-3
        costs = ot.dist(cloud @ basis, found.support @ basis)
        assert (plan * costs).sum() == pytest.approx(found.costs[index], rel=2e-3)
        assert left_out[:2].min() > 0.99
    assert np.abs(found.support[found.mass > 1e-4]).max() < 7
    assert np.abs(found.sample(500)).max() < 7


def test_a_barycenter_leaves_out_what_transport_would():
    """Each cloud's cost is the least over all that it could leave out, here a linear programme."""
    clouds = with_junk(2, count=3, n=200, d=2)
    found = prwb.barycenter(clouds, trim=0.1, dim=None, reg=0.005, support=20)
    for cloud, cost in zip(clouds, found.costs):
        costs = np.pad(ot.dist(cloud, found.support), ((0, 0), (0, 1)))
        best = ot.emd2(ot.unif(200), np.append(0.9 * found.mass, 0.1), costs) / 0.9
        assert cost == pytest.approx(best, rel=0.01)


def test_a_matrix_has_the_trimmed_distance_of_each_pair():
    clouds = with_junk(0, count=3, n=100, d=3)
    matrix = prwb.pairwise_distances(clouds, dim=None, trim=0.05)
    assert matrix[0, 2] ** 2 == pytest.approx(partial(clouds[0], clouds[2], 0.05), rel=1e-9)


def test_threads_and_pickling_change_nothing():
    clouds = with_junk(0, count=3, n=2000, d=5)
    one, two = (prwb.barycenter(clouds, trim=0.02, threads=threads) for threads in (1, 2))
    assert one.cost == two.cost
    assert np.array_equal(pickle.loads(pickle.dumps(one)).left_out, two.left_out)


def test_nothing_is_left_out_by_default():
    x, y = with_junk(0, n=100, d=3)
    for found in (prwb.distance(x, y), prwb.barycenter([x, y])):
        assert found.trim == 0 and np.array_equal(found.left_out, np.zeros((2, 100)))


@pytest.mark.parametrize("trim", [-0.1, 1, 2, float("nan")])
def test_trim_must_be_a_share(trim):
    with pytest.raises(ValueError, match="trim must be a share"):
        prwb.distance(*with_junk(0, n=10), trim=trim)


@pytest.mark.parametrize("command", ["distance", "barycenter"])
def test_the_command_suggests_a_trim_and_lists_what_it_leaves_out(command, tmp_path):
    for name, cloud in zip("xy", with_junk(0, factor=30)):
        np.save(tmp_path / f"{name}.npy", cloud)

    def run(*options):
        line = [sys.executable, "-m", "prwb", command, "x.npy", "y.npy", "--json", *options]
        return json.loads(subprocess.check_output(line, cwd=tmp_path))

    plain = run()
    trim = plain["suggested_trim"]
    assert 0.01 <= trim <= 0.05 and any(f"set trim to {trim}" in note for note in plain["notes"])
    trimmed = run("--trim", str(trim), "--out", "out")
    assert trimmed["trim"] == trim and trimmed["suggested_trim"] is None
    assert trimmed["findings"][0] and loading(np.array(trimmed["basis"])) > 0.9
    rows = (tmp_path / "out/left_out.csv").read_text().splitlines()
    listed = {row.rsplit(",", 1)[0] for row in rows}
    assert listed >= {f"{name},{point}" for name in "xy" for point in range(1, 6)}
