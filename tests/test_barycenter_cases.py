"""Inputs that break other optimal transport libraries."""

import warnings

import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import problems
import prwb

SOLVERS = ["auto", "rbcd", "rga"]
RNG = np.random.default_rng(0)
CLOUDS = problems.planted(3, 80, 5, 2)[0]
SUPPORT = problems.pooled_support(CLOUDS, 30)
X = CLOUDS[0]


def assert_same(a, b, rtol=1e-3):
    assert_allclose(a.cost, b.cost, rtol=rtol)
    assert_allclose(a.support, b.support, atol=30 * rtol)
    assert_allclose(a.mass, b.mass, atol=rtol)


def assert_same_in_the_subspace(atoms, mass, truth):
    """Many sets of atoms nearly tie, and outside the subspace they are draws."""
    own, other = atoms @ truth.basis, truth.support @ truth.basis
    assert ot.emd2(mass, truth.mass, ot.dist(own, other)) < 0.02 * other.var(0).sum()


def test_weights_and_masses_need_not_sum_to_one():
    masses = [RNG.dirichlet(np.ones(80)) for _ in CLOUDS]
    truth = prwb.barycenter(CLOUDS, masses, support=SUPPORT, reg=1, tol=1e-8)
    for given in ([7 * p for p in masses], [p.astype(np.float32) for p in masses]):
        assert_same(
            prwb.barycenter(CLOUDS, given, [1, 1, 1], support=SUPPORT, reg=1, tol=1e-8), truth, 1e-6
        )


@pytest.mark.parametrize("options", [{}, {"support": SUPPORT, "reg": 1}, {"reg": 0}])
def test_zero_masses_and_weights_are_left_out(options):
    truth = prwb.barycenter(CLOUDS, **options)
    padded = [np.vstack([np.full((2, 5), 50.0), x]) for x in CLOUDS]
    r = prwb.barycenter(padded, [np.r_[0, 0, np.ones(80)]] * 3, **options)
    assert_allclose(r.cost, truth.cost, rtol=1e-3)
    assert_same_in_the_subspace(r.support, r.mass, truth)
    assert np.abs(r.support).max() < 25
    r = prwb.barycenter([X + 9, *CLOUDS], weights=[0, 1, 1, 1], **options)
    assert_same(r, truth, 1e-12)
    assert r.costs[0] > r.costs[1]
    assert_allclose(r.plan(0).sum(0), r.mass, atol=1e-4)


def test_atoms_of_zero_mass_are_left_out():
    r = prwb.barycenter(CLOUDS, support=SUPPORT, support_mass=np.r_[0, np.ones(29)], reg=1)
    truth = prwb.barycenter(CLOUDS, support=SUPPORT[1:], support_mass=np.ones(29), reg=1)
    assert r.cost == truth.cost and r.mass[0] == 0
    assert_allclose(r.plan(0), np.c_[np.zeros(80), truth.plan(0)])


@pytest.mark.parametrize("solver", SOLVERS)
def test_two_points_meet_at_their_midpoint(solver):
    support = np.linspace(0, 1, 11)[:, None] * [1, 2]
    r = prwb.barycenter(
        [support[:1], support[-1:]], dim=None, support=support, reg=1e-4, solver=solver
    )
    assert r.converged
    assert_allclose(r.mass, np.eye(11)[5], atol=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_far_copy_at_a_small_reg(solver):
    x = RNG.normal(size=(50, 5))
    r = prwb.barycenter(
        [x], dim=None, support=x + 10, support_mass=np.ones(50), reg=0.01, solver=solver
    )
    assert abs(r.cost - 500) < 0.1


@pytest.mark.parametrize("dim", ["auto", None])
@pytest.mark.parametrize(
    ("scale", "shift", "rotate"), [(1e-8, 0, 0), (1e8, 0, 0), (1, 1e6, 0), (1, 0, 1)]
)
def test_defaults_do_not_depend_on_units(dim, scale, shift, rotate):
    rotation = np.linalg.qr(RNG.normal(size=(5, 5)))[0] if rotate else np.eye(5)
    truth, rtol = prwb.barycenter(CLOUDS, dim=dim), 1e-4 if dim else 5e-3
    r = prwb.barycenter([x @ rotation * scale + shift for x in CLOUDS], dim=dim)
    assert r.converged
    assert_allclose([r.cost, r.reg], np.array([truth.cost, truth.reg]) * scale**2, rtol=rtol)
    atoms = (r.support - shift) / scale @ rotation.T
    if dim == "auto" and rotate:
        assert_same_in_the_subspace(atoms, r.mass, truth)
    elif dim == "auto":
        assert_allclose(atoms, truth.support, atol=0.01)
    else:
        # Many sets of atoms tie in five dimensions, and rounding chooses among them.
        assert_allclose(
            np.cov(atoms.T, aweights=r.mass),
            np.cov(truth.support.T, aweights=truth.mass),
            atol=0.05,
        )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("clouds", "cost"),
    [
        ([[[0, 0, 0]], [[2, 0, 0]]], 1),
        ([np.ones((4, 3)), np.ones((7, 3))], 0),
        ([np.zeros((4, 3)), np.full((7, 3), 2)], 3),
        ([[[0, 5], [0, 5], [9, 5], [9, 5]], [[2, 5], [11, 5]]], 1),
        ([[0, 10], [4, 14]], 4),
    ],
)
def test_degenerate_clouds(solver, clouds, cost):
    r = prwb.barycenter(clouds, solver=solver)
    assert r.converged
    assert_allclose(r.cost, cost, atol=1e-3)
    assert_allclose(r.mass @ r.support, np.mean([np.mean(x, 0) for x in clouds], 0), atol=1e-3)


def test_dim_equal_to_d_is_no_projection():
    assert_same(prwb.barycenter(CLOUDS, dim=5), prwb.barycenter(CLOUDS, dim=None))


@pytest.mark.parametrize("copies", [1, 3])
def test_equal_measures_are_their_own_barycenter(copies):
    mass = RNG.dirichlet(np.ones(80))
    r = prwb.barycenter([X] * copies, [mass] * copies)
    assert r.converged and r.cost == 0
    assert_array_equal(r.support, X)
    assert_allclose(r.plan(0), np.diag(mass))


def test_array_layouts_and_types_agree():
    clouds = [np.round(8 * x) for x in CLOUDS]
    truth = prwb.barycenter(clouds)
    forms = [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.int16),
        np.ndarray.tolist,
    ]
    for form in forms:
        assert_same(prwb.barycenter([form(x) for x in clouds]), truth, 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("limit", [1, 3, 12])
def test_the_iteration_limit_leaves_a_usable_result(solver, limit):
    with pytest.warns(prwb.ConvergenceWarning):
        r = prwb.barycenter(CLOUDS, solver=solver, max_iter=limit)
    assert (r.converged, r.stop, r.iterations) == (False, "iteration-limit", limit)
    assert np.isfinite([r.cost, r.objective, *r.support.flat, *r.basis.flat]).all()
    assert_allclose(r.mass.sum(), 1)


@pytest.mark.parametrize("seed", range(60))
def test_random_small_problems_give_consistent_answers(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 9)
    clouds = [
        np.round(
            rng.normal(size=(rng.integers(1, 30), d)) * rng.uniform(0.1, 3, d), rng.integers(3)
        )
        + rng.normal(size=d)
        for _ in range(rng.integers(2, 6))
    ]
    support = [None, 5, rng.normal(size=(12, d))][rng.integers(3)]
    dim, reg = [None, rng.integers(1, d + 1)][rng.integers(2)], [None, 0.05, 5][rng.integers(3)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", prwb.ConvergenceWarning)
        r = prwb.barycenter(clouds, support=support, dim=dim, reg=reg)
    assert r.converged
    plans = [r.plan(index) for index in range(len(clouds))]
    assert np.mean([np.abs(plan.sum(0) - r.mass).sum() for plan in plans]) < 2e-4
    costs = [
        (plan * (((x[:, None] - r.support) @ r.basis) ** 2).sum(2)).sum()
        for plan, x in zip(plans, clouds)
    ]
    assert_allclose(r.cost, np.mean(costs), rtol=2e-3)


@pytest.mark.parametrize(
    ("clouds", "options", "message"),
    [
        ([X, np.where(X > 3, np.nan, X)], {}, r"cloud 1: row \d+, column \d.*NaN"),
        ([X, X + np.inf], {}, "cloud 1.*infinite"),
        ([X, X], {"masses": [-np.ones(80), np.ones(80)]}, "cloud 0.*negative"),
        ([X, X], {"masses": [np.ones(80), np.zeros(80)]}, "cloud 1.*zero"),
        ([X, X], {"masses": [np.ones(80), np.ones(3)]}, "cloud 1.*3 entries"),
        ([X, X], {"masses": [np.ones(80)]}, "masses has 1"),
        ([X, X[:0]], {}, "cloud 1.*empty"),
        ([], {}, "no clouds"),
        ([X, X[:, :2]], {}, "cloud 1 has dimension 2"),
        ([X, [["a", "b"]]], {}, "cloud 1"),
        (CLOUDS, {"weights": [1, 1]}, "weights has 2"),
        (CLOUDS, {"weights": [0, 0, 0]}, "weights is zero"),
        (CLOUDS, {"dim": 0}, "dim"),
        (CLOUDS, {"dim": -1}, "dim"),
        (CLOUDS, {"dim": 6}, "dim"),
        (CLOUDS, {"reg": -1}, "reg"),
        (CLOUDS, {"reg": np.nan}, "reg"),
        (CLOUDS, {"reg": 1e-300}, "reg"),
        (CLOUDS, {"reg": 0, "support": SUPPORT}, "reg=0"),
        (CLOUDS, {"solver": "newton"}, "solver"),
        (CLOUDS, {"support": 0}, "support"),
        (CLOUDS, {"support": 10**11}, "at most 10000 atoms"),
        (CLOUDS, {"support": SUPPORT[:, :2]}, "support"),
        (CLOUDS, {"support": SUPPORT, "support_mass": [1]}, "support_mass"),
        (CLOUDS, {"basis": np.ones((5, 2))}, "basis"),
        (CLOUDS, {"fix_basis": True}, "basis"),
        (CLOUDS, {"tol": 0}, "tol"),
        (CLOUDS, {"threads": 0}, "threads"),
    ],
)
def test_refusals_name_their_cause(clouds, options, message):
    with pytest.raises(ValueError, match=message):
        prwb.barycenter(clouds, **options)


def test_a_plan_too_large_to_hold_is_refused():
    x = RNG.normal(size=(200_000, 1))
    with pytest.raises(ValueError, match="200000 × 200000"):
        prwb.barycenter([x]).plan(0)
