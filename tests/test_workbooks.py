"""Workbooks, as tables and as label files."""

import datetime
import re

import openpyxl
import pandas as pd
import pytest

import prwb

ROWS = [["s", "x", "y"], ["a", 1.5, 2000], ["b", -3, 4.25], ["a", 1.234, 8]]
POINTS = {"a": [[1.5, 2000], [1.234, 8]], "b": [[-3, 4.25]]}


@pytest.fixture
def book(tmp_path):
    def save(name="a.xlsx", hidden=(), **sheets):
        workbook = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / name)
        return tmp_path / name

    return save


def refused(message):
    return pytest.raises(ValueError, match=re.escape(message))


def points(path, **options):
    data = prwb.read(path, group="s", **options)
    assert data.columns == ["x", "y"]
    return {measure.name: measure.points.tolist() for measure in data}


LAYOUTS = {
    "clean": ROWS,
    "title": [["Results, first run"], [], *ROWS],
    "moved": [[], [], *[[None, None, *row] for row in ROWS]],
    "empty rows": [ROWS[0], [], ROWS[1], [None, " "], *ROWS[2:]],
    "totals": [*ROWS, ["Total", -0.266, 2012.25]],
    "numbers as text": [[f" {cell} " for cell in row] for row in ROWS],
    "decimal commas as text": [[str(cell).replace(".", ",") for cell in row] for row in ROWS],
    "notes": [[*row, 'one, "two"\nthree'] for row in ROWS],
    "dates": [[*ROWS[0], "day"], *[[*row, datetime.date(2024, 1, 31)] for row in ROWS[1:]]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sheets_as_people_lay_them_out(book, layout):
    assert points(book(data=LAYOUTS[layout])) == POINTS


def test_a_workbook_from_pandas_is_known_by_its_contents_and_in_a_folder(tmp_path):
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(tmp_path / "a.xlsx")
    (tmp_path / "~$a.xlsx").write_text("the lock of an open workbook")
    assert points(tmp_path) == POINTS
    assert points((tmp_path / "a.xlsx").rename(tmp_path / "download")) == POINTS


def test_several_sheets_need_a_choice(book):
    assert points(book(lookup=[[1, 2]], data=ROWS, hidden=["lookup"])) == POINTS
    assert points(book(About=[["Measured in May"], ["Version", 2]], Data=ROWS)) == POINTS
    path = book(Pilot=ROWS[:3], Data=ROWS)
    assert points(path, sheet="data") == POINTS
    with refused("a.xlsx: it has the sheets Pilot, Data; choose one with sheet=..."):
        prwb.read(path)
    with refused('there is no sheet "Raw"'):
        prwb.read(path, sheet="Raw")


def test_dates_and_numbers_name_groups_as_they_are_shown(book):
    keys = [datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 12, 30), 7, 0.5]
    data = prwb.read(book(data=[["s", "x"], *[[key, 1] for key in keys]]), group="s")
    assert data.names == ["2024-01-31", "2024-01-31 12:30:00", "7", "0.5"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#DIV/0!", 'line 6, column "x": "#DIV/0!" is not a number'),
        ("#N/A", 'line 6, column "x": the value is missing'),
        (datetime.date(2024, 5, 1), 'line 6, column "x": "2024-05-01" is not a number'),
        ("2,5", 'line 6, column "x": "2,5" is not a number; give the decimal mark'),
    ],
)
def test_a_bad_cell_is_named_by_its_row(book, cell, message):
    with refused(message):
        points(book(data=[*ROWS, [], ["b", cell, 1]]))


def test_a_decimal_comma_in_text_leaves_the_real_numbers_alone(book):
    found = points(book(data=[*ROWS, ["c", "2,5", 1]]), decimal=",")
    assert found == POINTS | {"c": [[2.5, 1]]}


def test_broken_workbooks_are_refused(book):
    with refused("a.xlsx: the workbook is empty"):
        prwb.read(path := book())
    path.write_bytes(book(data=ROWS).read_bytes()[:-40])
    with refused("a.xlsx: the workbook is truncated or damaged"):
        prwb.read(path)
    path.write_bytes(bytes.fromhex("d0cf11e0a1b11ae1"))
    with refused("save it as .xlsx with no password, or as CSV"):
        prwb.read(path)


def test_a_sample_sheet_is_found_among_the_sheets(book):
    table = book(Data=ROWS)

    def labels(sheet=None, **sheets):
        path = book("samples.xlsx", **sheets)
        return prwb.read(table, group="s", label_file=path, label="arm", sheet=sheet).labels

    design = [["Trial 7"], [], ["File", "Age", "Arm"], ["b.fcs", 40, 1], ["a.fcs", 31, 2]]
    assert labels(About=[["One line"], ["and another"]], Design=design) == ["2", "1"]
    other = [["id", "arm"], ["a", "p"], ["b", "q"]]
    with refused("samples.xlsx: the sheets Old, Data all name the measures; choose one with sheet"):
        labels(Old=design, Data=other)
    assert labels("Data", Old=design, Data=other) == ["p", "q"]
    with refused('samples.xlsx: there is no label for "b"'):
        labels(Design=other[:2])
