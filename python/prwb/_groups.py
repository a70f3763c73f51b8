"""Splits the rows of one table into groups."""

from collections.abc import Sequence
from datetime import datetime, time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prwb import _frames


class Keys(NamedTuple):
    """A code for each row, and the distinct values as text, in order of first appearance."""

    codes: NDArray[np.intp]
    names: list[str]


def is_name(value: Any) -> bool:
    """Whether `value` names a column, rather than holding a value for each row."""
    return isinstance(value, str | int | np.integer)


def per_row(table: Any, given: Any, what: str) -> tuple[Any, Any]:
    """The value for each row that `given` stands for, and the name of the column behind it."""
    if type(given).__name__ in ("Grouper", "TimeGrouper"):
        if given.freq is not None or given.key is None:
            raise ValueError(
                f"{what} cannot be this Grouper; pass frame.groupby(grouper) as clouds"
            )
        given = given.key
    if is_name(given):
        return _frames.column(table, given, what), given
    return _frames.aligned(given, table, what), getattr(given, "name", None)


def key_list(table: Any, group: Any) -> list[Any]:
    """`group` as a list of keys. As in pandas, a list is one key unless it is made of columns."""

    def is_key(item: Any) -> bool:
        return (
            _frames.has_column(table, item)
            if is_name(item)
            else np.ndim(item) == 1 or hasattr(item, "freq")
        )

    is_several = isinstance(group, list) and len(group) > 0 and all(map(is_key, group))
    return group if is_several else [group]


def factorize(values: Any, what: str) -> Keys:
    if hasattr(values, "factorize"):
        codes, distinct = values.factorize()
        missing = codes < 0
    else:
        if np.ndim(values) != 1:
            raise ValueError(f"{what} must be a column's name, or have one value for each row")
        items = values.to_list() if hasattr(values, "to_list") else np.asarray(values).tolist()
        distinct = {item: code for code, item in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(distinct.__getitem__, items), np.intp, len(items))
        missing = np.array([item is None or item != item for item in distinct], bool)[codes]
    if missing.any():
        raise ValueError(f"{what} is missing in row {missing.argmax()} (counted from 0)")
    return Keys(codes, [name_of(item) for item in distinct])


def name_of(key: Any) -> str:
    """A group's name. A day is named by its date, and several keys are joined by slashes."""
    if isinstance(key, tuple):
        return "/".join(map(name_of, key))
    return str(key.date() if isinstance(key, datetime) and key.time() == time.min else key)


def combined(keys: Sequence[Keys]) -> Keys:
    """A group for each combination that occurs."""
    if len(keys) == 1:
        return keys[0]
    rows = np.stack([key.codes for key in keys], axis=1)
    distinct, first, codes = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(first)
    names = ["/".join(key.names[c] for key, c in zip(keys, row)) for row in distinct[order]]
    return Keys(np.argsort(order)[codes.ravel()], names)


def by_group(values: NDArray[Any], groups: Keys) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """One of each group's values, and whether each row differs from its group's."""
    chosen = np.empty(len(groups.names), values.dtype)
    chosen[groups.codes] = values
    return chosen, chosen[groups.codes] != values


def is_only_key(table: Any, name: Any, groups: Keys) -> bool:
    """Whether a column says no more than the groups that were made from it.

    That holds for `g` with `frame.g.astype(str)`, but not for `a` with `frame.a > 0`.
    """
    values = _numbers(table, name)
    return values is None or not by_group(values, groups)[1].any()


def is_only_mass(table: Any, name: Any, mass: NDArray[Any]) -> bool:
    """Whether a column is the masses that were made from it, up to a factor."""
    values = _numbers(table, name)
    if values is None:
        return True
    return bool(values.sum() > 0) and np.allclose(values * mass.sum(), mass * values.sum(), atol=0)


def _numbers(table: Any, name: Any) -> NDArray[np.float64] | None:
    try:
        return np.asarray(_frames.column(table, name, "").to_numpy(), np.float64)
    except (TypeError, ValueError):
        return None


def is_grouped(value: Any) -> bool:
    return type(value).__name__.endswith("GroupBy")


def frames_of(grouped: Any) -> dict[Any, Any]:
    """The frames of pandas' `groupby` or polars' `group_by`, without the columns of their keys."""
    if type(grouped).__name__ == "LazyGroupBy":
        raise ValueError("a lazy group_by has no rows yet; call collect() before group_by")
    # An unused category has a frame with no rows.
    frames = [(key, frame) for key, frame in iter(grouped) if len(frame)]
    if is_polars := hasattr(grouped, "named_by"):
        given = [*grouped.by, *grouped.named_by.values()]
        keys = [
            key for item in given for key in (item if isinstance(item, list | tuple) else [item])
        ]
        keys = [
            name
            for key in keys
            for name in (key.meta.root_names() if hasattr(key, "meta") else [key])
        ]
        if not grouped.maintain_order:
            frames.sort(key=lambda pair: [(part is None, part) for part in pair[0]])
    else:
        keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    names = [
        key if is_name(key) else getattr(key, "key", getattr(key, "name", None)) for key in keys
    ]

    def is_only_key(name: Any) -> bool:
        own = (frame[name] for _, frame in frames)
        return all(len(values.unique()) == 1 for values in own)

    if not frames or not _frames.is_frame(frames[0][1]):
        return dict(frames)
    unwanted = [
        name
        for name in names
        if is_name(name) and name in list(frames[0][1].columns) and is_only_key(name)
    ]
    return {
        key: frame.drop(unwanted) if is_polars else frame.drop(columns=unwanted)
        for key, frame in frames
    }
