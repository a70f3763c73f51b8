"""The barycenter against the reference, POT and closed forms."""

import pickle

import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

import problems
import prwb
import reference

SOLVERS = ["auto", "rbcd", "rga"]
WEIGHTS = np.array([0.6, 0.3, 0.1])


def angle(a, b):
    return np.degrees(subspace_angles(a, b).max())


def fixed_problem(seed=0):
    """Clouds of unequal sizes and masses, a support, and a start near the hidden plane."""
    rng = np.random.default_rng(seed)
    clouds, plane = problems.planted(3, 60, 6, 2, seed=seed)
    clouds = [x[:n] for x, n in zip(clouds, (60, 41, 23))]
    masses = [rng.dirichlet(np.full(len(x), 5.0)) for x in clouds]
    start = reference.retract(plane + 0.1 * rng.normal(size=plane.shape))
    return clouds, masses, problems.pooled_support(clouds, 35), start


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(3))
def test_solvers_agree_with_the_reference(solver, seed):
    clouds, masses, support, start = fixed_problem(seed)
    truth = reference.solve(
        clouds, masses, WEIGHTS, support, start, 1.0, 0.01, method="rbcd", tol=1e-9
    )
    r = prwb.barycenter(
        clouds, masses, WEIGHTS, support=support, basis=start, reg=1.0, solver=solver, tol=1e-8
    )
    assert truth.converged and r.converged
    assert_allclose(r.mass, truth.mass, atol=1e-6)
    assert_allclose([r.cost, r.objective], [truth.cost, truth.objective], rtol=1e-6)
    assert angle(r.basis, truth.basis) < 1e-3


@pytest.mark.parametrize("solver", ["rbcd", "rga"])
def test_the_papers_solvers_take_the_published_steps(solver):
    clouds, masses, support, start = fixed_problem()
    truth = reference.solve(
        clouds, masses, WEIGHTS, support, start, 1.0, 0.01, method=solver, max_iter=7
    )
    with pytest.warns(prwb.ConvergenceWarning):
        r = prwb.barycenter(
            clouds,
            masses,
            WEIGHTS,
            support=support,
            basis=start,
            reg=1.0,
            solver=solver,
            step=0.01,
            max_iter=7,
        )
    assert angle(r.basis, truth.basis) < 1e-3 < angle(r.basis, start)
    assert_allclose(r.mass, truth.mass, atol=1e-8)


@pytest.mark.parametrize("support", [None, "fixed"])
def test_plans_costs_and_basis_describe_one_solution(support):
    clouds, masses, atoms, _ = fixed_problem(1)
    r = prwb.barycenter(clouds, masses, WEIGHTS, support=support and atoms, reg=0.5, tol=1e-7)
    mass, cost, objective, plans = reference.evaluate(
        clouds, masses, WEIGHTS, r.support, r.basis, 0.5
    )
    assert_allclose(r.mass, mass, atol=1e-6)
    assert_allclose([r.cost, r.objective, r.costs @ WEIGHTS], [cost, objective, cost], rtol=1e-5)
    for index, (x, plan) in enumerate(zip(clouds, plans)):
        assert_allclose(r.plan(index), plan, atol=1e-6)
        own = (plan * reference.squared_distances(x @ r.basis, r.support @ r.basis)).sum()
        assert_allclose(r.costs[index], own, rtol=1e-4)
    product = reference.displacement_times(clouds, WEIGHTS, r.support, plans, r.basis)
    assert_allclose(r.basis.T @ product, np.diag(r.direction_costs), atol=1e-4)
    assert r.direction_costs[0] >= r.direction_costs[1]
    # Free atoms take their last place outside the subspace after the basis has stopped.
    assert r.stop == "converged" if support else r.converged
    slack = 1e-4 if support else 1e-2
    assert np.linalg.norm(product - r.basis * r.direction_costs) < slack * cost
    bound = reference.upper_bound(clouds, WEIGHTS, r.support, plans, 2, 0.5)
    assert_allclose(r.upper_bound(), bound, rtol=1e-4)
    assert r.upper_bound() >= r.objective - 1e-6
    if support is None:
        means = sum(w * plan.T @ x for w, plan, x in zip(WEIGHTS, plans, clouds)) / mass[:, None]
        off = (r.support - means) @ r.basis
        assert mass @ (off**2).sum(1) < 2e-3 * max(cost, np.var(means, 0).sum())


def test_histograms_agree_with_pot():
    grid = np.linspace(0, 1, 80)[:, None]
    masses = np.exp(-((grid.T - [[0.2], [0.5], [0.8]]) ** 2) / [[0.005], [0.01], [0.002]])
    masses /= masses.sum(1, keepdims=True)
    costs = ot.dist(grid, grid)
    truth = ot.barycenter(masses.T, costs, 2e-3, WEIGHTS, method="sinkhorn_log", stopThr=1e-11)
    r = prwb.barycenter(grid, masses, WEIGHTS, reg=2e-3, tol=1e-9)
    assert_allclose(r.mass, truth, atol=1e-7)
    assert_array_equal(r.support, grid)


@pytest.mark.parametrize(
    ("shape", "count", "reg"),
    [((6, 9), 3, 0.02), ((3, 4, 5), 2, 0.05), ((50,), 9, 0.01), ((50,), 9, 2e-4)],
)
def test_histograms_on_a_shared_kernel(shape, count, reg):
    points = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in shape)), -1).reshape(
        -1, len(shape)
    )
    masses = np.random.default_rng(0).dirichlet(np.ones(len(points)), count) * (
        points[:, 0] >= np.linspace(0, 0.9, count)[:, None]
    )
    r = prwb.barycenter(points, masses, dim=None, reg=reg, tol=1e-8)
    apart = prwb.barycenter(
        [points[p > 0] for p in masses],
        [p[p > 0] for p in masses],
        dim=None,
        support=points,
        reg=reg,
        tol=1e-8,
    )
    assert_allclose(r.mass, apart.mass, atol=1e-6)
    assert_allclose([r.cost, r.objective], [apart.cost, apart.objective], rtol=1e-6)


def test_default_histograms_are_not_blurred():
    grid = np.linspace(-6, 6, 200)

    def normal(mean, sd):
        density = np.exp(-((grid - mean) ** 2) / (2 * sd**2))
        return density / density.sum()

    r = prwb.barycenter(grid[:, None], [normal(-2, 0.5), normal(2, 1.0)])
    assert r.converged and np.abs(r.mass - normal(0, 0.75)).sum() < 5e-3
    bumps = (normal(-3, 0.4) + normal(2, 0.6)) / 2
    nearly = [bumps * (1 + 1e-3 * np.sin(k * grid)) for k in (1, 2, 3)]
    for masses in ([bumps] * 3, nearly):
        assert np.abs(prwb.barycenter(grid[:, None], masses).mass - bumps).sum() < 0.02


def test_exact_free_support_agrees_with_pot():
    clouds = problems.low_rank(3, 40, 4, 4)
    masses, weights = problems.uniform(clouds)
    start = problems.pooled_support(clouds, 20)
    truth = ot.lp.free_support_barycenter(clouds, masses, start, weights=weights, stopThr=1e-14)
    r = prwb.barycenter(clouds, dim=None, reg=0, support=start, move_support=True, tol=1e-14)
    assert_allclose(r.support, truth, atol=1e-9)
    assert_allclose(r.costs, [ot.emd2([], [], ot.dist(x, truth)) for x in clouds])


def test_exact_plans_in_a_subspace():
    clouds, plane = problems.planted(4, 150, 8, 2)
    r = prwb.barycenter(clouds, reg=0, support=30)
    assert r.converged and angle(r.basis, plane) < 10
    assert_allclose(r.mass, 1 / 30)
    assert_allclose(
        r.costs, [ot.emd2([], [], ot.dist(x @ r.basis, r.support @ r.basis)) for x in clouds]
    )


@pytest.mark.parametrize("seed", range(3))
def test_gaussian_covariance(seed):
    clouds, covariance = problems.gaussians(4, 2000, 2, seed)
    r = prwb.barycenter(clouds)
    ours = np.cov(r.support.T, aweights=r.mass, bias=True)
    assert np.linalg.norm(ours - covariance) < 0.05 * np.linalg.norm(covariance)
    assert_allclose(r.mass @ r.support, np.mean(clouds, axis=(0, 1)), atol=1e-2)


@pytest.mark.parametrize(
    ("noise", "whiten", "summary", "limit"),
    [(1, False, max, 8), (3, False, np.median, 10), (10, True, np.median, 10)],
)
def test_defaults_find_the_hidden_plane(noise, whiten, summary, limit):
    angles = []
    for seed in range(5):
        clouds, plane = problems.planted(5, 1000, 50, 2, seed=seed, noise=noise)
        r = prwb.barycenter(clouds, whiten=whiten)
        assert r.converged
        # The directions in the data's own space that the scaled projection reads.
        reads = r.transform(np.eye(50)) - r.transform(np.zeros((1, 50)))
        angles.append(angle(reads, plane))
    assert summary(angles) < limit


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_moves_a_free_support(solver):
    clouds, plane = problems.planted(5, 200, 6, 2)
    r = prwb.barycenter(clouds, solver=solver, support=40, reg=0.5)
    assert r.converged and angle(r.basis, plane) < 10


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_directions_of_noise_do_not_inflate_the_cost(tol):
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(200, 10)) * (1 + 3 * np.eye(10)[axis]) for axis in range(3)]
    r = prwb.barycenter(clouds, dim=5, tol=tol)
    afresh = prwb.barycenter(clouds, basis=r.basis, fix_basis=True, reg=r.reg)
    assert r.converged and angle(r.basis[:, :3], np.eye(10)[:, :3]) < 10
    assert_allclose(r.cost, afresh.cost, rtol=0.03)


def test_a_shape_that_no_moment_shows():
    clouds, _ = problems.shapes(1, 1000, 10)
    plane = np.linalg.eigh(np.cov(np.vstack(clouds).T))[1][:, -2:]
    assert angle(prwb.barycenter(clouds).basis, plane) < 10


def test_one_far_point_does_not_blur_the_rest():
    clouds, _ = problems.gaussians(3, 800, 2)
    clean = prwb.barycenter(clouds)
    clouds[0][0] = [3000, 0]
    r = prwb.barycenter(clouds)
    assert r.converged
    # The far point moves a third of the way, and the other two clouds follow it there.
    assert_allclose(r.cost, clean.cost + 3000**2 * 2 / 9 / 800, rtol=0.02)
    near = np.linalg.norm(r.support, axis=1) < 100
    spreads = [
        np.cov(x.T, aweights=p)
        for x, p in [(r.support[near], r.mass[near]), (clean.support, clean.mass)]
    ]
    assert np.linalg.norm(spreads[0] - spreads[1]) < 0.15 * np.linalg.norm(spreads[1])


def test_scaling_reports_the_support_in_the_datas_units():
    clouds, _ = problems.planted(3, 150, 4, 2)
    units = np.array([1e-3, 1, 50, 1e4])
    pooled = np.vstack(clouds)
    scaled = prwb.barycenter([(x - pooled.mean(0)) / pooled.std(0) for x in clouds])
    clouds = [x * units + 7 for x in clouds]
    assert_allclose(prwb.barycenter(clouds, standardize=True).cost, scaled.cost, rtol=2e-3)
    # `tol` bounds the atoms' squared move, so their mean is good to about its root.
    r = prwb.barycenter(clouds, standardize=True, tol=1e-6)
    assert_allclose(r.mass @ (r.support - 7) / units, pooled.mean(0), atol=1e-2)


def test_one_seed_gives_one_result_on_any_threads():
    clouds, _ = problems.planted(7, 700, 12, 2)
    one, three = (prwb.barycenter(clouds, threads=threads, seed=5) for threads in (1, 3))
    assert_array_equal(one.support, three.support)
    assert one.history == three.history and len(one.history) == one.iterations


def test_results_survive_pickling():
    r = prwb.barycenter(fixed_problem()[0])
    assert_array_equal(pickle.loads(pickle.dumps(r)).plan(1), r.plan(1))


def test_digits_converge(data):
    assert prwb.barycenter([np.load(path) for path in sorted(data.glob("digits/*.npy"))]).converged
