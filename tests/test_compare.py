"""The permutation test between groups."""

import itertools
import json
import pickle
import subprocess
import sys

import numpy as np
import ot
import pandas as pd
import pytest

import prwb


def samples(rng, count, size=12, d=3, between=0.0):
    """Samples of one population, each with its own shift and scale if `between` is positive."""
    return [
        np.exp(0.3 * between * rng.normal()) * rng.normal(size=(size, d))
        + between * rng.normal(size=d)
        for _ in range(count)
    ]


def command(*args):
    done = subprocess.run(
        [sys.executable, "-m", "prwb", *map(str, args)], capture_output=True, text=True
    )
    return done.stdout if done.returncode == 0 else done.stderr


@pytest.mark.parametrize(
    ("count", "size", "between", "whiten"),
    [(12, 4, 0.0, False), (12, 4, 1.0, False), (2, 16, 0.0, True)],
    ids=["alike", "varying within groups", "points"],
)
def test_the_null_is_rejected_one_time_in_twenty(count, size, between, whiten):
    found = [
        prwb.compare(
            samples(np.random.default_rng(seed), count, size, between=between),
            np.arange(count) % 2,
            permutations=19,
            whiten=whiten,
            seed=seed,
        )
        for seed in range(200)
    ]
    # Ten are expected, and 3 to 18 hold 99% of that binomial.
    assert 3 <= sum(each.p_value <= 0.05 for each in found) <= 18
    assert sum(bool(each.differing_columns or each.populations) for each in found) <= 18
    assert np.mean([each.p_value for each in found]) == pytest.approx(0.525, abs=0.06)


def test_permuting_points_answers_another_question():
    clouds = samples(np.random.default_rng(0), 12, size=40, between=1.0)
    whole = prwb.compare(clouds, np.arange(12) % 2, permutations=39)
    pooled = prwb.compare([np.vstack(clouds[::2]), np.vstack(clouds[1::2])], [0, 1])
    assert (whole.permuted, pooled.permuted) == ("samples", "points")
    assert pooled.p_value <= 0.05 < whole.p_value
    assert "points were permuted" in repr(pooled) and "direction 1" not in repr(whole)


def test_a_difference_in_spread_is_found_and_named():
    clouds = samples(np.random.default_rng(0), 18, size=100, d=6, between=0.1)
    for cloud in clouds[12:]:
        cloud[:, 4] *= 2
    frames = [pd.DataFrame(cloud, columns=list("abcdef")) for cloud in clouds]
    found = prwb.compare(frames, np.repeat(["x", "y", "z"], 6), dim=1, permutations=39)
    assert found.p_value == 1 / 40 and found.differing_columns == ["e"]
    assert abs(found.basis[4, 0]) > 0.98
    # Two of the three pairs differ by one in standard deviation.
    assert found.cost == pytest.approx(2 / 3, rel=0.2)
    assert found.held_out_cost == pytest.approx(found.cost, rel=0.2)
    assert found.held_out_cost > 2 * found.held_out_null_cost
    assert (found.groups, found.counts) == (["x", "y", "z"], [6, 6, 6])
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


@pytest.mark.parametrize(("size", "tolerance"), [(10, 1e-9), (150, 0.1)])
@pytest.mark.parametrize("dim", [2, None])
def test_the_cost_is_that_between_the_pooled_groups(size, tolerance, dim):
    rng = np.random.default_rng(1)
    clouds = [rng.normal(size=(size + 2 * i, 3)) for i in range(9)]
    for cloud in clouds[6:]:
        cloud[:, 0] = 2 * cloud[:, 0] + 1
    groups = np.arange(9) // 3
    found = prwb.compare(clouds, groups, dim=dim, permutations=1)
    basis = np.eye(3) if dim is None else found.basis
    pooled = [
        (
            np.vstack(clouds[at : at + 3]) @ basis,
            np.concatenate([np.full(len(x), 1 / 3 / len(x)) for x in clouds[at : at + 3]]),
        )
        for at in (0, 3, 6)
    ]
    pairs = itertools.combinations(pooled, 2)
    expected = np.mean([ot.emd2(a, b, ot.dist(x, y)) for (x, a), (y, b) in pairs])
    assert found.cost == pytest.approx(expected, rel=tolerance)


def test_a_second_direction_of_noise_is_withheld():
    clouds = samples(np.random.default_rng(0), 36, size=20, d=5, between=0.2)
    for moves, findings in (([3, 0], [True, False]), ([3, 3], [True, True])):
        shifts = np.pad(np.diag(moves), ((0, 1), (0, 3)))
        moved = [cloud + shifts[i % 3] for i, cloud in enumerate(clouds)]
        found = prwb.compare(moved, np.arange(36) % 3, permutations=99)
        assert found.findings == findings
        assert ("not a finding" in repr(found)) != findings[1]


def test_held_out_samples_undo_overfitting():
    found = prwb.compare(
        samples(np.random.default_rng(0), 16, 10, d=60), np.arange(16) % 2, permutations=9
    )
    assert found.held_out_cost < 0.5 * found.cost


def test_few_samples_cannot_give_a_small_p_value():
    clouds = samples(np.random.default_rng(0), 6)
    found = prwb.compare([x + 10 * (i < 3) for i, x in enumerate(clouds)], list("aaabbb"))
    assert found.least_p_value == 0.1 and found.p_value == pytest.approx(0.1, abs=0.05)
    assert "too few samples" in repr(found)


def test_threads_scale_and_names_do_not_matter():
    clouds, groups = samples(np.random.default_rng(0), 8, size=50), np.arange(8) % 2
    one = prwb.compare(clouds, groups, permutations=19, threads=1)
    two = prwb.compare(clouds, 1 - groups, permutations=19, threads=2)
    assert np.array_equal(one.null_costs, two.null_costs) and one.cost == two.cost
    moved = prwb.compare([1e-8 * (x + 1e6) for x in clouds], groups, permutations=19)
    assert moved.cost == pytest.approx(1e-16 * one.cost, rel=0.02)


@pytest.mark.parametrize("dim", ["auto", None])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (300, 2)])
def test_equal_clouds_do_not_differ(shape, dim):
    found = prwb.compare([np.ones(shape)] * 4, [0, 0, 1, 1], dim=dim, standardize=True)
    assert (found.p_value, found.cost, found.differing_columns) == (1, 0, [])


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ([0, 1], {}, "groups has 2 entries, but there are 4 clouds"),
        (list("aaaa"), {}, "needs two groups"),
        ([0, 1, None, 1], {}, "groups is missing in row 2"),
        ("arm", {}, "a value for each cloud"),
        ([0, 1, 0, 1], {"permutations": 0}, "permutations must be"),
        ([0, 1, 0, 1], {"dim": 4}, "dim must be"),
    ],
)
def test_refusals(groups, options, message):
    with pytest.raises(ValueError, match=message):
        prwb.compare(samples(np.random.default_rng(0), 4), groups, **options)


def test_the_command_agrees_with_python(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    table["sample"] = np.arange(300) // 20
    table["arm"] = np.array(["x", "y", "z"])[table["sample"] % 3]
    table.loc[table["arm"] == "z", "b"] += 2
    table.to_csv(path := tmp_path / "cells.csv", index=False)
    args = ["compare", path, "--group", "sample", "--label", "arm", "--dim", "2"]
    printed = json.loads(command(*args, "--only", "x,z", "--json", "--out", tmp_path / "out"))
    found = prwb.compare(table[table["arm"] != "y"], "arm", group="sample", dim=2)
    assert printed["differing_columns"] == found.differing_columns == ["b"]
    for name in ("p_value", "cost", "null_cost", "held_out_cost", "basis"):
        np.testing.assert_allclose(printed[name], getattr(found, name), rtol=1e-9)
    columns = pd.read_csv(tmp_path / "out" / "columns.csv", index_col=0)
    assert columns["mean z"]["b"] == pytest.approx(table["b"][table["arm"] == "z"].mean())
    assert "over 7 measures and no groups" in command(*args[:4])
    assert '"w" is not among x, y, z' in command(*args, "--only", "x,w")


def test_leukaemia_differs_from_normal(data):
    cells = prwb.read(data / "aml", label_file=data / "aml" / "labels.csv")
    found = prwb.compare(cells, standardize=True, permutations=99)
    assert found.p_value == 0.01
    # The second direction is a marker that varies between patients, whatever their group.
    assert found.findings == [True, False]


def test_failing_kidneys_differ_from_healthy_ones(data):
    table = pd.read_csv(data / "kidney" / "glomeruli.csv").query("status != '30-60'")
    found = prwb.compare(table, "status", group="sample", standardize=True, permutations=99)
    assert found.p_value == 0.01 and found.held_out_cost > 2 * found.held_out_null_cost
