"""The readers of text tables, arrays and .d2, against the libraries that write those files."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import prwb

POINTS = np.array([[1.5, 2000.0], [-3.0, 4.25], [12345.125, 8.0]])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def refused(message):
    return pytest.raises(ValueError, match=re.escape(message))


CLEAN = "x,y\n1.5,2000\n-3,4.25\n12345.125,8\n"
NAMED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": "x;y\n1,5;2.000\n-3;4,25\n12.345,125;8\n",
    "spaced thousands": "x;y\n1,5;2\u00a0000\n\u22123;4,25\n12 345,125;8\n",
    "quoted": '"x","y"\n"1.5","2,000"\n"-3", "4.25"\n"12,345.125","8"\n',
    "empty rows": "x,y,\n\n1.5,2000,\n  \n-3,4.25,\n,,\n12345.125,8,\n,,\n",
    "title": "Results, first run\n\n" + CLEAN,
    "padded title": "Results,,\nRows,3,\nx,y,note\n1.5,2000,a\n-3,4.25,b\n12345.125,8,c\n",
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "fence": f"```csv\n{CLEAN}```\n",
    "pandas": ",x,y\n7,1.5,2000\n3,-3,4.25\n5,12345.125,8\n",
    "pandas twice": "Unnamed: 0,x,y\n0,1.5,2000\n1,-3,4.25\n2,12345.125,8\n",
    "write.csv": '"","x","y"\n"1",1.5,2000\n"2",-3,4.25\n"3",12345.125,8\n',
    "write.table": '"x" "y"\n"1" 1.5 2000\n"2" -3 4.25\n"3" 12345.125 8\n',
    "savetxt": "# made by hand\n# x y\n1.5 2e3\n  -3\t4.25\n12345.125   8 \n",
    "totals": "name,x,y\na,1.5,2000\nb,-3,4.25\nc,12345.125,8\nTotal,12343.625,2012.25\n",
}
UNNAMED = {
    "commas": CLEAN[4:],
    "decimal commas": "1,5;2000\n-3;4,25\n12345,125;8\n",
    "spaces and decimal commas": "1,5 2000,0\n-3,0 4,25\n12345,125 8,0\n",
    "a column of names": "a,1.5,2000\na,-3,4.25\nb,12345.125,8\n",
    "title": "Results\n\n" + CLEAN[4:],
}


@pytest.mark.parametrize(
    ("content", "columns"),
    [pytest.param(text, ["x", "y"], id=name) for name, text in NAMED.items()]
    + [pytest.param(text, None, id=f"no header, {name}") for name, text in UNNAMED.items()],
)
def test_tables_as_people_save_them(saved, content, columns):
    data = prwb.read(saved(content))
    assert_array_equal(data[0].points, POINTS)
    assert (data.names, data.columns) == (["a"], columns)


@pytest.mark.parametrize("index", [True, False])
def test_the_numbers_that_pandas_gives_to_columns_are_not_data(saved, index):
    points = np.random.default_rng(0).normal(size=(5, 4))
    assert_array_equal(prwb.read(saved(pd.DataFrame(points).to_csv(index=index)))[0].points, points)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("x,y\n", "there are no rows of data"),
        ("x,y\na,b\n", "no column holds numbers"),
        ("x,y\n1,2\n\n3,oops\n5,6\n", 'line 4, column "y": "oops" is not a number'),
        ("x,y\n1,2\n3,\n", 'line 3, column "y": the value is missing or NaN; drop_missing=True'),
        ("x,y\n1,inf\n3,4\n", 'line 2, column "y": the value is infinite'),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "line 4: the row has 2 fields, but the table has 3"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: the row has 3 fields"),
        ('x,y\n1,2\n3,"4\n', "line 3: a quote is never closed"),
        ("x,y\nmm,kg\n1,2\n3,4\n", 'line 2, column "x": "mm" is not a number; remove the row'),
        ("1,5\n2,05\n3\n4,75\n", "line 2 could be two numbers, or one with a decimal comma"),
        ("1,3,10,30\n.4,.1,.3,.2\n.5,.2,.1,.9\n", "line 1 could be data, or numbers that name"),
        ("x;y\n1.234;2\n3;4\n", '"1.234" on line 2 could have decimals or thousands'),
        ("x;y\n1.5;2,5\n3;4\n", '"1.5" on line 2 and "2,5" on line 2 have different decimal'),
        ("x\n1,5\n7,25\n", "line 1 has 1 field, but the rows below it have 2"),
        ("400,410,420\n.1,.2,.4\n.3,.1,.2\n", "line 1 could be data, or numbers that name"),
        (gzip.compress(CLEAN.encode())[:-12], "the file is truncated"),
        (bytes(100), "this is not a table"),
    ],
)
def test_a_broken_or_ambiguous_table_is_refused(saved, content, message):
    with refused(f"a.csv: {message}"):
        prwb.read(saved(content))


def test_options_settle_what_is_ambiguous(saved):
    def first(content, **options):
        return prwb.read(saved(content), **options)[0].points[0].tolist()

    assert first("1,5\n2,05\n", separator=";") == [1.5]
    assert first("1,5\n2,05\n", separator=",") == first("1,5\n2,50\n") == [1, 5]
    assert first("x;y\n1.234;2\n", decimal=",") == [1234, 2]
    assert first("x;y\n1.234;2\n", decimal=".") == [1.234, 2]
    assert first("x\n1,5\n7,25\n", separator=";") == [1.5]
    assert first("400,410,420\n.1,.2,.4\n", header=True) == [0.1, 0.2, 0.4]
    assert first("400,410,420\n.1,.2,.4\n", header=False) == [400, 410, 420]


def test_names_in_another_encoding_are_never_merged(saved):
    path = saved("name,x\nMüller,1\nMöller,2\n".encode("cp1252"))
    with refused("line 2: the text is not UTF-8"):
        prwb.read(path, group="name")
    assert prwb.read(path, group="name", encoding="windows-1252").names == ["Müller", "Möller"]
    marked = saved("name,x\nMüller,1\n".encode("utf-8-sig"))
    assert prwb.read(marked, group="name", encoding="windows-1252").names == ["Müller"]


STUDY = "s,kind,w,x,note,y\nb,ill,1,1,u,2\n007,well,2,3,v,4\nb,ill,3,5,w,6\n007,well,1,NA,x,8\n"


def test_groups_masses_labels_and_dropped_rows(saved):
    data = prwb.read(saved(STUDY), group="s", mass="w", label="kind", drop_missing=True)
    assert (data.names, data.labels, data.columns) == (["b", "007"], ["ill", "well"], ["x", "y"])
    assert_array_equal(data["b"].points, [[1, 2], [5, 6]])
    assert_allclose(data["b"].mass, [0.25, 0.75])
    assert_array_equal(data["007"].points, [[3, 4]])
    assert "note" in data.notes[0] and "Dropped 1 row" in data.notes[1]
    large = prwb.read(saved(STUDY), group="s", drop_missing=True, min_points=2)
    assert large.names == ["b"] and "007" in large.notes[-1]


def test_columns_are_chosen_by_name_position_or_range(saved):
    path = saved("a,b,c,d\n1,2,4,8\n")
    assert prwb.read(path, columns=["D", "1-2"])[0].points.tolist() == [[8, 1, 2]]
    assert prwb.read(path, exclude=["b", 4]).columns == ["a", "c"]
    assert_allclose(prwb.read(path, columns="d", arcsinh=5)[0].points, [[np.arcsinh(8 / 5)]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "t"}, 'no column "t"; the columns are s, kind, w, x, note, y'),
        ({"columns": "note"}, 'line 2, column "note": "u" is not a number'),
        ({"label": "kind", "exclude": "s"}, 'line 3 has the label "well" and line 2 has "ill"'),
        ({"min_points": 9, "group": "s"}, "min_points=9 leaves no measure"),
        ({"arcsinh": 0}, "must be a positive number"),
        ({"compensate": True}, "needs an FCS file"),
    ],
)
def test_options_that_do_not_fit_are_refused(saved, options, message):
    with refused(message):
        prwb.read(saved(STUDY), drop_missing=True, **options)


def test_bad_masses_are_refused(saved):
    with refused('line 3, column "w": a mass must not be negative'):
        prwb.read(saved("w,x\n1,1\n-1,2\n"), mass="w")
    with refused("a.csv (b): every entry of mass is zero"):
        prwb.read(saved("s,w,x\na,1,1\nb,0,2\n"), mass="w", group="s")


def test_columns_are_matched_by_name_across_files(saved):
    first = saved("x,y z\n1,2\n")
    assert prwb.read(first, saved("Y_Z,X\n4,3\n", "b.csv"))[1].points.tolist() == [[3, 4]]
    with refused("c.csv lacks y z and has w. common_columns=True keeps"):
        prwb.read(first, saved("x,w\n3,4\n", "c.csv"))
    with refused("d.csv has 3 columns of numbers, but"):
        prwb.read(first, saved("3,4,6\n", "d.csv"))
    with refused("e.csv has no column names"):
        prwb.read(first, first.with_name("b.csv"), saved("3,4\n", "e.csv"))


def test_a_folder_is_its_files_in_natural_order(saved, tmp_path):
    for name in ["s10.csv", "s2.CSV", ".hidden.csv", "README.txt"]:
        saved(CLEAN, name)
    saved(gzip.compress(CLEAN.encode()), "s3.csv.gz")
    data = prwb.read(tmp_path, label_file=saved("s3,b\ns2.CSV,a\nraw/s10.csv,c\n", "labels.csv"))
    assert (data.names, data.labels) == (["s2", "s3", "s10"], ["a", "b", "c"])
    assert "README.txt" in data.notes[0]
    assert prwb.read(tmp_path / "s1*.csv").names == ["s10"]
    with pytest.raises(FileNotFoundError):
        prwb.read(tmp_path / "absent.csv")


def test_label_files(saved):
    table = saved("s,x\n1,5\n0,6\n")

    def labels(content, **options):
        return prwb.read(table, group="s", label_file=saved(content, "l.csv"), **options).labels

    assert labels("id,label\n0,1\n1,0\n") == ["0", "1"]
    assert labels("```\n0,q\n\n1,p\n```\n") == ["p", "q"]
    assert labels(",s,kind\n0,1,p\n1,0,q\n") == ["p", "q"]
    assert labels("s;age;sex\n0;30;f\n1;40;m\n", label="sex") == ["m", "f"]
    assert labels("p\nq\n") == labels("label\np\nq\n") == ["p", "q"]
    with refused('l.csv: there is no label for "0"'):
        labels("id,label\n1,p\n")
    with refused('"1" has two labels'):
        labels("id,label\n1,p\n0,p\n1,q\n")


def test_names_match_in_any_unicode_form_and_label_files_in_any_case(saved):
    table = saved("s,x\nJos\u00e9,1\nJose\u0301,2\nab,3\nAB,4\n")
    sheet = saved("s,label\nJOSE\u0301.csv,p\nAB,r\nab,q\nAb,s\n", "l.csv")
    data = prwb.read(table, group="s", label_file=sheet)
    assert (data.names, data.labels) == (["Jos\u00e9", "ab", "AB"], ["p", "q", "r"])
    assert data.notes == ['The groups "ab" and "AB" are spelt differently, so they count as two.']


def test_a_large_table_agrees_with_pandas_on_any_threads(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60_000, 3)), columns=["x", "y", "z"])
    frame["s"] = rng.choice(["a", 'b,"\n"', "c"], len(frame))
    frame.to_csv(tmp_path / "a.csv")
    for threads in [1, 3]:
        data = prwb.read(tmp_path / "a.csv", group="s", threads=threads)
        for name, rows in frame.groupby("s"):
            assert_array_equal(data[name].points, rows[["x", "y", "z"]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype", ["f8", ">f8", "f4", ">f4", "f2", "i8", ">i4", "i2", "i1", "u8", "u4", ">u2", "u1", "?"]
)
def test_npy(tmp_path, dtype, order):
    array = np.random.default_rng(0).integers(-99, 99, (2, 5, 3)).astype(dtype, order=order)
    np.save(tmp_path / "stack.npy", array)
    np.save(tmp_path / "one.npy", array[0].copy(order))
    data = prwb.read(tmp_path / "stack.npy", tmp_path / "one.npy")
    assert data.names == ["0", "1", "one"]
    assert_array_equal([measure.points for measure in data], array[[0, 1, 0]].astype(float))
    assert (data[0].points.dtype == np.float32) == np.can_cast(dtype, np.float32)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    save(tmp_path / "a.npz", left=POINTS, right=POINTS[:2], title="words", count=3)
    data = prwb.read(tmp_path / "a.npz")
    assert data.names == ["left", "right"] and "title, count" in data.notes[0]
    assert_array_equal(data["right"].points, POINTS[:2])


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_sparse_matrix_is_one_cloud(tmp_path, kind, dtype):
    dense = np.random.default_rng(0).poisson(0.4, (8, 6)).astype(dtype)
    matrix = sparse.bsr_array(dense, blocksize=(2, 3)).asformat(kind)
    sparse.save_npz(tmp_path / "a.npz", matrix)
    data = prwb.read(tmp_path / "a.npz")
    assert data.names == ["a"]
    assert_array_equal(data[0].points, dense)


def test_an_h5ad_file_is_sent_to_python(saved, tmp_path):
    for path in [saved(b"\x89HDF\r\n\x1a\n", "a.h5ad"), tmp_path]:
        with refused(
            "a.h5ad: HDF5 files such as .h5ad are read through Python: prwb.split(anndata"
        ):
            prwb.read(path)


def test_broken_arrays_are_refused(tmp_path):
    path = tmp_path / "a.npy"
    for array, message in [
        (np.array([[1, 2], [3, np.nan]]), 'row 2, column "x2": the value is missing'),
        (np.zeros((0, 3)), "the array is empty"),
        (np.zeros((1, 1, 1, 1)), "the array has shape [1, 1, 1, 1]"),
        (np.zeros(3, complex), "the array holds '<c16'"),
        (np.array([{}]), "the array holds '|O'"),
    ]:
        np.save(path, array)
        with refused(f"a.npy: {message}"):
            prwb.read(path)
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(16))
    with refused("promises 1,000,000,000,000,000 numbers, and it holds 2"):
        prwb.read(path)


def test_d2(saved):
    text = "2 2 0.25 0.75\n1 2\n3 4\n1 1 1 9\n" + "2 1 1 5 6\n1 2 1 1 7 8\n"
    first = prwb.read(saved(text, "a.d2"), phases=2, phase=1)
    assert [m.points.tolist() for m in first] == [[[1, 2], [3, 4]], [[5, 6]]]
    assert_allclose(first[0].mass, [0.25, 0.75])
    assert prwb.read(saved(text, "a.d2"), phases=2, phase=2)["2"].points.tolist() == [[7], [8]]
    for content, options, message in [
        (text, {}, "does not say how many phases"),
        (text, {"phases": 2, "phase": 3}, "choose a phase from 1 to 2"),
        (text, {"phases": 3, "phase": 1}, "4 distributions, which do not make objects of 3"),
        (text[:-3], {"phases": 2, "phase": 1}, "object 2, phase 2: the file is truncated"),
        ("9999999 9999999 1", {"phases": 1}, "promises 9,999,999 atoms"),
        ("1 1\n1 x", {"phases": 1}, 'line 2: "x" is not a number'),
    ]:
        with refused(message):
            prwb.read(saved(content, "a.d2"), **options)


def test_real_files(data):
    frame = pd.read_csv(data / "kidney/glomeruli.csv", float_precision="round_trip")
    kidney = prwb.read(data / "kidney/glomeruli.csv", group="sample", label="status")
    twin = prwb.split(frame, "sample", label="status")
    assert (kidney.names, kidney.labels, kidney.columns) == (twin.names, twin.labels, twin.columns)
    assert_array_equal(*(np.vstack([m.points for m in each]) for each in (kidney, twin)))
    assert_array_equal(prwb.read(data / "digits")["3"].points, np.load(data / "digits/3.npy"))
    assert len(prwb.read(data / "d2/mountaindat.d2", phases=2, phase=2)) == 2000
