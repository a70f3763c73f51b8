"""Samples against how a reference's own samples vary."""

import json

import numpy as np
import pytest

import prwb
from test_compare import command

ROUGH = {"tol": 1e-2, "support": 48}


def donors(rng, count, size=1000, between=0.1):
    return [rng.normal(size=(size, 10)) + between * rng.normal(size=10) for _ in range(count)]


def test_healthy_donors_pass_and_a_few_moved_cells_do_not():
    rng, healthy, ill = np.random.default_rng(0), [], []
    for count in (10, 13, 16, 20):
        reference, new = prwb.barycenter(donors(rng, count), **ROUGH), donors(rng, 40)
        healthy.append(reference.score(new))
        ill.append(
            reference.score(
                [x + 8 * np.outer(np.arange(1000) < 20, np.eye(10)[3]) for x in new[:10]]
            )
        )
    # At 5%, over 16 of 160 have a chance of 0.3%.
    assert sum((each.p_values <= 0.05).sum() for each in healthy) <= 16
    assert np.mean([np.maximum(each.scores, each.outside_scores) >= 4 for each in healthy]) <= 0.05
    assert all((each.p_values <= 0.05).all() and set(each.causes) == {"x4"} for each in ill)


def test_rare_far_cells_count_and_size_alone_does_not():
    rng = np.random.default_rng(0)
    reference = prwb.barycenter(donors(rng, 10, between=0), **ROUGH)
    large = donors(rng, 4, 50_000, between=0)
    assert (reference.score(large).p_values > 0.05).all()
    for cloud in large:
        cloud[:25, 0] += 100
    assert (reference.score(large).p_values <= 0.05).all()
    small = [x for size in (2, 10, 60, 400) for x in donors(rng, 15, size, between=0)]
    assert np.mean(reference.score(small).p_values <= 0.05) <= 0.15


def test_a_small_reference_says_what_its_p_values_mean():
    rng = np.random.default_rng(0)
    [same, other] = donors(rng, 2, 200, between=0)
    scores = prwb.barycenter(donors(rng, 2, between=0), **ROUGH).score([same, other + 1])
    assert scores.p_values[1] < 0.05 < scores.p_values[0] and "too few samples" in repr(scores)


def test_own_outliers_rank_alike_in_barycenter_and_apply(tmp_path):
    clouds = donors(np.random.default_rng(0), 12, 200)
    clouds[7][:20, 2] += 6
    (tmp_path / "in").mkdir()
    for i, cloud in enumerate(clouds):
        np.save(tmp_path / "in" / f"s{i:02}.npy", cloud)
    assert "s07 (p = " in command(
        "barycenter", tmp_path / "in", "--tol", 0.01, "--out", tmp_path / "a"
    )
    printed = command(
        "apply", tmp_path / "a" / "model.prwb", tmp_path / "in", "--json", "--out", tmp_path / "b"
    )
    assert json.loads(printed)["ranking"][0] == 7 and json.loads(printed)["causes"][7] == "x3"
    assert (tmp_path / "a" / "scores.csv").read_text() == (
        tmp_path / "b" / "scores.csv"
    ).read_text()


@pytest.mark.parametrize("count", [1, 6])
def test_equal_samples_are_not_unusual(count):
    reference = prwb.barycenter([np.ones((20, 3))] * count)
    assert list(
        reference.score([np.ones((20, 3)), np.ones((7, 3)), np.zeros((20, 3))]).p_values <= 0.05
    ) == [False, False, True]
