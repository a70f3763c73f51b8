"""Clouds that stay partitioned across the workers of a Dask cluster.

`prwb.barycenter`, `prwb.pairwise_distances` and `prwb.DistributionKMeans` take what `distribute`
returns in place of a list of clouds. This module only carries the core's messages.
"""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

try:
    import distributed
except ImportError as error:
    raise ImportError('prwb.dask needs Dask: pip install "prwb[dask]"') from error

from prwb import _core, _frames, _groups
from prwb._clouds import Clouds, Measure, RawCloud, as_clouds, is_on_workers
from prwb._partition import Outline, Parcel, Part, prwb_task, worker_address
from prwb._saved import fitted_steps

__all__ = ["Partitioned", "Traffic", "distribute"]

# Dask's own functions have no type annotations.
_dask: Any = distributed

# Seconds between looks at Ctrl-C.
_POLL = 0.05
# How often one round may send lost data again before it gives up.
_RESENDS = 3
_LARGE_BYTES = 1 << 20


def distribute(
    clouds: Any,
    masses: Any = None,
    *,
    group: Any = None,
    partitions: int | None = None,
    client: Any = None,
) -> "Partitioned":
    """Puts clouds on the workers, checks them there, and keeps them until the result is dropped.

    Args:
        clouds: A Dask bag of clouds; futures or delayed values, each a cloud or a list of them; a
            Dask data frame; or anything that `prwb.barycenter` takes, which is scattered.
        masses: The name of a column, or for local clouds also an array for each.
        group: The column that splits a table. No group may span two partitions.
        partitions: How many parts local clouds are cut into. The default is one for each worker.
        client: A `distributed.Client`. The default is the current one.
    """
    if isinstance(clouds, Partitioned):
        if not all(a is None or a is b for a, b in zip((masses, group), clouds._given)):
            raise ValueError("give masses and group to prwb.dask.distribute")
        return clouds
    if client is None:
        try:
            client = _dask.get_client()
        except ValueError:
            raise ValueError(
                "clouds on workers need a cluster; start a distributed.Client"
            ) from None
    if not is_on_workers(clouds):
        if partitions is None:
            partitions = max(1, len(client.nthreads()))
        found = Partitioned(client, _cut(clouds, masses, group, partitions), None, None)
        found.vocabulary = getattr(clouds, "vocabulary", None)
        found.texts = getattr(clouds, "texts", None)
        return found
    names = [masses, *(group if isinstance(group, list) else [group])]
    if not all(name is None or _groups.is_name(name) for name in names):
        raise ValueError("on workers, masses and group must be names; or use prwb.Measure")
    if hasattr(clouds, "to_delayed"):
        clouds = clouds.to_delayed()
    sources = list(clouds) if isinstance(clouds, list | tuple) else [clouds]
    return Partitioned(client, client.compute(sources), masses, group)


class Traffic(NamedTuple):
    """The core's messages so far. The clouds' first trip to the workers is not among them."""

    rounds: int = 0
    sent: int = 0
    received: int = 0


class Partitioned:
    """Clouds on workers, from `distribute`.

    Attributes:
        names, columns: The names of the clouds and of their coordinates, if they have any.
    """

    def __init__(self, client: Any, sources: list[Any], masses: Any, group: Any) -> None:
        """Each of `sources` is a future, or a local list that is scattered whenever it is lost."""
        self._given = masses, group
        self.vocabulary: _core.Vocabulary | None = None
        self.texts: list[str] | None = None
        self._parts = _Parts(client, sources, masses, group)
        outlines = self._parts.outlines
        self.columns = next((part.columns for part in outlines if part.columns), None)
        for index, part in enumerate(outlines):
            if part.columns and self.columns:
                _frames.positions(part.columns, self.columns, f"partition {index}")
                _frames.positions(self.columns, part.columns, "an earlier partition")
        self.present = np.array([flag for part in outlines for flag in part.present], bool)
        self.preprocessing = [part.steps for part in outlines if part.steps]
        names = [name for part in outlines for name in part.names or ()]
        self.names = names if len(names) == self.present.sum() else None
        if group is not None and len(set(names)) < len(names):
            raise ValueError(
                f"group {Counter(names).most_common(1)[0][0]!r} spans several partitions; "
                f"bring its rows together by shuffle(on={group!r})"
            )

    @property
    def traffic(self) -> Traffic:
        """The number of rounds so far, and the bytes sent and received in them."""
        return Traffic(**self._parts.traffic)

    def clouds(self, columns: Sequence[str] | None, gaps: bool = False) -> Clouds:
        """What `as_clouds` returns. With `gaps`, items that are None are left out."""
        if not gaps and not self.present.all():
            raise ValueError(f"cloud {self.present.argmin()} is None")
        columns = self.columns if columns is None else list(columns)
        if self.columns and columns:
            _frames.positions(self.columns, columns, "the data")
        # The core takes a link wherever it takes a list.
        return Clouds(cast(list[RawCloud], _Link(self._parts, columns)), columns, self.names)

    def __len__(self) -> int:
        return len(self.present)

    def __repr__(self) -> str:
        return f"Partitioned(clouds={len(self)}, partitions={len(self._parts.outlines)})"

    def __reduce__(self) -> Any:
        raise TypeError("clouds on workers cannot be pickled")


class _Link(Sequence[RawCloud]):
    """The client's end, which crates/prwb-py/src/remote.rs drives. Indexing fetches a cloud."""

    def __init__(self, parts: "_Parts", columns: list[str] | None) -> None:
        self._parts, self._columns = parts, columns
        self._filled = [index for index, part in enumerate(parts.outlines) if part.shapes]
        self.shapes = [
            [
                (rows, len(columns) if columns and part.columns else width)
                for rows, width in part.shapes
            ]
            for part in parts.outlines
            if part.shapes
        ]
        self.sizes = [shape[0] for part in self.shapes for shape in part]
        self._places = [
            (i, j) for i, part in zip(self._filled, self.shapes) for j in range(len(part))
        ]

    def exchange(self, requests: list[bytes], threads: int | None) -> Iterator[list[bytes] | None]:
        questions = {
            i: (self._columns, request, threads) for i, request in zip(self._filled, requests)
        }
        for replies in self._parts.ask(Part.answer, questions):
            if replies is not None:
                sent, received = sum(map(len, requests)), sum(map(len, replies))
                self._parts.traffic.update(rounds=1, sent=sent, received=received)
            yield replies

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        part, place = self._places[index]
        return _last(self._parts.ask(Part.cloud, {part: (self._columns, place)}))[0]

    def __reduce__(self) -> Any:
        return _Lost, (self.sizes,)


class _Parts:
    """The futures of the partitions. The workers free their clouds when this is dropped."""

    def __init__(self, client: Any, sources: list[Any], masses: Any, group: Any) -> None:
        self._client, self._reading = client, (masses, group)
        # A future of a source is not kept, so that its worker frees it once it has been read.
        self._local = {i: source for i, source in enumerate(sources) if isinstance(source, list)}
        self._homes: dict[int, str] = {}
        self.traffic: Counter[str] = Counter()
        self.outlines: list[Outline] = []
        self.futures = [self._load(index, source) for index, source in enumerate(sources)]
        self.outlines = _last(self.ask(Part.outline, dict.fromkeys(range(len(sources)), ())))

    def ask(self, method: Any, arguments: Mapping[int, tuple[Any, ...]]) -> Iterator[Any]:
        """Calls `method` on some parts. Yields None while it waits, and then the results."""
        for _ in range(_RESENDS + 1):
            futures = []
            try:
                for index, values in arguments.items():
                    futures.append(self._submit(method, index, values))
                for results in self._gather(futures):
                    if results is None:
                        yield None
            except (CancelledError, asyncio.CancelledError):
                self._resend()
            else:
                self._homes.update(zip(arguments, (home for home, _ in results)))
                yield [result for _, result in results]
                return
            finally:
                for future in futures:
                    future.release()
        raise RuntimeError(f"workers were lost {_RESENDS + 1} times in one round")

    def _gather(self, futures: list[Any]) -> Iterator[Any]:
        """Yields None while it waits, and then the results."""
        # Dask's own timeouts are exceptions, whose tracebacks would tie the caller's frames into
        # a cycle, and so keep the clouds on the workers until a garbage collection.
        gathering = self._client.gather(futures, asynchronous=True)
        job = asyncio.run_coroutine_threadsafe(gathering, self._client.loop.asyncio_loop)
        try:
            while not wait([job], _POLL).done:
                yield None
            yield job.result()
        finally:
            job.cancel()

    def _load(self, index: int, source: Any) -> Any:
        if isinstance(source, list):
            # Left to itself, Dask may put several parts on one worker and none on another.
            workers = sorted(self._client.nthreads())
            source = self._scatter(
                Parcel(source), workers[index % len(workers)] if workers else None
            )
        return self._client.submit(Part, source, index, *self._reading, pure=False)

    def _scatter(self, value: Any, worker: str | None) -> Any:
        """Sends `value` to `worker` if that takes work, or else to any other that does."""
        for _ in range(_RESENDS + 1):
            # Unlike a scatter, a task passes over paused workers and has a cluster scale up.
            scout = self._client.submit(worker_address, pure=False, **_preferring(worker))
            address = scout.result()
            # The worker may pause or leave in the meantime.
            with suppress(_dask.TimeoutError, KeyError, OSError):
                return self._client.scatter([value], workers=[address], hash=False)[0]
        raise RuntimeError("no worker could take the clouds; they may be short of memory")

    def _submit(self, method: Any, index: int, values: tuple[Any, ...]) -> Any:
        # Dask takes a run of like tasks for loaders, and spreads them with no regard to their
        # data. Naming the worker keeps a part, and what it has cached, in one place.
        home, digest = (
            self._homes.get(index),
            self.outlines[index].digest if self.outlines else None,
        )
        # A large request would swell the task's description, which the scheduler holds.
        given = [
            self._scatter(value, home)
            if isinstance(value, bytes) and len(value) >= _LARGE_BYTES
            else value
            for value in values
        ]
        return self._client.submit(
            prwb_task, method, self.futures[index], digest, *given, pure=False, **_preferring(home)
        )

    def _resend(self) -> None:
        """Dask computes a lost partition again by itself, unless it was scattered."""
        for index, future in enumerate(self.futures):
            if future.status not in ("cancelled", "lost"):
                continue
            if index in self._local:
                self.futures[index] = self._load(index, self._local[index])
            elif future.cancelled():
                raise RuntimeError(
                    f"partition {index} was cancelled, or was scattered and lost with its worker; "
                    "give prwb.dask.distribute the local clouds, or tasks that load them"
                )


class _Lost(Sequence[RawCloud]):
    """What a pickled result has in place of a link, since it keeps no tie to the cluster."""

    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> Any:
        raise ValueError("the clouds stayed on the workers when this result was pickled")


def _preferring(worker: str | None) -> dict[str, Any]:
    return {"workers": [worker], "allow_other_workers": True} if worker else {}


def _cut(clouds: Any, masses: Any, group: Any, partitions: int) -> list[list[Measure | None]]:
    """Runs of consecutive clouds, with about equal numbers of points."""
    if partitions < 1:
        raise ValueError(f"partitions must be at least 1, but is {partitions}")
    present = [cloud is not None for cloud in clouds] if isinstance(clouds, list) else []
    if not all(present):
        clouds = [cloud for cloud in clouds if cloud is not None]
    raw, columns, names, _ = as_clouds(clouds, masses, group)
    if not raw:
        raise ValueError("no clouds were given")
    steps = fitted_steps(clouds, masses, columns)
    measures = (
        Measure(*cloud, columns, names[i] if names else None, steps) for i, cloud in enumerate(raw)
    )
    items = [next(measures) if flag else None for flag in present or [True] * len(raw)]
    sizes = np.array([1 if item is None else 1 + len(item.points) for item in items])
    shares = ((np.cumsum(sizes) - sizes / 2) * partitions / sizes.sum()).astype(int)
    edges = [0, *(np.flatnonzero(np.diff(shares)) + 1), len(items)]
    return [items[start:end] for start, end in zip(edges, edges[1:])]


def _last(steps: Iterator[Any]) -> Any:
    *_, results = steps
    return results
