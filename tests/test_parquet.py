"""The Parquet reader, against the libraries that write those files and the frames in memory."""

import datetime
import re
from decimal import Decimal

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import prwb

pytestmark = pytest.mark.filterwarnings("ignore:Skipped the columns")


def refused(message):
    return pytest.raises(ValueError, match=re.escape(message))


def contents(data):
    return data.columns, {measure.name: measure.points.tolist() for measure in data}


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "lz4", "brotli", None])
def test_parquet_from_pandas(tmp_path, compression):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=20_000)}, index=rng.permutation(20_000))
    frame["n"] = rng.integers(2**31, 2**32, len(frame), dtype=np.uint32)
    frame["s"] = pd.Categorical(rng.choice(["a", "b"], len(frame)))
    frame["when"] = pd.Timestamp("2020-01-01")
    frame.iloc[9_000, 0] = np.nan
    frame.to_parquet(tmp_path / "a.parquet", compression=compression, row_group_size=15_000)
    with refused('row 9001, column "x": the value is missing'):
        prwb.read(tmp_path / "a.parquet")
    data = prwb.read(tmp_path / "a.parquet", group="s", drop_missing=True)
    assert data.columns == ["x", "n"]
    for name, rows in frame.dropna().groupby("s", observed=True):
        assert_array_equal(data[name].points, rows[["x", "n"]])


def test_parquet_from_polars(tmp_path):
    path = tmp_path / "a.parquet"
    columns = {"s": [2**60, 2**60 + 1], "x": pl.Series([1.5, 2.5], dtype=pl.Float32)}
    columns["price"] = pl.Series([Decimal("-1.25"), Decimal("3.50")], dtype=pl.Decimal(30, 2))
    columns["cost"] = pl.Series([Decimal("-0.5"), Decimal("7.0")], dtype=pl.Decimal(5, 1))
    pl.DataFrame({**columns, "list": [[1], [2, 3]]}).write_parquet(path)
    data = prwb.read(path, group="s")
    assert data.names == [str(2**60), str(2**60 + 1)]
    assert [m.points.tolist() for m in data] == [[[1.5, -1.25, -0.5]], [[2.5, 3.5, 7]]]
    assert prwb.read(path, columns="x")[0].points.dtype == np.float32
    path.write_bytes(path.read_bytes()[:-20])
    with refused("a.parquet: the Parquet file is truncated or damaged"):
        prwb.read(path)


@pytest.mark.parametrize("index", [["cell"], ["cell", "s"]])
def test_an_index_durations_and_categories_are_no_coordinates(tmp_path, index):
    frame = pd.DataFrame({"cell": [7, 3, 9], "s": [1, 2, 1], "x": [0.5, 1.5, 2.5], "n": [4, 5, 6]})
    frame["wait"] = pd.to_timedelta([1, 2, 3], "s")
    frame["batch"] = pd.Categorical([10, 20, 10])
    frame["month"] = pd.period_range("2020-01", periods=3, freq="M")
    frame["band"] = pd.interval_range(0, 3)
    frame = frame.set_index(index)
    frame.to_parquet(tmp_path / "a.parquet")
    expected = ["x", "n"], {"1": [[0.5, 4], [2.5, 6]], "2": [[1.5, 5]]}
    assert contents(prwb.read(tmp_path / "a.parquet", group="s")) == expected
    assert contents(prwb.split(frame, "s")) == expected
    assert prwb.read(tmp_path / "a.parquet", group="batch").names == ["10", "20"]
    assert prwb.read(tmp_path / "a.parquet", columns="cell")[0].points.tolist() == [[7], [3], [9]]


def test_a_duration_from_polars_is_no_coordinate(tmp_path):
    frame = pl.DataFrame({"x": [0.5], "wait": [datetime.timedelta(seconds=5)]})
    frame.write_parquet(tmp_path / "a.parquet")
    assert prwb.read(tmp_path / "a.parquet").columns == ["x"]


@pytest.mark.parametrize(
    "kind", [pa.decimal256(76, 38), pa.decimal128(38, 30), pa.decimal128(9, 2)]
)
def test_decimals_of_any_width(tmp_path, kind):
    values = ["1.5", "2", "100", "-0.07", "0", "-123456.78"]
    pq.write_table(pa.table({"x": pa.array(map(Decimal, values), kind)}), tmp_path / "a.parquet")
    assert prwb.read(tmp_path / "a.parquet")[0].points.ravel().tolist() == list(map(float, values))


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3)])
def test_a_list_gives_a_coordinate_for_each_entry(tmp_path, kind):
    points, path = np.random.default_rng(0).normal(size=(9000, 3)).astype("f4"), tmp_path / "a.pq"
    table = pa.table({"s": ["a"] * 9000, "v": pa.array(list(points), kind), "t": [["w"]] * 9000})
    pq.write_table(table, path, row_group_size=8500)
    expected = ["v_1", "v_2", "v_3"], {"a": points.tolist()}
    assert contents(prwb.read(path, group="s")) == expected
    assert contents(prwb.read(path, group="s", columns="v")) == expected
    assert_array_equal(prwb.read(path, columns=["v_3", "v_1"])[0].points, points[:, [2, 0]])
    for frame in [table.to_pandas(), pl.from_arrow(table)]:
        assert contents(prwb.split(frame, "s")) == expected
        assert contents(prwb.split(frame, "s", columns="v")) == expected
        assert_array_equal(
            prwb.split(frame, "s", columns=["v_3", "v_1"])[0].points, points[:, [2, 0]]
        )


def test_a_list_that_is_null_or_of_another_length(tmp_path):
    path, rows = tmp_path / "a.parquet", [None, [1.0, None], *[[1.0, 2.0]] * 300]
    pq.write_table(pa.table({"v": rows}), path)
    assert prwb.read(path, drop_missing=True)[0].points.tolist() == rows[2:]
    pq.write_table(pa.table({"v": [*rows, [1.0], [1.0, 2.0, 3.0]]}), path)
    with refused('row 303, column "v": the list has length 1, but those before it have 2'):
        prwb.read(path)
    with refused("row 300 (counted from 0), column 'v' is not a list of 2 numbers"):
        prwb.split(pd.DataFrame({"v": [*rows[2:], [1.0]], "s": 0}), "s")


STUDY = pd.DataFrame({"site": [1, 1, 2, 2], "s": ["a/b", "c d"] * 2, "x": [0.5, 1.5, 2.5, 3.5]})
WRITERS = {
    "hive": lambda path: STUDY.to_parquet(path, partition_cols=["site", "s"]),
    "polars": lambda path: pl.from_pandas(STUDY).write_parquet(path, partition_by=["site"]),
    "dask": lambda path: dask.dataframe.from_pandas(STUDY, npartitions=2).to_parquet(path),
    "arrow": lambda path: [pq.write_to_dataset(pa.table(STUDY[i : i + 2]), path) for i in (0, 2)],
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_folder_of_parts_is_one_table(tmp_path, writer):
    WRITERS[writer](tmp_path / "study")
    data = prwb.read(tmp_path / "study", group="s", columns="x")
    assert {m.name: sorted(m.points.ravel()) for m in data} == {
        "a/b": [0.5, 2.5],
        "c d": [1.5, 3.5],
    }
    assert prwb.read(tmp_path / "study").names == ["study"]
    assert sorted(prwb.read(tmp_path / "study", group="site").names) == ["1", "2"]


def test_an_error_names_its_part_and_other_folders_hold_a_measure_in_each_file(tmp_path):
    for name, x in [("part-0", 1.0), ("part-1", np.nan)]:
        pd.DataFrame({"x": [2.0, x]}).to_parquet(tmp_path / f"{name}.parquet")
    with refused('part-1.parquet, row 2, column "x": the value is missing'):
        prwb.read(tmp_path)
    (tmp_path / "part-1.parquet").rename(tmp_path / "b.parquet")
    assert prwb.read(tmp_path, drop_missing=True).names == ["b", "part-0"]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([datetime.date(2024, 1, 31), datetime.date(1969, 5, 1)], ["2024-01-31", "1969-05-01"]),
        (
            pd.to_datetime(["2024-01-31 00:00", "2024-01-31 12:30"]),
            ["2024-01-31", "2024-01-31 12:30:00"],
        ),
        ([datetime.time(8), datetime.time(9, 15)], ["08:00:00", "09:15:00"]),
    ],
)
@pytest.mark.parametrize("old_timestamps", [False, True])
def test_dates_name_groups_as_dates(tmp_path, values, names, old_timestamps):
    frame = pd.DataFrame({"day": values, "x": [1.0, 2.0]})
    frame.to_parquet(tmp_path / "a.parquet", use_deprecated_int96_timestamps=old_timestamps)
    assert prwb.read(tmp_path / "a.parquet", group="day").names == names
    assert prwb.split(frame, "day").names == names
