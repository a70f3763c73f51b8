"""Frames, AnnData and arrays as clouds."""

import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import prwb
from prwb._clouds import as_cloud, as_clouds

TABLE = {"s": ["b", "a", "b"], "x": [1.0, 2.0, 3.0], "w": [1, 2, 3], "y": [4, 5, 6]}
frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


def points(clouds):
    return [x.tolist() for x, _ in clouds.raw]


def cells(matrix):
    obs = pd.DataFrame({"s": pd.Categorical(TABLE["s"]), "w": TABLE["w"]}, index=list("pqr"))
    return anndata.AnnData(matrix, obs=obs, var=pd.DataFrame(index=["x", "y"]))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).convert_dtypes(),
        pl.DataFrame(TABLE),
        pl.LazyFrame(TABLE),
        cells(np.c_[TABLE["x"], TABLE["y"]]),
        cells(sparse.csc_matrix(np.c_[TABLE["x"], TABLE["y"]])),
    ],
)
def test_a_table_is_split_by_a_column(table):
    clouds = as_clouds(table, "w", group="s")
    assert (clouds.names, clouds.columns) == (["b", "a"], ["x", "y"])
    assert points(clouds) == [[[1, 4], [3, 6]], [[2, 5]]]
    assert [mass.tolist() for _, mass in clouds.raw] == [[1, 3], [2]]
    assert points(as_clouds(table, group="s", columns=["y", "x"]))[1] == [[5, 2]]


def test_split_takes_arrays_labels_and_layers():
    data = prwb.split(np.arange(6.0).reshape(3, 2), [7, 5, 7], label=["p", "q", "p"])
    assert (data.names, data.labels, data.columns) == (["7", "5"], ["p", "q"], None)
    assert data[1:].labels == ["q"] and data["5"].points.tolist() == [[2, 3]]
    table = cells(np.zeros((3, 2)))
    table.obsm["X_pca"] = np.array([[1], [2], [3]], np.float32)
    assert prwb.split(table, "s", layer="X_pca")["b"].points.tolist() == [[1], [3]]
    with pytest.raises(ValueError, match="rows of group 'b' differ in label"):
        prwb.split(table, "s", label="w")


def test_names_come_from_mappings_and_groupby():
    assert as_clouds({"left": [[1]], 2: [[2]]}).names == ["left", "2"]
    clouds = as_clouds(pd.DataFrame(TABLE).drop(columns="s").groupby("w"))
    assert (clouds.names, clouds.columns) == (["1", "2", "3"], ["x", "y"])


@frames
def test_columns_are_matched_by_name(frame):
    first = frame({"x": [1], "y": [2]})
    clouds = as_clouds([first, frame({"y": [4], "x": [3]}), np.array([[5, 6]])])
    assert points(clouds) == [[[1, 2]], [[3, 4]], [[5, 6]]] and clouds.columns == ["x", "y"]
    assert as_cloud(first, None, "x", columns=["y", "x"])[0].tolist() == [[2, 1]]
    with pytest.raises(ValueError, match="cloud 1 has no column 'y'"):
        as_clouds([first, frame({"x": [1], "z": [2]})])
    with pytest.raises(ValueError, match="cloud 1 has a column 'z'"):
        as_clouds([first, frame({"x": [1], "y": [2], "z": [2]})])


@frames
def test_text_is_skipped_aloud_but_a_stray_word_is_refused(frame):
    with pytest.warns(UserWarning, match="Skipped.*: s"):
        assert as_clouds([frame(TABLE)]).columns == ["x", "w", "y"]
    with pytest.warns(UserWarning, match="Skipped.*: code"):
        assert as_clouds([frame({"x": [1, 2], "code": ["01", "02"]})]).columns == ["x"]
    with pytest.raises(ValueError, match=r"row 1 .*column 'y': 'oops' is not a number"):
        as_clouds([frame({"x": [1, 2, 3], "y": ["1", "oops", "3"]})])


@frames
def test_bad_tables_are_refused_by_place(frame):
    with pytest.raises(ValueError, match=r"row 2 .*column 'x' is missing"):
        as_clouds(frame({**TABLE, "x": [1.0, 2.0, None]}), group="s")
    with pytest.raises(ValueError, match="group is missing in row 1"):
        as_clouds(frame({**TABLE, "s": ["a", None, "b"]}), group="s")
    with pytest.raises(ValueError, match="no column 't'"):
        as_clouds(frame(TABLE), group="t")
    with pytest.raises(ValueError, match="needs group="):
        as_clouds(frame(TABLE))


def test_hidden_and_huge_values_are_refused():
    with pytest.raises(ValueError, match="masked"):
        as_clouds([np.ma.masked_equal([[1.0, 2.0]], 2.0)])
    with pytest.raises(ValueError, match="8000 GB as a dense array"):
        as_clouds([sparse.coo_matrix((10**6, 10**6))])


def test_arrays_are_borrowed():
    x = np.ones((4, 2), np.float32, order="F")
    assert as_clouds([x]).raw[0][0] is x
    table = np.arange(8.0).reshape(4, 2)
    second = as_clouds(table, group=[0, 0, 1, 1]).raw[1][0]
    assert np.shares_memory(second, table)
    assert_array_equal(second, table[2:])


def test_no_frame_library_is_imported():
    code = "import prwb, sys; sys.exit(bool({'pandas', 'polars', 'anndata'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def study():
    """A shuffled frame, in which x is ten times the number of a row's group."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.repeat([1, 2, 3], 4), "a": rng.normal(size=12)})
    frame["x"] = 10.0 * frame.g
    frame["w"] = 1 + rng.random(12)
    return frame, frame.sample(frac=1, random_state=0)


def test_a_series_is_aligned_by_its_index():
    frame, shuffled = study()
    data = prwb.split(shuffled, frame.g, mass=frame.w, label=frame.g.astype(str))
    assert data.columns == ["a", "x"] and data.labels == data.names
    for measure in data:
        rows = shuffled[shuffled.g == int(measure.name)]
        assert_array_equal(measure.points, rows[["a", "x"]])
        assert_array_equal(measure.mass, rows.w)
    assert_array_equal(as_cloud(shuffled, frame.w, "x")[1], shuffled.w)
    grouped = as_clouds(shuffled.groupby("g"), frame.w)
    assert grouped.columns == ["a", "x"]
    assert_array_equal(grouped.raw[0][1], shuffled.w[shuffled.g == 1])
    assert prwb.split(shuffled[:5], frame.g).names == [str(g) for g in shuffled.g[:5].unique()]

    table = cells(np.eye(3, 2))
    assert prwb.split(table, table.obs.s[::-1].rename("t"))["a"].points.tolist() == [[0, 1]]


def test_a_series_that_cannot_be_aligned_is_refused():
    frame, shuffled = study()
    with pytest.raises(ValueError, match="group has no entry for the row labelled 0; .* to_numpy"):
        prwb.split(shuffled, frame.g[1:])
    with pytest.raises(ValueError, match="mass has another index than the rows, with repeated"):
        prwb.split(shuffled, "g", mass=frame.w.set_axis([0] * 12))


def test_a_column_is_a_coordinate_unless_it_is_only_the_key_or_the_mass():
    frame = study()[1].drop(columns="x")
    for clouds, columns in [
        (as_clouds(frame.groupby(frame.a > 0)), "gaw"),
        (as_clouds(frame, group=frame.a > 0), "gaw"),
        (as_clouds(frame, frame.a.abs(), group="g"), "aw"),
        (as_clouds(frame.groupby("g"), frame.a.abs()), "aw"),
        (as_clouds(frame, frame.w / frame.w.sum(), group=frame.g.astype(str)), "a"),
        (as_clouds(frame.groupby(pd.Grouper(key="g"))), "aw"),
        (as_clouds(frame, group=pd.Grouper(key="g")), "aw"),
        (as_clouds(pl.from_pandas(frame).group_by(pl.col("a") > 0)), "gaw"),
    ]:
        assert clouds.columns == list(columns)


def test_unused_categories_and_polars_groups():
    frame = study()[0][["g", "x"]]
    coded = frame.assign(g=pd.Categorical(frame.g, [0, 1, 2, 3]))
    for clouds in [
        as_clouds(coded.groupby("g", observed=False)),
        as_clouds(coded, group="g"),
        as_clouds(pl.from_pandas(frame).group_by("g")),
        as_clouds(pl.from_pandas(frame).group_by(pl.col("g"), maintain_order=True)),
    ]:
        assert (clouds.names, clouds.columns) == (["1", "2", "3"], ["x"])
        assert points(clouds) == [[[x]] * 4 for x in (10, 20, 30)]


def test_two_columns_make_the_groups():
    table = {"p": [2, 1, 2, 2], "q": ["u", "u", "v", "u"], "x": [1, 2, 3, 4]}
    expected = {"2/u": [[1], [4]], "1/u": [[2]], "2/v": [[3]]}
    for clouds in [
        as_clouds(pd.DataFrame(table), group=["p", "q"]),
        as_clouds(pl.DataFrame(table), group=["p", "q"]),
        as_clouds(pd.DataFrame(table).groupby(["p", "q"])),
        as_clouds(pl.DataFrame(table).group_by("p", "q")),
        as_clouds(pl.DataFrame(table).group_by(["p", "q"])),
    ]:
        assert dict(zip(clouds.names, points(clouds))) == expected


def test_split_chooses_numbered_columns():
    array, groups = np.arange(12.0).reshape(3, 4), ["p", "p", "p"]
    frame = pd.DataFrame(array).assign(g=groups)
    for table, group in [(frame, "g"), (array, groups), (sparse.coo_matrix(array), groups)]:
        assert_array_equal(prwb.split(table, group, columns=[0, 1])[0].points, array[:, :2])
        assert_array_equal(prwb.split(table, group, columns=[3, 0])[0].points, array[:, [3, 0]])
        assert_array_equal(prwb.split(table, group, exclude=1)[0].points, array[:, [0, 2, 3]])
        for option in ("columns", "exclude"):
            with pytest.raises(ValueError, match="has no column '4'"):
                prwb.split(table, group, **{option: [4]})


COUNTERS = {
    "throughout": np.arange(1, 41),
    "in each group": np.arange(40) // 2,
    "shuffled and thinned": np.random.default_rng(0).permutation(50)[:40],
}


@pytest.mark.filterwarnings("ignore:Skipped the columns")
@pytest.mark.parametrize("counter", COUNTERS)
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_files_and_frames_follow_the_same_rules(tmp_path, counter, suffix):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ID": rng.integers(99, size=40), "s": ["b", "a"] * 20})
    frame["kind"] = frame.s.map({"a": "ill", "b": "well"})
    frame["x"], frame["w"] = rng.normal(size=40).round(4), rng.integers(1, 9, 40)
    frame["cell"], frame["count"] = COUNTERS[counter], rng.poisson(20, 40)
    frame["sparse"] = rng.permutation(4000)[:40]
    frame["flag"], frame["note"], frame["day"] = frame.x > 0, "fine", pd.Timestamp("2024-01-31")
    path = tmp_path / f"a.{suffix}"
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[suffix](path)

    roles = {"group": "s", "mass": "w", "label": "kind"}
    file = prwb.read(path, **roles)
    assert file.columns == ["x", "cell", "count", "sparse"]
    for data in [file, prwb.split(frame, **roles), prwb.split(pl.from_pandas(frame), **roles)]:
        assert (data.names, data.labels, data.columns) == (
            ["b", "a"],
            ["well", "ill"],
            file.columns,
        )
        for found, expected in zip(data, file):
            assert_array_equal(found.points, expected.points)
            np.testing.assert_allclose(found.mass / found.mass.sum(), expected.mass)
        [note] = [note for note in data.notes if "only numbers the rows" in note]
        assert note.startswith('Column "cell"') and 'exclude="cell"' in note
    for data in [
        prwb.read(path, exclude="cell", **roles),
        prwb.split(frame, exclude="cell", **roles),
    ]:
        assert "cell" not in data.columns and "only numbers" not in repr(data)


def test_a_result_names_a_column_that_numbers_the_rows():
    x, y = (pd.DataFrame({"row": range(12), "a": np.linspace(0, end, 12)}) for end in (1, 2))
    with pytest.warns(UserWarning, match='"row" only numbers the rows'):
        results = prwb.distance(x, y), prwb.barycenter([x, y])
    assert all('exclude="row"' in result.summary() for result in results)
