"""The search for a basis: differences that moments miss, floors, restarts and thresholds."""

import pickle

import numpy as np
import ot
import pytest
from numpy.random import default_rng as g
from numpy.testing import assert_allclose

import problems
import prwb


def line_costs(x, y):
    return np.array([ot.emd2_1d(a, b) for a, b in zip(x.T, y.T)])


def two_modes(n, d):
    x, y = g(0).normal(size=(2, n, d))
    y[:, 0] = np.sign(y[:, 0])
    return x, y


def test_the_published_value_between_digits_0_and_2(data):
    x, y = (np.load(data / "digits" / f"{digit}.npy") for digit in (0, 2))
    assert prwb.distance(x, y, dim=2, reg=8).cost == pytest.approx(800.7415, abs=0.05)


@pytest.mark.parametrize("rotated", [False, True])
def test_two_modes_against_one(rotated):
    rotation = np.linalg.qr(g(1).normal(size=(30, 30)))[0] if rotated else np.eye(30)
    assert prwb.distance(*(cloud @ rotation for cloud in two_modes(3000, 30))).cost >= 0.405


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("family", problems.DIFFERENCES)
def test_every_kind_of_difference_is_found_after_a_rotation(family, dim):
    x, y, basis = problems.differing(family, 1000, 12, dim, rotated=True, seed=7)
    planted = prwb.distance(x, y, basis=basis, fix_basis=True).cost
    assert prwb.distance(x, y, dim=dim).cost >= 0.95 * planted


def test_a_barycenter_finds_a_difference_in_shape():
    x, y, basis = problems.differing("modes", 1500, 15, 1, rotated=True)
    assert np.linalg.norm(basis.T @ prwb.barycenter([x, y]).basis) > 0.95


@pytest.mark.parametrize("d", [160, 161, 400])
def test_a_difference_in_spread_is_found_in_many_columns(d):
    clouds = g(2).normal(size=(4, 2500, d))
    clouds[2:, :, 0] *= 0.4
    result = prwb.barycenter(list(clouds))
    assert np.linalg.norm(result.basis[0]) > 0.9
    assert d > 161 or result.cost == pytest.approx(0.152, rel=0.1)


@pytest.mark.parametrize("n", [30, 300, 1500, 5000, 12_000])
@pytest.mark.parametrize("dim", [1, 2])
def test_no_distance_is_under_what_lines_prove(n, dim):
    x, y = g(n).poisson(0.3, (2, n, 10)).astype(float)
    y[:, 3] = g(1).poisson(0.35, n)
    found = prwb.distance(x, y, dim=dim)
    assert found.cost >= (1 - 1e-9) * np.sort(line_costs(x, y))[-dim:].sum()
    assert found.cost >= (1 - 1e-9) * line_costs(x @ found.basis, y @ found.basis).sum()


@pytest.mark.parametrize("options", [{"dim": 1}, {}, {"reg": 0.3}])
def test_more_starts_never_give_less(options):
    x, y = g(3).normal(size=(2, 60, 10))
    found = [prwb.distance(x, y, n_init=count, **options) for count in (None, 1, 2, 6, 20)]
    assert (np.diff([one.objective for one in found]) >= 0).all()
    assert [one.starts for one in found] == [1, 1, 2, 6, 20]
    averages = [prwb.barycenter([x, y], n_init=count, **options) for count in (None, 2, 5)]
    assert (np.diff([one.objective for one in averages]) >= 0).all()


def test_the_starts_that_reach_the_best_value_are_counted():
    x, y = two_modes(500, 10)
    hard = prwb.distance(x, y, dim=1, n_init=20)
    assert hard.cost >= 0.384 and 1 <= hard.best_starts < 20
    easy = prwb.distance(x, x + 5, dim=1, n_init=8)
    assert easy.best_starts == 8 and "8 of 8 reached the best" in str(easy)


@pytest.mark.parametrize("shared", [np.arange, lambda n: 1000 * (np.arange(n) % 2)])
def test_shared_spread_hides_nothing_on_either_side_of_a_threshold(shared):
    x, y = g(0).normal(size=(2, 10_001, 8))
    y[:, 1] *= 2
    x[:, 0] = y[:, 0] = shared(10_001)
    exact, large = prwb.distance(x[:-1], y[:-1]), prwb.distance(x, y)
    assert (exact.kind, large.kind) == ("exact", "debiased")
    assert large.cost >= 1.03 and large.cost == pytest.approx(exact.cost, rel=0.02)
    assert large.reg < 0.1 * large.cost


def test_a_far_point_that_both_share_changes_nothing():
    x, y = g(0).normal(size=(2, 2001, 10))
    y[:, 1] *= 1.5
    x[0, 0] = y[0, 0] = 99999
    found = prwb.distance(x, y)
    assert found.converged
    assert found.cost == pytest.approx(prwb.distance(x[1:], y[1:]).cost, rel=0.05)


@pytest.mark.parametrize("dim", ["auto", 2])
def test_a_far_point_does_not_round_the_near_ones(dim):
    x = [(2.2, 2.3), (2.8, 3.5), (0.9, 4.1), (0.5, 1e16)]
    y = [(5.7, 18.1), (3.7, 21.7), (14.9, 51.4), (2.8, 1e16)]
    truth = (3 * ot.emd2([], [], ot.dist(np.array(x[:3]), np.array(y[:3]))) + 2.3**2) / 4
    assert prwb.distance(x, y, dim=dim).cost == pytest.approx(truth, rel=1e-12)


def test_a_faint_difference_in_large_clouds_survives_the_subsamples():
    x, y = g(0).normal(size=(2, 60_000, 20))
    y[:, 0] *= 1.1
    rotation = np.linalg.qr(g(1).normal(size=(20, 20)))[0]
    found = prwb.distance(x @ rotation, y @ rotation)
    assert np.linalg.norm(rotation[0] @ found.basis) > 0.9 and found.cost > 0.009


def test_a_matrix_holds_one_kind_of_cost():
    clouds = [g(n).normal(size=(n, 4)) + n / 3000 for n in (9000, 9001, 12_000)]
    assert prwb.pairwise_distances([x[:50] for x in clouds]).kind == "exact"
    matrix = prwb.pairwise_distances(clouds)
    assert matrix.kind == pickle.loads(pickle.dumps(matrix)).kind == "debiased"
    assert matrix[0, 2] == pytest.approx(prwb.distance(clouds[0], clouds[2]).distance, rel=1e-3)
    assert type(matrix.max()) is np.float64 and type(matrix**2) is np.ndarray


def test_a_row_against_others_does_not_depend_on_the_other_rows():
    train, test = list(g(0).normal(size=(4, 40, 5))), list(g(1).normal(size=(2, 40, 5)))
    options = {"others": train, "standardize": True}
    alone = prwb.pairwise_distances(test[:1], **options)
    assert_allclose(prwb.pairwise_distances([test[0], 50 * test[1]], **options)[:1], alone)


@pytest.mark.parametrize("n", [80, 900])
def test_each_dimension_has_the_basis_and_plan_of_its_cost(n):
    x, y = g(4).normal(size=(2, n, 6))
    found = prwb.distance_by_dim(x, y, range(1, 6))
    assert (np.diff([one.cost for one in found.values()]) >= 0).all()
    for one in found.values():
        assert (one.plan() * ot.dist(x @ one.basis, y @ one.basis)).sum() == pytest.approx(one.cost)


def test_counts_do_not_make_the_default_reg_tiny():
    x, y = g(0).poisson(0.3, (2, 2100, 10)).astype(float)
    found = prwb.distance(x, y)
    assert found.converged and found.iterations < 2000
