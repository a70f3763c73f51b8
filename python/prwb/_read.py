"""Measures from files, and from one table in memory."""

import errno
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from glob import glob
from typing import Any, overload

from prwb import _core, _frames
from prwb._clouds import Measure, split_table
from prwb._options import given

Path = str | os.PathLike[str]
Column = str | int
# The options that new data must be read with again, to be comparable.
_STEPS = ("mass", "arcsinh", "compensate", "phases", "phase")


@dataclass(frozen=True, eq=False, repr=False)
class DataSet(Sequence[Measure]):
    """A sequence of named measures, which goes wherever a list of clouds does.

    Attributes:
        measures: The measures.
        labels: The known class of each, if classes were asked for.
        notes: Sentences on what was skipped, dropped or assumed.
    """

    measures: list[Measure]
    labels: list[str] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The name of each measure: its group's, its array's or its file's."""
        return [str(measure.name) for measure in self.measures]

    @property
    def columns(self) -> list[str] | None:
        """The name of each coordinate, or None if the input gave none."""
        columns = self.measures[0].columns if self.measures else None
        return None if columns is None else list(columns)

    def __len__(self) -> int:
        return len(self.measures)

    @overload
    def __getitem__(self, key: int | str) -> Measure: ...
    @overload
    def __getitem__(self, key: slice) -> "DataSet": ...
    def __getitem__(self, key: int | str | slice) -> "Measure | DataSet":
        if isinstance(key, slice):
            return DataSet(self.measures[key], self.labels and self.labels[key], self.notes)
        if isinstance(key, str):
            return dict(zip(self.names, self.measures))[key]
        return self.measures[key]

    def __repr__(self) -> str:
        points = sum(len(measure.points) for measure in self.measures)
        dim = self.measures[0].points.shape[1] if self.measures else 0
        size = f"DataSet(measures={len(self)}, points={points}, columns={dim})"
        return "\n".join([size, *self.notes])


def read(
    inputs: Path | Iterable[Path],
    *more: Path,
    group: Column | None = None,
    mass: Column | None = None,
    columns: Column | Iterable[Column] | None = None,
    exclude: Column | Iterable[Column] | None = None,
    common_columns: bool = False,
    label: Column | None = None,
    label_file: Path | None = None,
    min_points: int | None = None,
    drop_missing: bool = False,
    arcsinh: float | None = None,
    compensate: bool = False,
    phases: int | None = None,
    phase: int | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> DataSet:
    """Reads measures from files, as the command line does. See docs/files.md.

    A column is given by its name, or by its position counted from 1.

    Args:
        inputs: Files, folders or wildcard patterns: CSV, TSV, .xlsx, .npy, .npz, Parquet, FCS or
            .d2, gzipped or not. Each file is one measure, unless `group` splits it.
        group: The column that says which measure each row belongs to.
        mass: The column of the points' masses.
        columns: The coordinates, in this order. By default, every column of numbers.
        exclude: Columns to leave out.
        common_columns: Keeps only the columns that all the files have.
        label: The column of known classes: in the input, or in `label_file` if that is given.
        label_file: A table of the measures' names and their classes.
        min_points: Leaves out the measures that have fewer points.
        drop_missing: Leaves out the rows that have a missing value.
        arcsinh: A cofactor c; each coordinate x becomes asinh(x / c).
        compensate: Applies each FCS file's own spillover matrix, before `arcsinh`.
        phases: The number of phases of each object in a .d2 file.
        phase: The phase to read, counted from 1.
        sheet: The sheet to read, in a workbook that has several.
        separator: A table's field separator, where it is not found from the file.
        decimal: A table's decimal mark, likewise.
        header: Whether a table has a row of column names, likewise.
        encoding: The encoding of text that is not UTF-8 and has no byte order mark.
        threads: The number of threads; all cores by default.

    Raises:
        FileNotFoundError: An input does not exist.
        ValueError: A file is broken or ambiguous. The message names the file and the place.
    """
    if _frames.is_table(inputs):
        raise ValueError("read takes files; prwb.split makes measures from a table in memory")
    patterns = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths = [path for pattern in [*patterns, *more] for path in _expand(pattern)]
    named = {"group": group, "mass": mass, "label": label}
    options = given(
        **{option: str(column) for option, column in named.items() if column is not None},
        columns=_names(columns),
        exclude=_names(exclude),
        label_file=label_file and os.path.expanduser(label_file),
        common_columns=common_columns,
        sheet=sheet,
        min_points=min_points,
        drop_missing=drop_missing,
        arcsinh=arcsinh,
        compensate=compensate,
        phases=phases,
        phase=phase,
        separator=separator,
        decimal=decimal,
        header=header,
        encoding=encoding,
    )
    data = _core.read(paths, options, threads)
    clouds = zip(data["clouds"], data["names"])
    steps = {key: options[key] for key in _STEPS if options.get(key)}
    measures = [Measure(points, p, data["columns"], name, steps) for (points, p), name in clouds]
    return DataSet(measures, data["labels"], data["notes"])


def split(
    table: Any,
    group: Any,
    *,
    mass: Any = None,
    columns: Column | Iterable[Column] | None = None,
    exclude: Column | Iterable[Column] | None = None,
    label: Any = None,
    layer: str | None = None,
) -> DataSet:
    """Makes a measure of each group of a table's rows, in the order in which they first appear.

    Args:
        table: A pandas or polars frame, an AnnData, or a dense or sparse matrix.
        group: The name of a column (for AnnData, of `obs`), a list of such names, or a value
            for each row. A pandas Series is matched to the rows by its index.
        mass: The points' masses: a column's name, or a value for each row.
        columns: The coordinates, in this order: a frame's labels, or an array's positions from 0.
            By default, every column of numbers.
        exclude: Columns to leave out.
        label: Known classes, given like `mass`. The rows of a group must agree.
        layer: For AnnData, the key in `obsm` or `layers` to use in place of `X`.
    """
    names, unwanted = _names(columns), _names(exclude) or []
    measures, labels = split_table(
        table, group, mass, names, label, layer=layer, exclude=unwanted, by_number=True
    )
    found = measures[0].columns if measures and columns is None else None
    return DataSet(measures, labels, _frames.counter_notes([m.points for m in measures], found))


def _expand(pattern: Path) -> list[str]:
    path = os.path.expanduser(pattern)
    matches = [path] if path == "-" or os.path.exists(path) else sorted(glob(path))
    if not matches:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return matches


def _names(columns: Column | Iterable[Column] | None) -> list[str] | None:
    if columns is None:
        return None
    return [str(columns)] if isinstance(columns, str | int) else [str(name) for name in columns]
