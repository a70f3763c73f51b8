"""Turns what users call a cloud into the arrays that the core borrows."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prwb import _frames, _groups

if TYPE_CHECKING:
    from prwb.dask import Partitioned

Array = NDArray[np.float64]
RawCloud = tuple[NDArray[np.floating[Any]], Array | None]

_MANY_CLOUDS = 500
_QUICK_COPY = 256


@dataclass(frozen=True, eq=False)
class Measure:
    """Points (rows) with masses, which are equal if omitted and need not sum to one."""

    points: Any
    mass: ArrayLike | None = None
    columns: Sequence[str] | None = None
    name: str | None = None
    preprocessing: Mapping[str, Any] | None = field(default=None, repr=False)
    """The options by which `prwb.read` changed the points, which a saved model keeps."""


class Clouds(NamedTuple):
    """Clouds ready for the core, with the names that came with them."""

    raw: list[RawCloud]
    columns: list[str] | None
    names: list[str] | None
    notes: Sequence[str] = ()
    """Remarks on the columns, for a result's summary."""

    @property
    def sizes(self) -> list[int]:
        """Each cloud's number of points. Clouds on workers know theirs without being fetched."""
        return getattr(self.raw, "sizes", None) or [len(points) for points, _ in self.raw]


def numbers(values: Any, what: str, ndim: int) -> NDArray[Any]:
    """`values` as an f32 or f64 array, copied only if they are of another type."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"{array.dtype} is not supported")
        if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
            raise ValueError("some are masked")
        if array.dtype not in (np.float32, np.float64) or not array.flags.aligned:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be an array of real numbers: {error}") from None
    if array.ndim == 1 and ndim == 2:
        array = array[:, None]
    if array.ndim != ndim:
        raise ValueError(f"{what} must have {ndim} dimension(s), but has shape {array.shape}")
    return array


def doubles(values: Any, what: str, ndim: int) -> Array | None:
    """An optional argument as an f64 array."""
    return None if values is None else numbers(values, what, ndim).astype(np.float64, copy=False)


def as_cloud(
    cloud: Any, mass: ArrayLike | None, what: str, columns: Sequence[str] | None = None
) -> RawCloud:
    """One cloud. If it names its columns, those of `columns` are taken, in that order."""
    return _named_cloud(cloud, mass, what, columns)[0]


def as_clouds(
    clouds: Any, masses: Any = None, group: Any = None, columns: Sequence[str] | None = None
) -> Clouds:
    """Clouds with their columns matched by name: to `columns`, or else to each other.

    `clouds` is a sequence, a mapping from names, a frame's `groupby`, or one table that `group`
    splits. `masses` has an entry for each cloud or, for tables, is the name of a column.
    """
    if is_on_workers(clouds):
        return on_workers(clouds, masses, group).clouds(columns)
    if group is not None:
        clouds, masses = split_table(clouds, group, masses, columns)[0], None
    # Each frame of a groupby finds its own rows in one Series.
    is_shared = _groups.is_grouped(clouds) and _frames.is_series(masses)
    if is_shared and _frames.is_frame(table := clouds.obj):
        masses = _frames.aligned(masses, table, "masses")
        name, values = masses.name, numbers(masses, "masses", 1)
        if (
            isinstance(name, str)
            and _frames.has_column(table, name)
            and _groups.is_only_mass(table, name, values)
        ):
            masses = name
    clouds, names = _listed(clouds)
    is_shared |= masses is None or isinstance(masses, str)
    masses = [masses] * len(clouds) if is_shared else list(masses)
    if len(masses) != len(clouds):
        raise ValueError(f"masses has {len(masses)} entries, but there are {len(clouds)} clouds")
    raw, known = [], columns
    for i, (cloud, mass) in enumerate(zip(clouds, masses)):
        what = f"cloud {i}" if names is None else f"cloud {names[i]!r}"
        (points, mass), own = _named_cloud(cloud, mass, what, columns)
        if known is None:
            known = own
        elif own is not None and own is not known and list(own) != list(known):
            order = _frames.positions(own, known, what)
            if extra := [name for name in own if name not in set(known)]:
                raise ValueError(f"{what} has a column {extra[0]!r} that earlier clouds lack")
            points = points[:, order]
        raw.append((points, mass))
    if len(raw) > _MANY_CLOUDS:
        raw = [(_apart(points), _apart(mass)) for points, mass in raw]
    notes = _frames.counter_notes([points for points, _ in raw], known if columns is None else None)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return Clouds(raw, None if known is None else list(known), names, notes)


def _apart(array: Any) -> Any:
    """The same numbers, under a base of their own.

    Rust's borrow of an array is checked against all others of the same base, which takes
    quadratic time for the many views of one table.
    """
    if array is None or array.base is None:
        return array
    return array.copy() if array.size <= _QUICK_COPY else np.asarray(memoryview(array))


def is_on_workers(clouds: Any) -> bool:
    """Whether `clouds` is a Dask collection, or is made of futures or delayed values."""
    first = clouds[0] if isinstance(clouds, list | tuple) and clouds else clouds
    kinds = ("dask.bag", "dask.dataframe", "dask.delayed", "distributed.", "prwb.dask")
    return type(first).__module__.startswith(kinds)


def on_workers(clouds: Any, masses: Any, group: Any) -> "Partitioned":
    # Imported here because Dask is optional.
    from prwb.dask import distribute

    return distribute(clouds, masses, group=group)


def split_table(
    table: Any,
    group: Any,
    mass: Any = None,
    columns: Sequence[str] | None = None,
    label: Any = None,
    *,
    layer: str | None = None,
    exclude: Sequence[str] = (),
    by_number: bool = False,
) -> tuple[list[Measure], list[str] | None]:
    """A measure for each group of rows, and its label. See `prwb.split`."""
    table = _frames.eager(table)
    keys = [_groups.per_row(table, key, "group") for key in _groups.key_list(table, group)]
    (mass, mass_name), (label, label_name) = (
        _groups.per_row(table, given, what) for what, given in [("mass", mass), ("label", label)]
    )
    rows = table.shape[0] if hasattr(table, "shape") else len(table)
    for what, values in [*(("group", key) for key, _ in keys), ("mass", mass), ("label", label)]:
        if values is not None and len(values) != rows:
            raise ValueError(f"{what} has {len(values)} entries, but there are {rows} rows")
    groups = _groups.combined([_groups.factorize(key, "group") for key, _ in keys])
    masses = doubles(mass, "mass", 1)

    # A column that was turned into the groups, the labels or the masses is no coordinate.
    taken = [
        name
        for name in [*(name for _, name in keys), label_name]
        if name is not None and _groups.is_only_key(table, name, groups)
    ]
    if (
        masses is not None
        and mass_name is not None
        and _groups.is_only_mass(table, mass_name, masses)
    ):
        taken.append(mass_name)
    points, names = _table_points(table, columns, taken, exclude, layer, by_number)

    codes, ends = groups.codes, np.cumsum(np.bincount(groups.codes))
    # Groups that already lie together become views.
    order = slice(None) if (np.diff(codes) >= 0).all() else np.argsort(codes, kind="stable")
    points = np.ascontiguousarray(points[order])
    masses = None if masses is None else masses[order]
    measures = [
        Measure(points[start:end], None if masses is None else masses[start:end], names, name)
        for start, end, name in zip([0, *ends], ends, groups.names)
    ]
    return measures, None if label is None else _labels(label, groups)


def _table_points(
    table: Any,
    columns: Sequence[str] | None,
    taken: list[Any],
    exclude: Sequence[str],
    layer: str | None,
    by_number: bool,
) -> tuple[NDArray[Any], list[str] | None]:
    what, matrix, names = "the table", table, None
    if _frames.is_frame(table):
        labels = {str(label): label for label in table.columns}
        taken += [labels[name] for name in exclude if name in labels]
        columns = columns and [name for name in columns if name not in exclude]
        exclude = [name for name in exclude if name not in labels]
    if _frames.is_table(table):
        matrix, names = _frames.coordinates(table, what, columns, taken, layer, by_number)
    if exclude or (by_number and columns and not _frames.is_table(table)):
        matrix = matrix.tocsr() if _frames.is_sparse(matrix) else numbers(matrix, what, 2)
        known = names or [str(j) for j in range(matrix.shape[1])]
        unwanted = set(_frames.positions(known, exclude, what)) if exclude else set()
        chosen = (
            _frames.positions(known, columns, what) if columns and not names else range(len(known))
        )
        kept = [j for j in chosen if j not in unwanted]
        matrix, names = matrix[:, kept], names and [names[j] for j in kept]
    points = numbers(_frames.dense(matrix, what), what, 2)
    _check_finite(points, names, what)
    return points, names


def _labels(values: Any, groups: _groups.Keys) -> list[str]:
    labels = _groups.factorize(values, "label")
    chosen, differs = _groups.by_group(labels.codes, groups)
    if differs.any():
        name = groups.names[groups.codes[differs.argmax()]]
        raise ValueError(f"the rows of group {name!r} differ in label")
    return [labels.names[code] for code in chosen]


def _listed(clouds: Any) -> tuple[list[Any], list[str] | None]:
    """The clouds one by one, and their names if all have one."""
    if type(clouds) not in (list, tuple):
        if _frames.is_table(clouds):
            raise ValueError("one table needs group=, the column that tells its clouds apart")
        if _groups.is_grouped(clouds):
            clouds = _groups.frames_of(clouds)
        if isinstance(clouds, Mapping):
            return list(clouds.values()), [_groups.name_of(key) for key in clouds]
        if isinstance(clouds, str) or not isinstance(clouds, Iterable):
            raise ValueError("clouds must be a list of arrays or frames; prwb.read reads files")
        clouds = list(clouds)
    if clouds and all(isinstance(cloud, Measure) and cloud.name is not None for cloud in clouds):
        return clouds, [str(cloud.name) for cloud in clouds]
    return clouds, None


def _named_cloud(
    cloud: Any, mass: Any, what: str, wanted: Sequence[str] | None
) -> tuple[RawCloud, Sequence[str] | None]:
    """A cloud's points and masses, and the names of its columns."""
    names = None
    if isinstance(cloud, Measure):
        cloud, names, mass = cloud.points, cloud.columns, cloud.mass if mass is None else mass
    if type(cloud) is np.ndarray and not isinstance(mass, str):
        points = numbers(cloud, what, 2)
    else:
        cloud, taken = _frames.eager(cloud), [mass] if isinstance(mass, str) else []
        if taken:
            mass = _frames.column(cloud, mass, f"the mass of {what}")
        mass = _frames.aligned(mass, cloud, f"the mass of {what}")
        if is_table := _frames.is_table(cloud):
            cloud, own = _frames.coordinates(cloud, what, None if names else wanted, taken)
            names = own if names is None else names
        points = numbers(_frames.dense(cloud, what), what, 2)
        if is_table and (names is None or len(names) == points.shape[1]):
            _check_finite(points, names, what)
    if names is not None:
        if len(names) != points.shape[1]:
            raise ValueError(f"{what} has {points.shape[1]} columns, but {len(names)} names")
        if wanted is not None and list(names) != list(wanted):
            points, names = points[:, _frames.positions(names, wanted, what)], wanted
    return (points, None if mass is None else doubles(mass, f"the mass of {what}", 1)), names


def _check_finite(points: NDArray[Any], names: Sequence[str] | None, what: str) -> None:
    """Names a bad cell as the table does. The core would know only its place in a cloud."""
    if not (finite := np.isfinite(points)).all():
        i, j = np.argwhere(~finite)[0]
        cause = "missing or NaN" if np.isnan(points[i, j]) else "infinite"
        column = j if names is None else repr(names[j])
        raise ValueError(f"{what}, row {i} (counted from 0), column {column} is {cause}")
