"""A partition of clouds on a Dask worker. `prwb.dask` has the client's end."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import distributed
import numpy as np

from prwb import _core
from prwb._clouds import Clouds, Measure, RawCloud, as_clouds
from prwb._saved import fitted_steps

# Dask's own functions have no type annotations.
_dask: Any = distributed
_PIECE_BYTES = 1 << 20


class Outline(NamedTuple):
    """All that the client knows of a partition."""

    shapes: list[tuple[int, ...]]
    present: list[bool]
    columns: list[str] | None
    names: list[str] | None
    steps: dict[str, Any]
    digest: bytes
    """Of the points, the masses and the names, in their order."""


@dataclass
class Parcel:
    """Keeps Dask from taking a list of clouds apart."""

    clouds: list[Measure | None]

    def __sizeof__(self) -> int:
        return sum(cloud.points.nbytes for cloud in self.clouds if cloud is not None)


@dataclass
class _View:
    """A partition's clouds in some choice of columns, and the core's server for them."""

    raw: list[RawCloud]
    columns: list[str] | None
    server: _core.Server | None = None

    def __reduce__(self) -> Any:
        return _View, (self.raw, self.columns)


class Part:
    """A worker's end. It is a task's result, so Dask can move it, spill it or make it again."""

    def __init__(self, source: Any, index: int, masses: Any, group: Any) -> None:
        present = None
        if isinstance(source, Parcel):
            source = source.clouds
        if group is None:
            is_one = isinstance(source, Measure) or len(getattr(source, "shape", ())) in (1, 2)
            source = [source] if is_one else source
            if not isinstance(source, Mapping):
                source = list(source)
                present = [cloud is not None for cloud in source]
                source = [cloud for cloud in source if cloud is not None]
        try:
            found = as_clouds(source, masses, group) if len(source) else Clouds([], None, None)
            self._whole = self._latest = _View(found.raw, found.columns, _core.Server(found.raw))
        except ValueError as error:
            raise ValueError(f"partition {index}: {error}") from None
        shapes = [points.shape for points, _ in found.raw]
        present = present or [True] * len(shapes)
        steps = {key: value for key, value in fitted_steps(source, masses, None).items() if value}
        digest = _digest(found.raw, (shapes, present, found.columns, found.names))
        self._index = index
        self._outline = Outline(shapes, present, found.columns, found.names, steps, digest)

    def check(self, digest: bytes | None) -> None:
        if digest not in (None, self._outline.digest):
            raise RuntimeError(
                f"partition {self._index} was computed again after its worker was lost, and its "
                "clouds or their order changed. Its tasks must give the same rows each time, "
                "which a shuffle does not: save the shuffled frame as Parquet, and read that"
            )

    def outline(self) -> Outline:
        return self._outline

    def cloud(self, columns: list[str] | None, index: int) -> RawCloud:
        return self._view(columns).raw[index]

    def answer(self, columns: list[str] | None, request: bytes, threads: int | None) -> bytes:
        worker, view = _dask.get_worker(), self._view(columns)
        task = worker.state.tasks[worker.get_current_task()]
        view.server = view.server or _core.Server(view.raw)
        threads = threads or worker.state.nthreads
        return view.server.answer(request, threads, lambda: task.state != "cancelled")

    def _view(self, columns: list[str] | None) -> _View:
        whole, latest = self._whole, self._latest
        if columns is None or whole.columns is None or whole.columns == columns:
            return whole
        if latest.columns != columns:
            named = [Measure(points, mass, whole.columns) for points, mass in whole.raw]
            self._latest = latest = _View(as_clouds(named, columns=columns).raw, columns)
            # The same columns in another order take the place of the first copy.
            if sorted(columns) == sorted(whole.columns):
                self._whole = latest
        return latest

    def __sizeof__(self) -> int:
        return sum(points.nbytes for points, _ in self._whole.raw)


def _digest(clouds: list[RawCloud], description: Any) -> bytes:
    digest = hashlib.sha256(repr(description).encode())
    for array in (array for cloud in clouds for array in cloud if array is not None):
        # In pieces, so that an array in another order is never copied whole.
        for piece in np.array_split(array, 1 + array.nbytes // _PIECE_BYTES):
            digest.update(piece.tobytes())
    return digest.digest()


def worker_address() -> str:
    return str(_dask.get_worker().address)


def prwb_task(method: Any, part: Part, digest: bytes | None, *arguments: Any) -> tuple[str, Any]:
    """The address of this worker, and the method's result if the part still has this digest."""
    part.check(digest)
    return worker_address(), method(part, *arguments)
