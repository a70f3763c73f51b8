"""What the command says about its input, and what it does to the folder of --out."""

import json
import os
import subprocess
import sys

import numpy as np


def run(*arguments):
    command = [sys.executable, "-m", "prwb", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def table(path, header):
    values = np.random.default_rng(0).normal(size=24)
    path.write_text(
        header + "".join(f"\n{'ab'[i % 2]},{i},{x}" for i, x in enumerate(values)), "utf-8"
    )
    return path


def test_a_summary_names_a_column_that_numbers_the_rows(tmp_path):
    path = table(tmp_path / "a.csv", "s,cell $(n),x")
    note = """Column "cell $(n)" only numbers the rows; --exclude 'cell $(n)' leaves it out."""
    assert note in run("distance", path, "--group", "s").stdout
    assert "1 column" in run("inspect", path, "--exclude", "cell $(n)").stdout


def test_the_direction_of_text_cannot_be_reversed(tmp_path):
    path = table(tmp_path / "a\u202eb.csv", "s,n,x\u2067y")
    printed = run("inspect", path, "--out", tmp_path / "o\u202dut").stdout
    as_json, error = (
        run("inspect", path, "--json").stdout,
        run("inspect", path, "--mass", "w").stderr,
    )
    assert all("a\\u202eb" in text and "x\\u2067y" in text for text in (printed, as_json, error))
    assert not set(printed + as_json + error) & set("\u202d\u202e\u2067")
    assert json.loads(as_json)["columns"] == ["n", "x\u2067y"]


def test_the_folder_describes_one_run(tmp_path):
    path, out = table(tmp_path / "a.csv", "s,n,x"), tmp_path / "out"
    assert run("distance", path, "--group", "s", "--dim", "1", "--out", out).returncode == 0
    assert {"report.html", "distances.csv", "basis.csv", "plan.csv"} < set(os.listdir(out))
    (out / "basis.csv").write_text("edited")
    (out / "notes.txt").write_text("mine")
    before = set(os.listdir(out))
    assert run("inspect", path, "--group", "absent", "--out", out).returncode == 1
    assert set(os.listdir(out)) == before
    assert run("inspect", out / "plan.csv", "--out", out).returncode == 0
    kept = {"basis.csv", "notes.txt", "plan.csv"}
    assert set(os.listdir(out)) == kept | {"means.csv", "summary.json"}
