"""The command, end to end."""

import gzip
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prwb

COMMAND = [sys.executable, "-m", "prwb"]
SHIFTS = {"low": -3.0, "=1+1": 0.0, "high": 3.0}


def run(*args, code=0, **options):
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, **options)
    assert done.returncode == code, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def result(*args, **options):
    return json.loads(run(*args, "--json", **options)[0])


@pytest.fixture
def frame():
    """One cloud at three places along the column `level`."""
    cloud = np.random.default_rng(0).normal(size=(40, 3)) + [100, 0, 0]
    cloud = pd.DataFrame(cloud, columns=["size", "level", "tilt"])
    return pd.concat(
        cloud.assign(level=cloud["level"] + shift, sample=name, note="fine")
        for name, shift in SHIFTS.items()
    )


@pytest.fixture
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "table.csv", index=False)
    return [tmp_path / "table.csv", "--group", "sample"]


def test_the_demo_finds_a_plane_that_pca_misses(tmp_path):
    found = result("demo", "--out", tmp_path)
    assert found["converged"] and found["angle"] < 15 < found["pca_angle"]
    again = result("barycenter", tmp_path / "clouds.csv", "--group", "cloud")
    assert again["cost"] == found["cost"]


def test_the_summary_names_the_direction_and_the_skipped_columns(table):
    out, err = run("barycenter", *table, "--dim", 1)
    assert "3 measures (120 points, 3 columns)" in out
    assert "direction 1 +1.00 level" in " ".join(out.split())
    assert "note" in out.splitlines()[-1] and "--standardize" not in out
    assert err == ""


def test_the_command_and_python_agree(table, frame):
    options = "--dim 2 --weights 3,2,1 --reg 0.5 --support 9 --standardize --seed 4 --upper-bound"
    found = result("barycenter", *table, *options.split())
    expected = prwb.barycenter(
        frame.drop(columns="note"),
        group="sample",
        dim=2,
        weights=[3, 2, 1],
        reg=0.5,
        support=9,
        standardize=True,
        seed=4,
    )
    for name in ["cost", "costs", "objective", "basis", "support", "mass", "iterations"]:
        assert_allclose(found[name], getattr(expected, name), rtol=1e-9)
    assert_allclose(found["upper_bound"], expected.upper_bound())
    assert (found["names"], found["columns"]) == (expected.names, expected.columns)
    assert expected.summary() in run("barycenter", *table, *options.split()[:-1])[0]


def test_result_files_are_in_the_data_units_and_can_be_read_back(table, frame, tmp_path):
    out = tmp_path / "new" / "out"
    found = result("barycenter", *table, "--standardize", "--dim", 2, "--reg", 0.2, "--out", out)
    assert json.loads((out / "summary.json").read_text()) == found
    atoms = pd.read_csv(out / "barycenter.csv")
    assert list(atoms) == ["size", "level", "tilt", "mass"]
    columns = found["columns"]
    assert_allclose(atoms["mass"] @ atoms[columns], frame[columns].mean(), atol=0.02)
    assert_allclose(pd.read_csv(out / "basis.csv", index_col=0).loc[columns], found["basis"])
    assert pd.read_csv(out / "costs.csv")["name"].tolist() == ["low", "'=1+1", "high"]
    assert len(pd.read_csv(out / "history.csv")) == found["iterations"]

    held = ["--support", out / "barycenter.csv", "--basis", out / "basis.csv", "--fix-basis"]
    held += ["--support-mass", "mass", "--columns", "tilt,level,size"]
    again = result("barycenter", *table, "--standardize", "--reg", 0.2, *held)
    assert_allclose(again["costs"], found["costs"], rtol=1e-2)
    assert_allclose(again["basis"], found["basis"][::-1], atol=1e-9)


def test_a_basis_per_measure(tmp_path):
    cloud = np.random.default_rng(0).normal(size=(10, 3))
    np.save(tmp_path / "three.npy", [cloud + 5 * shift for shift in np.eye(3)])
    arguments = ["barycenter", tmp_path / "three.npy", "--dim", 1, "--subspace", "per-measure"]
    found = result(*arguments, "--out", tmp_path)
    assert found["cost"] > found["relaxed_objective"]
    bases = pd.read_csv(tmp_path / "bases.csv")
    assert_allclose(bases["direction_1"], np.ravel(found["bases"]))
    assert np.abs(found["bases"]).argmax(axis=1).ravel().tolist() == [0, 1, 2]
    assert "direction 1 of 2" in run(*arguments)[0]


def test_an_input_is_never_replaced(frame, tmp_path):
    path = tmp_path / "costs.csv"
    frame.to_csv(path)
    before = path.read_bytes()
    _, err = run("barycenter", path, "--group", "sample", "--out", tmp_path, code=1)
    assert "is an input" in err
    assert path.read_bytes() == before and os.listdir(tmp_path) == ["costs.csv"]


def test_columns_that_dwarf_the_rest_get_a_hint(frame):
    text = frame.assign(size=frame["size"] * 1e4).to_csv().encode()
    out, _ = run("barycenter", "-", "--group", "sample", input=gzip.compress(text))
    assert "(size)" in out and "--standardize" in out


def test_the_iteration_limit_is_a_warning(table):
    out, err = run("barycenter", *table, "--max-iter", 1, "--json")
    assert not json.loads(out)["converged"]
    assert err.startswith("warning:") and "--max-iter" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--dim 0", "dim must be from 1"),
        ("--dim 4", "dim must be from 1"),
        ("--reg -1", "reg must be finite and not negative"),
        ("--weights 1,2", "weights has 2 entries"),
        ("--weights 1,-2,1", "must not be negative"),
        ("--columns size,note", 'line 2, column "note": "fine" is not a number'),
        ("--support absent.csv", "absent.csv"),
        ("--threads 0", "threads"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(table, tmp_path, arguments, message):
    out, err = run("barycenter", *table, *arguments.split(), "--out", tmp_path / "out", code=1)
    assert out == "" and err.startswith("error: ") and message in err
    assert not list(tmp_path.glob("out/*"))


def test_two_measures_give_a_distance_and_a_plan(frame, tmp_path):
    low, high = (frame[frame["sample"] == name].iloc[:, :3] for name in ["low", "high"])
    np.save(tmp_path / "low.npy", low)
    high.iloc[::-1].to_csv(tmp_path / "high.csv")
    files = [tmp_path / "low.npy", tmp_path / "high.csv"]
    found = result("distance", *files, "--dim", "full", "--out", tmp_path)
    assert found["kind"] == "exact" and found["basis"] is None
    assert_allclose([found["distance"], found["cost"]], [6, 36])
    plan = pd.read_csv(tmp_path / "plan.csv")
    assert (plan["from"] + plan["to"] == 41).all() and np.isclose(plan["mass"].sum(), 1)
    assert "direction 1    +1.00 level" in run("distance", *files, "--dim", 1)[0]
    assert "direction 1  +1.00 level" in repr(prwb.distance(low, high, dim=1))


def test_a_range_of_dimensions_gives_a_cost_for_each(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 30, 4))
    np.savez(tmp_path / "two.npz", x=x, y=y)
    found = result("distance", tmp_path / "two.npz", "--dim", "1-2,4", "--out", tmp_path)
    assert found["dims"] == [1, 2, 4] and found["costs"] == sorted(found["costs"])
    assert_allclose(found["costs"][-1], prwb.distance(x, y, dim=None).cost)
    assert_allclose(pd.read_csv(tmp_path / "dims.csv")["cost"], found["costs"])
    assert "cost at dim 3" in run("distance", tmp_path / "two.npz", "--dim", "1-4")[0]


def test_more_measures_give_a_labelled_matrix(table, tmp_path):
    found = result("distance", *table, "--out", tmp_path / "out")
    shifts = np.array(list(SHIFTS.values()))
    assert_allclose(found["distances"], abs(shifts - shifts[:, None]), atol=1e-6)
    matrix = pd.read_csv(tmp_path / "out/distances.csv", index_col=0)
    assert list(matrix.index) == list(matrix.columns) == ["low", "'=1+1", "high"]
    assert_allclose(matrix, found["distances"])
    assert run("distance", *table)[0].splitlines()[2].split() == ["low", "0", "3", "6"]
    assert "exactly two" in run("distance", *table, "--dim", "1-2", code=1)[1]
    assert "--group" in run("distance", table[0], code=1)[1]


def test_inspect_shows_what_is_read(table, frame):
    found = result("inspect", *table, "--label", "note")
    assert (found["names"], found["sizes"]) == (list(SHIFTS), [40] * 3)
    assert found["labels"] == ["fine"] * 3
    assert_allclose(found["std"], frame[found["columns"]].std(ddof=0))


def test_a_closed_pipe_is_no_error(table):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "inspect", *table], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_help_has_examples_and_completions_have_the_options():
    overview = run("--help")[0]
    commands = overview.split("Commands:\n")[1].split("\n\n")[0].splitlines()
    commands = {line.split()[0] for line in commands if line[2] != " "} - {"help"}
    assert {"demo", "barycenter"} <= commands
    for command in commands:
        assert f"prwb {command}" in run(command, "--help")[0].split("Examples:")[1]
    assert "--drop-missing" in run("completions", "bash")[0]
    assert "give a finite number" in run("barycenter", "a", "--reg", "nan", code=2)[1]


def test_real_data_converge_with_no_tuning(data):
    assert result("barycenter", *sorted(data.glob("digits/*.npy")), "--dim", 2)["converged"]
    kidney = result(
        "barycenter", data / "kidney/glomeruli.csv", "--group", "sample", "--standardize"
    )
    assert kidney["converged"] and kidney["skipped_columns"] == ["status"]
