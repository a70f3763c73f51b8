"""Frames, AnnData and sparse matrices, known by their attributes and never imported."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The most bytes that a sparse matrix may take once it is dense.
MAX_DENSE_BYTES = 8e9
#: The names of columns that only number the rows, as in the file readers.
INDEX_NAMES = {"", "id", "index", "unnamed: 0", "...1"}
#: A column of text or lists is judged by this many rows.
SAMPLE_ROWS = 200
#: Fewer whole numbers could be distinct and close together by chance.
LEAST_COUNTED_ROWS = 10


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "dtypes")


def is_anndata(value: Any) -> bool:
    return hasattr(type(value), "obs") and hasattr(type(value), "var_names")


def is_table(value: Any) -> bool:
    return is_frame(value) or is_anndata(value)


def is_sparse(value: Any) -> bool:
    return hasattr(value, "toarray") and hasattr(value, "nnz")


def dense(matrix: Any, what: str) -> Any:
    if not is_sparse(matrix):
        return matrix
    size = int(np.prod(matrix.shape, dtype=object)) * max(matrix.dtype.itemsize, 4)
    if size > MAX_DENSE_BYTES:
        raise ValueError(
            f"{what} needs {size / 1e9:.0f} GB as a dense array, and the limit is "
            f"{MAX_DENSE_BYTES / 1e9:.0f} GB; choose fewer columns, or use principal components"
        )
    return matrix.toarray(order="C")


def has_column(table: Any, name: Any) -> bool:
    return is_table(table) and name in [*_rows_of(table).columns, *_index_names(table)]


def column(table: Any, name: Any, what: str) -> Any:
    """A column of a frame or of an AnnData's `obs`, or else a level of its index."""
    if not is_table(table):
        raise ValueError(f"{what} names a column, {name!r}, but the data have no column names")
    frame = _rows_of(table)
    if name in list(frame.columns):
        return frame[name]
    if name in _index_names(table):
        return frame.index.get_level_values(name)
    raise ValueError(f"{what}: there is no column {name!r}; there are {listed(frame.columns)}")


def is_series(value: Any) -> bool:
    """Whether `value` is a pandas Series, whose entries belong to the rows of the same label."""
    return (
        hasattr(value, "reindex") and getattr(value, "ndim", None) == 1 and hasattr(value, "index")
    )


def aligned(values: Any, table: Any, what: str) -> Any:
    """A pandas Series in the order of the table's index. Anything else goes by position."""
    index = getattr(table.obs if is_anndata(table) else table, "index", None)
    if not is_series(values) or not hasattr(index, "equals") or values.index.equals(index):
        return values
    assert index is not None
    advice = "to match them by position, pass its to_numpy()"
    if not values.index.is_unique:
        raise ValueError(f"{what} has another index than the rows, with repeated labels; {advice}")
    if (absent := ~index.isin(values.index)).any():
        raise ValueError(f"{what} has no entry for the row labelled {index[absent][0]}; {advice}")
    return values.reindex(index)


def coordinates(
    table: Any,
    what: str,
    wanted: Sequence[str] | None = None,
    taken: Iterable[Any] = (),
    layer: str | None = None,
    by_number: bool = False,
) -> tuple[Any, list[str] | None]:
    """The matrix of a table's numbers, and the names of its columns if it has any.

    These are the columns `wanted`, or else all that hold numbers and are not `taken`. Columns
    that are merely numbered are all kept, unless `wanted` is said to be `by_number`.
    """
    if is_anndata(table):
        return _anndata_coordinates(table, what, wanted, layer)
    frame, taken = eager(table), list(taken)
    labels = list(frame.columns)
    if len(set(labels)) < len(labels):
        raise ValueError(f"{what} has two columns of the same name")
    dtypes = {label: dtype for label, dtype in zip(labels, frame.dtypes) if label not in taken}
    # pandas numbers the columns of a frame that was made from a bare array.
    is_named = list(dtypes) != list(range(len(dtypes)))
    lists = {
        label: n for label, dtype in dtypes.items() if (n := _list_length(frame, label, dtype))
    }
    entries = {label: [str(label)] for label in dtypes}
    entries |= {label: [f"{label}_{j + 1}" for j in range(n)] for label, n in lists.items()}
    if wanted is not None and (is_named or by_number):
        whole = {str(label): entries[label] for label in lists}
        wanted = [entry for name in wanted for entry in whole.get(name, [name])]
        owners = [(entry, label) for label in entries for entry in entries[label]]
        places = positions([entry for entry, _ in owners], wanted, what)
        labels = list(dict.fromkeys(owners[j][1] for j in places))
    else:
        wanted, labels = (
            None,
            _numeric_labels(frame, dtypes, lists, what) if is_named else [*dtypes],
        )
    names = [entry for label in labels for entry in entries[label]]
    if lists.keys().isdisjoint(labels):
        matrix = _frame_matrix(frame if labels == list(frame.columns) else frame[labels], what)
    else:
        matrix = np.hstack(
            [
                _list_matrix(frame[label], lists[label], what)
                if label in lists
                else _frame_matrix(frame[[label]], what)
                for label in labels
            ]
        )
    if wanted is not None and wanted != names:
        matrix, names = matrix[:, positions(names, wanted, what)], list(wanted)
    return matrix, names if is_named else None


def positions(names: Sequence[str], wanted: Sequence[str], what: str) -> list[int]:
    """Where each of `wanted` is among `names`."""
    known = {name: j for j, name in enumerate(names)}
    if missing := [name for name in wanted if name not in known]:
        raise ValueError(f"{what} has no column {missing[0]!r}; it has {listed(names)}")
    if len(known) < len(names) and list(names) != list(wanted):
        raise ValueError(f"{what} has two columns of the same name")
    return [known[name] for name in wanted] if len(known) == len(names) else [*range(len(names))]


def counter_notes(clouds: Sequence[NDArray[Any]], names: Sequence[str] | None) -> list[str]:
    """A note for each column that numbers the rows of every cloud, or of all of them together.

    The file readers have the same rule.
    """
    sizes = [len(cloud) for cloud in clouds]
    if (
        names is None
        or sum(sizes) < LEAST_COUNTED_ROWS
        or any(c.shape[1] != len(names) or not len(c) for c in clouds)
    ):
        return []
    head = np.sort(clouds[int(np.argmax(sizes))][:SAMPLE_ROWS], axis=0)
    with np.errstate(invalid="ignore"):
        is_possible = (head == np.floor(head)).all(axis=0) & (np.diff(head, axis=0) > 0).all(axis=0)

    def is_counter(j: int) -> bool:
        each = max(sizes) >= LEAST_COUNTED_ROWS and all(_counts(cloud[:, j]) for cloud in clouds)
        return each or _counts(np.concatenate([cloud[:, j] for cloud in clouds]))

    found = [shown(names[j]) for j in np.flatnonzero(is_possible).tolist() if is_counter(j)]
    return [
        f'Column "{name}" only numbers the rows; '
        f'exclude="{name}" in prwb.read or prwb.split leaves it out.'
        for name in found
    ]


def _counts(values: NDArray[Any]) -> bool:
    """Whether these are distinct whole numbers that fill at least half of their range."""
    is_dense = float(values.max()) - float(values.min()) < 2 * len(values)
    return is_dense and bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)


def shown(name: Any) -> str:
    """Users' text, with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def listed(names: Iterable[Any]) -> str:
    names = list(names)
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ", ".join(map(shown, names[:12])) + more


def eager(table: Any) -> Any:
    return table.collect() if hasattr(type(table), "collect") else table


def _rows_of(table: Any) -> Any:
    return table.obs if is_anndata(table) else eager(table)


def _index_names(table: Any) -> list[Any]:
    names = getattr(getattr(_rows_of(table), "index", None), "names", [])
    return [name for name in names if name is not None]


def _anndata_coordinates(
    data: Any, what: str, wanted: Sequence[str] | None, layer: str | None
) -> tuple[Any, list[str] | None]:
    if layer is not None and layer in data.obsm:
        matrix = data.obsm[layer]
        if is_frame(matrix):
            return coordinates(matrix, what, wanted)
        names = [f"{layer}{j + 1}" for j in range(matrix.shape[1])]
    elif layer is None or layer in data.layers:
        matrix = data.X if layer is None else data.layers[layer]
        names = [str(name) for name in data.var_names]
    else:
        keys = listed(key for key in [*data.obsm, *data.layers] if key is not None)
        raise ValueError(f"{what} has no layer {layer!r}; obsm and layers have: {keys}")
    if matrix is None:
        raise ValueError(f"{what} has no X; choose a layer with prwb.split")
    if hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    if wanted is not None and list(wanted) != names:
        matrix = matrix.tocsr() if is_sparse(matrix) else np.asarray(matrix)
        matrix, names = matrix[:, positions(names, wanted, what)], list(wanted)
    return matrix, names


def _numeric_labels(
    frame: Any, dtypes: Mapping[Any, Any], lists: Mapping[Any, int], what: str
) -> list[Any]:
    def is_coordinate(label: Any) -> bool:
        if str(label).lower() in INDEX_NAMES or str(label).startswith("__index_level_"):
            return False
        dtype = dtypes[label]
        if dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "iufc":
            return True
        is_text = str(dtype).lower().startswith(("object", "str", "decimal", "large_str"))
        return is_text and _hides_numbers(frame[label])

    kept = {label: None for label in dtypes if label in lists or is_coordinate(label)}
    if not kept:
        raise ValueError(f"no column of {what} holds numbers")
    if skipped := [label for label in dtypes if label not in kept]:
        message = f"Skipped the columns of text and row numbers: {listed(skipped)}."
        warnings.warn(message, stacklevel=2)
    return list(kept)


def _list_length(frame: Any, label: Any, dtype: Any) -> int:
    """The length of a column's lists of numbers, if its first rows agree on one, or else 0."""
    if getattr(dtype, "kind", "O") != "O" or not str(dtype).lower().startswith(
        ("object", "list", "array", "large_list", "fixed_size_list")
    ):
        return 0
    cells = [
        cell for cell in frame[label].head(SAMPLE_ROWS).to_list() if _is_list(cell) and len(cell)
    ]
    if len({len(cell) for cell in cells}) != 1:
        return 0
    first = [entry for entry in cells[0] if entry is not None]
    is_numeric = all(isinstance(entry, Number) and not isinstance(entry, bool) for entry in first)
    return len(cells[0]) if is_numeric else 0


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1)


def _list_matrix(series: Any, length: int, what: str) -> NDArray[Any]:
    cells = series.to_numpy()
    for i, cell in enumerate(cells if cells.ndim == 1 else ()):
        if not _is_list(cell) or len(cell) != length:
            place = f"{what}, row {i} (counted from 0), column {series.name!r}"
            raise ValueError(f"{place} is not a list of {length} numbers, as those before it are")
    return np.stack(list(cells)) if cells.ndim == 1 else np.asarray(cells)


def _hides_numbers(series: Any) -> bool:
    """Whether a column of objects or text holds numbers, perhaps with a stray word among them."""

    def filled(cells: Any) -> list[Any]:
        return [cell for cell in cells.to_list() if isinstance(cell, str | Number) and cell == cell]

    cells = filled(series.head(SAMPLE_ROWS))
    numbers = sum(_is_number(cell) and not isinstance(cell, bool) for cell in cells)
    if 9 * numbers <= len(cells) - numbers:
        return False
    # Numerals with no word among them were made text on purpose: they are codes.
    return not all(isinstance(cell, str) and _is_number(cell) for cell in set(filled(series)))


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _frame_matrix(frame: Any, what: str) -> NDArray[Any]:
    matrix: NDArray[Any] = frame.to_numpy()
    if matrix.dtype.kind in "OUS":
        try:
            matrix = matrix.astype(np.float64)
        except (TypeError, ValueError):
            (i, j), cell = next(item for item in np.ndenumerate(matrix) if not _is_number(item[1]))
            place = f"{what}, row {i} (counted from 0), column {frame.columns[j]!r}"
            raise ValueError(f"{place}: {cell!r} is not a number") from None
    return matrix
