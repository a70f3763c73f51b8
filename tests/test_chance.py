"""Barycenters and distances set against chance."""

import json
import pickle

import numpy as np
import ot
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.decomposition import PCA

import problems
import prwb
from test_compare import command

ROUGH = {"tol": 1e-2, "support": 48}


def alike(count, size, d, seed):
    """Clouds of one distribution, which has directions of high variance to be fooled by."""
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(size, d)) * np.geomspace(4, 1, d) for _ in range(count)]


@pytest.mark.parametrize("hidden", [1, 2, 4])
def test_the_suggested_dim_is_the_hidden_one(hidden):
    each = [problems.planted(5, 200, 20, hidden, seed, noise=1 + seed % 2)[0] for seed in range(6)]
    found = [prwb.barycenter(clouds, **ROUGH) for clouds in each]
    assert sum(r.suggested_dim == hidden for r in found) >= 5
    assert sum(r.findings == [True, hidden > 1] for r in found) >= 5
    assert all(r.null_cost < r.cost for r in found)


@pytest.mark.parametrize("seed", range(6))
def test_one_distribution_gives_no_finding(seed):
    clouds = alike(5, 100, 12, seed)
    options = {"whiten": seed == 4, "standardize": seed == 5}
    for r in (prwb.barycenter(clouds, **ROUGH, **options), prwb.distance(*clouds[:2], **options)):
        assert (r.suggested_dim, r.findings, r.dominant_points) == (0, [False, False], [])
        assert r.null_cost == pytest.approx(r.cost, rel=0.4)
        assert r.summary().count("not a finding") == 2 and "or more" not in r.summary()
        assert "The columns behind each direction" not in r.report().html


def test_the_checks_wait_until_they_are_asked_for():
    r = prwb.barycenter(alike(3, 30, 3, 0), **ROUGH)
    assert "by chance" not in repr(r) and "summary()" in repr(r)
    assert "by chance" in r.summary() and repr(r) == r.summary()
    assert pickle.loads(pickle.dumps(r)).summary() == r.summary()


def test_the_angle_is_that_to_the_pooled_pca():
    clouds, _ = problems.planted(4, 200, 8, 2, noise=2.0)
    r = prwb.barycenter(clouds, **ROUGH)
    cosines = np.linalg.svd(PCA(2).fit(np.vstack(clouds)).components_ @ r.basis)[1]
    assert r.pca_angle == pytest.approx(np.degrees(np.arccos(cosines[-1])), abs=1e-4)


def test_held_out_curves_part_only_for_a_real_difference():
    noise = prwb.barycenter(alike(4, 100, 10, 0), **ROUGH).by_dim(range(1, 4))
    assert noise.suggested_dim == 0 and (np.diff(noise.null_costs) > 0).all()
    np.testing.assert_allclose(noise.held_out_costs, noise.held_out_null_costs, rtol=0.7)
    (x, y), _ = problems.planted(2, 500, 10, 1)
    real = prwb.distance_by_dim(x, y, range(1, 4))
    # Each further direction is a test of its own, which chance passes now and then.
    pairs = [problems.planted(2, 500, 10, 1, seed=seed)[0] for seed in range(2, 8)]
    suggested = [prwb.distance_by_dim(*pair, [1]).curves.suggested_dim for pair in pairs]
    assert real.curves.suggested_dim >= 1 and suggested.count(1) >= 5
    assert real.curves.held_out_costs[0] > 4 * real.curves.held_out_null_costs[0]
    np.testing.assert_allclose(real.curves.costs, [r.cost for r in real.values()], rtol=0.05)
    assert "held out" in real.report().html


def test_outlier_scores_do_not_follow_size():
    rng = np.random.default_rng(0)
    sizes = np.geomspace(2, 150, 800).astype(int)
    r = prwb.barycenter([rng.normal(size=(size, 4)) for size in sizes], **ROUGH)
    scores = r.score()
    assert spearmanr(sizes, r.costs)[0] < -0.8
    for each in (scores.scores, scores.full_scores):
        # The simulated level at each size is itself uncertain by an eighth of a deviation.
        assert abs(spearmanr(sizes, each)[0]) < 0.15
        assert abs(each.mean()) < 0.2 and 0.8 < each.std() < 1.2


def test_a_large_shifted_cloud_outranks_tiny_ordinary_ones():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(size, 2)) for size in [2, 3] * 4 + [200] * 12]
    clouds[-1] += [0.8, 0]
    r = prwb.barycenter(clouds, **ROUGH)
    assert r.costs.argmax() < 8 and r.outlier_scores.argmax() == 19


def test_tiny_clouds_do_not_hide_a_difference():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(size, 4)) for size in (60, 70, 2, 2, 1)]
    clouds[0][:, 0] += 2
    assert prwb.barycenter(clouds, **ROUGH).suggested_dim == 1


def test_two_points_that_carry_a_distance_are_named():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 5))
    y[[7, 300], 3] += 12
    r = prwb.distance(x, y)
    assert {(p["cloud"], p["point"]) for p in r.dominant_points} == {(1, 7), (1, 300)}
    assert "point 8 of y" in r.summary() and "point 301 of y" in r.summary()
    costs = r.plan() * ot.dist(x @ r.basis, y @ r.basis) / r.cost
    np.testing.assert_allclose(r.point_shares, [costs.sum(1), costs.sum(0)], atol=1e-9)


def test_a_barycenter_shares_its_cost_among_the_points():
    clouds = alike(3, 100, 3, 0)
    clouds[2][5] += 60
    r = prwb.barycenter(clouds, weights=[1, 2, 3], reg=0)
    by_cloud = [shares.sum() for shares in r.point_shares]
    np.testing.assert_allclose(by_cloud, r.weights * r.costs / r.cost, rtol=1e-6)
    assert (r.dominant_points[0]["cloud"], r.dominant_points[0]["point"]) == (2, 5)


def test_histograms_and_single_points_have_no_chance_level():
    grid = np.linspace(0, 1, 20)
    for r in (
        prwb.barycenter(grid, [np.exp(-grid), np.exp(grid)]),
        prwb.barycenter([[[0.0, 1]], [[2.0, 3]]]),
        prwb.barycenter(alike(1, 10, 3, 0)),
        prwb.distance(grid, grid),
    ):
        assert r.null_cost is None and "There is no chance level" in r.summary()


def test_a_basis_that_is_held_is_tested_as_it_is():
    clouds = alike(4, 200, 4, 0)
    clouds[0][:, 3] += 2
    r = prwb.barycenter(clouds, basis=np.eye(4)[:, 2:], fix_basis=True, **ROUGH)
    assert r.findings == [False, True]


def test_the_commands_agree_with_python(tmp_path):
    clouds, _ = problems.planted(3, 300, 5, 1)
    paths = [tmp_path / f"{name}.npy" for name in "abc"]
    for path, cloud in zip(paths, clouds):
        np.save(path, cloud)
    out = tmp_path / "out"
    printed = json.loads(command("barycenter", *paths, "--by-dim", "1-2", "--json", "--out", out))
    r = prwb.barycenter(clouds)
    for name in ("null_cost", "pca_angle", "suggested_dim", "findings", "outlier_scores"):
        np.testing.assert_allclose(printed[name], getattr(r, name), rtol=1e-6)
    np.testing.assert_allclose(pd.read_csv(out / "chance.csv")["cost"], r.by_dim([1, 2]).costs)
    assert pd.read_csv(out / "shares.csv")["share"].sum() == pytest.approx(1)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Outlier scores" in page and "do not confirm direction 2" in page
    assert "by chance" not in command("barycenter", *paths, "--no-chance")
    printed = json.loads(command("distance", *paths[:2], "--dim", "1-3", "--json"))
    assert printed["suggested_dim"] == 1 and len(printed["by_dim"]["held_out_costs"]) == 3
