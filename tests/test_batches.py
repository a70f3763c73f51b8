"""`prwb apply --source`: batch correction, from files to files."""

import json
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import prwb
from test_cluster_command import refusal, result

SHIFTS = {"p1": [1.0, 0, 0, 0], "p2": [-1.0, 0, 0, 2]}
COLUMNS = list("abcd")


def cells(seed, plate, count=600):
    points = np.random.default_rng(seed).normal(size=(count, 4)) + SHIFTS[plate]
    return pd.DataFrame(points, columns=COLUMNS)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    controls = [cells(seed, plate).assign(plate=plate) for seed, plate in enumerate(SHIFTS)]
    pd.concat(controls).to_csv(folder / "controls.csv", index=False)
    result("barycenter", folder / "controls.csv", "--group", "plate", "--out", folder / "out")
    return folder / "out" / "model.prwb"


def test_the_command_writes_each_columns_distribution(model):
    table = pd.read_csv(model.with_name("distribution.csv"), index_col=0)
    assert list(table.index) == COLUMNS
    assert_allclose(table["mean"], [0, 0, 0, 1], atol=0.1)
    assert_allclose(table["sd"], 1, atol=0.1)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_keeps_its_format_its_order_and_its_other_columns(model, tmp_path, kind):
    parts = [cells(7, plate).assign(sample=f"of {plate}", plate=plate) for plate in SHIFTS]
    table = pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)
    getattr(table, f"to_{kind}")(path := tmp_path / f"new.{kind}", index=False)
    out = tmp_path / "out"
    result("apply", model, path, "--group", "sample", "--source", "plate", "--out", out)

    fixed = getattr(pd, f"read_{kind}")(out / "corrected" / path.name)
    pd.testing.assert_frame_equal(fixed.drop(columns=COLUMNS), table.drop(columns=COLUMNS))
    for plate, rows in fixed.groupby("plate"):
        assert_allclose(rows[COLUMNS].mean(), [0, 0, 0, 1], atol=0.2)
        moved = prwb.load(model).transport(table.loc[rows.index, COLUMNS], plate)
        assert_allclose(rows[COLUMNS], moved, atol=1e-9)
    moves = pd.read_csv(out / "moves.csv", index_col=0)
    assert_allclose(moves, [[1, 0, 0, 1]] * 2, atol=0.2)


def test_fcs_files_stay_fcs_files(model, tmp_path):
    (tmp_path / "samples").mkdir()
    for plate in SHIFTS:
        with open(tmp_path / "samples" / f"on-{plate}.fcs", "wb") as file:
            flowio.create_fcs(file, cells(7, plate).to_numpy().ravel().tolist(), COLUMNS)
    sheet, out = tmp_path / "plates.csv", tmp_path / "out"
    sheet.write_text("sample,plate\non-p1,p1\non-p2,p2\n")
    arguments = ["apply", model, tmp_path / "samples", "--label-file", sheet, "--source", "plate"]
    result(*arguments, "--out", out)
    for plate in SHIFTS:
        events = flowio.FlowData(str(out / "corrected" / f"on-{plate}.fcs")).events
        moved = prwb.load(model).transport(cells(7, plate), plate)
        assert_allclose(np.reshape(events, (-1, 4)), moved, atol=1e-4)

    sheet.write_text("sample,plate\non-p1,p1\non-p2,p9\n")
    assert '"p9" is not among' in refusal(*arguments, "--out", tmp_path / "none")
    assert not list((tmp_path / "none").glob("**/*.fcs"))


def test_a_barycenter_saved_in_version_2_opens():
    # It is the barycenter of 200 standard normal points, and of the same points moved by 4 in z.
    path = Path(__file__).parent / "models" / "barycenter-2.prwb"
    assert json.loads(path.read_text())["version"] == 2
    loaded = prwb.load(path)
    assert_allclose(loaded.mean, [0, 0, 2], atol=0.2)
    assert_allclose(loaded.transport([[0.5, 0, 4]], "moved"), [[0.5, 0, 2]], atol=0.2)
