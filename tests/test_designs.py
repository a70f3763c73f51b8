"""What a comparison finds, where it finds it, and the designs that it can test."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cohorts
import prwb
from test_compare import command

QUICK = {"permutations": 99, "dim": 1}


def donors(seed, count=16, size=300, d=4):
    """Samples of three populations, whose shares and levels vary between donors."""
    rng, centers = np.random.default_rng(seed), 5 * np.eye(d)[:3]
    kinds = [rng.choice(3, size, p=rng.dirichlet([60, 30, 10])) for _ in range(count)]
    clouds = [
        centers[kind] + rng.normal(size=(size, d)) + 0.2 * rng.normal(size=d) for kind in kinds
    ]
    return clouds, kinds, np.arange(count) % 2


def alarms(make, runs=100):
    found = (make(np.random.default_rng(seed)) for seed in range(runs))
    return sum(
        prwb.compare(x, **design, dim=1, permutations=19).p_value <= 0.05 for x, design in found
    )


@pytest.mark.parametrize("sizes", [(30, 300), (100, 200)])
def test_uneven_sizes_raise_no_false_alarms(sizes):
    def make(rng):
        return [rng.normal(size=(n, 5)) for n in np.repeat(sizes, [4, 12])], {
            "groups": np.arange(16) < 4
        }

    # One is expected, and over 4 have a chance of 0.3%.
    assert alarms(make, 20) <= 4


@pytest.mark.parametrize("known_as", ["blocks", "covariates", None])
def test_a_batch_that_follows_the_groups_misleads_only_if_it_is_not_named(known_as):
    def make(rng):
        groups = np.arange(30) // 15
        batch = groups ^ (np.arange(30) % 5 == 0)
        design = {"groups": groups} | ({known_as: batch} if known_as else {})
        return [rng.normal(size=(6, 2)) + 3 * b for b in batch], design

    assert alarms(make, 60) <= 8 if known_as else alarms(make, 20) >= 15


def test_pairs_show_what_donors_hide():
    rng = np.random.default_rng(0)
    levels, groups = np.repeat(3 * rng.normal(size=(6, 3)), 2, axis=0), np.arange(12) % 2
    clouds = [
        rng.normal(size=(200, 3)) + level + [0, 0.5 * g, 0] for level, g in zip(levels, groups)
    ]
    paired = prwb.compare(clouds, groups, blocks=np.arange(12) // 2)
    assert paired.p_value == paired.least_p_value == 1 / 32 and paired.permutations == 63
    assert paired.differing_columns == ["x2"]
    assert prwb.compare(clouds, groups, **QUICK).p_value > 0.05


def test_an_outcome_is_tested_and_a_covariate_explains_it():
    rng = np.random.default_rng(0)
    age = rng.normal(size=24)
    dose, clouds = (
        age + 0.5 * rng.normal(size=24),
        [rng.normal(size=(50, 3)) + [0, 0, a] for a in age],
    )
    found = prwb.compare(clouds, outcome=dose, **QUICK)
    assert (found.p_value, found.differing_columns, found.groups) == (0.01, ["x3"], ["low", "high"])
    assert np.diff(found.point_scores([[0, 0, -2], [0, 0, 2]])) > 0
    covariates = pd.DataFrame({"age": age, "sex": list("fm") * 12})
    assert prwb.compare(clouds, outcome=dose, covariates=covariates, **QUICK).p_value > 0.05


def test_two_clouds_need_no_labels_and_far_points_hide_nothing():
    for seed in range(20):
        x, y = np.random.default_rng(seed).normal(size=(2, 500, 20))
        y[:, 0] += 1
        x[:5] *= 10
        y[:5] *= 10
        found = prwb.compare([x, y], permutations=19, dim=1)
        assert found.p_value <= 0.05 and found.permuted == "points"


def test_a_rare_population_is_named_counted_and_marked():
    clouds, _, groups = donors(0)
    changed = np.outer(groups, np.arange(300) < 9).astype(bool)
    for cloud, rows in zip(clouds, changed):
        cloud[rows] = 0.3 * np.random.default_rng(1).normal(size=(rows.sum(), 4)) + [0, 0, 0, 6]
    found = pickle.loads(pickle.dumps(prwb.compare(clouds, groups, **QUICK)))
    first = found.populations[0]
    assert first.name.startswith("x4 high") and "share" in first.changed and first.p_value == 0.01
    inside = [np.mean(found.point_populations(cloud) == 0) for cloud in clouds]
    np.testing.assert_allclose(first.sample_shares, inside, atol=1e-9)
    assert np.diff(first.shares) == pytest.approx(0.03, abs=0.015)
    scores = found.point_scores(np.vstack(clouds))
    assert roc_auc_score(changed.ravel(), scores) > 0.98
    np.testing.assert_allclose(found.point_scores(np.vstack(clouds), group=0), -scores, atol=1e-9)


def test_a_change_of_state_is_placed_in_its_population():
    clouds, kinds, groups = donors(1, size=600)
    for cloud, kind, group in zip(clouds, kinds, groups):
        cloud[kind == 2, 3] += 1.5 * group
    found = prwb.compare(clouds, groups, **QUICK).populations
    assert all("x3 high" in each.name for each in found)
    [state] = next(each.states for each in found if each.changed == "state")
    assert state["column"] == "x4" and np.diff(state["means"]) > 0.5


def test_a_population_that_one_sample_supplies_is_no_finding():
    clouds = donors(2, count=30, size=100)[0]
    clouds[0][:40, 3] += 8
    found = prwb.compare(clouds, np.arange(30) == 0)
    assert found.p_value <= 0.05 and found.populations == []


@pytest.mark.parametrize("seed", range(8))
def test_no_part_is_surer_than_the_whole(seed):
    clouds, _, groups = donors(seed, count=10, size=30)
    found = prwb.compare(
        [x + 0.6 * g * np.eye(4)[3] for x, g in zip(clouds, groups)], groups, **QUICK
    )
    assert (
        min([*found.column_p_values, *(each.p_value for each in found.populations)])
        >= found.p_value
    )
    assert ("Chance explains" in repr(found)) == (found.p_value > 0.05)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"groups": list("aabb"), "blocks": list("xxyy")}, "cannot be told from the blocks"),
        ({"groups": list("aabb"), "covariates": {"day": [1, 1, 5, 5]}}, 'from covariate "day"'),
        ({"groups": list("abab"), "covariates": [[1, 2], [4, 1], [2, 2], [9, 7]]}, "too few"),
        ({"groups": list("abab"), "blocks": [1, 2]}, "blocks has 2 entries"),
        ({"groups": list("abcd"), "blocks": list("xxyy")}, "each group has one"),
        ({"groups": list("abab"), "outcome": [1, 2, 3, 4]}, "not both"),
        ({"outcome": [2, 2, 2, 2]}, "must vary"),
        ({"outcome": [1, np.nan, 2, 3]}, "outcome is missing"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(design, message):
    with pytest.raises(ValueError, match=message):
        prwb.compare(donors(0, count=4, size=10)[0], **design)


@pytest.mark.parametrize("in_label_file", [True, False])
def test_the_command_takes_the_design_from_columns(tmp_path, in_label_file):
    clouds, _, groups = donors(3, count=12, size=60)
    names = [f"s{i}" for i in range(12)]
    design = pd.DataFrame(
        {"sample": names, "arm": groups, "pair": np.arange(12) // 2, "age": np.arange(12) ** 2 % 7}
    )
    table = (
        pd.DataFrame(np.vstack(clouds), columns=list("abcd"))
        .assign(sample=np.repeat(names, 60))
        .merge(design)
    )
    table["d"] += 4 * table["arm"] * (table["b"] > 2.5)
    (table[[*"abcd", "sample"]] if in_label_file else table).to_csv(
        tmp_path / "cells.csv", index=False
    )
    design.to_csv(tmp_path / "design.csv", index=False)
    args = [
        "compare",
        tmp_path / "cells.csv",
        "--group",
        "sample",
        "--block",
        "pair",
        "--covariate",
        "age",
    ]
    args += ["--label-file", tmp_path / "design.csv"] * in_label_file
    printed = json.loads(
        command(*args, "--label", "arm", "--json", "--point-scores", "--out", tmp_path / "out")
    )
    found = prwb.compare(table, "arm", group="sample", blocks="pair", covariates=["age"])
    assert printed["columns"] == found.columns == list("abcd")
    assert printed["p_value"] == found.p_value <= 0.05
    read = {
        name: pd.read_csv(tmp_path / "out" / f"{name}.csv")
        for name in ("points", "samples", "populations")
    }
    np.testing.assert_allclose(read["points"]["score 1"], found.point_scores(table), atol=1e-9)
    np.testing.assert_allclose(read["samples"]["share 1"], found.populations[0].sample_shares)
    assert list(read["populations"]["name"]) == [each.name for each in found.populations]
    assert json.loads(command(*args, "--outcome", "arm", "--json"))["p_value"] == found.p_value


def test_stimulated_b_cells_show_ps6(data):
    folder = data / "cohorts" / "bcr_xl"
    cells = pd.read_parquet(folder / "cells.parquet")
    donor = pd.read_csv(folder / "samples.csv", index_col="sample")["donor"]
    found = prwb.compare(cells, "label", group="sample", blocks=donor)
    assert found.p_value == 1 / 128 and found.groups == ["BCR-XL", "Reference"]
    b_cells = next(each for each in found.populations if "CD20 high" in each.name)
    assert (
        np.diff(next(state["means"] for state in b_cells.states if state["column"] == "pS6")) < -1
    )


def test_five_pairs_reach_the_least_p_value(data):
    clouds, samples = cohorts.load(data / "cohorts" / "sc_panobinostat")
    assert prwb.compare(clouds, samples["label"], blocks=samples["patient"]).p_value == 0.0625


@pytest.mark.parametrize("effect", cohorts.EFFECTS)
def test_effects_planted_in_real_donors_are_found(data, effect):
    clouds, labels, _ = cohorts.plant(cohorts.load(data / "cohorts" / "crohn")[0], effect, 0)
    assert prwb.compare(clouds, labels, **QUICK).p_value <= 0.05
