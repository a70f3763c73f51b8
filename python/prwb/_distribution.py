"""A barycenter as a distribution, and the maps onto it."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prwb import _core
from prwb._clouds import Array, as_cloud


class Distribution(ABC):
    """The mixture of the clouds, each mapped onto the barycenter. All is in the data's units."""

    columns: list[str] | None
    _threads: int | None

    @abstractmethod
    def _fit_maps(self) -> _core.Mapping: ...

    @abstractmethod
    def _sources(self) -> Sequence[Sequence[str]]:
        """Lists with an entry per cloud, by any of which it can be named."""

    @cached_property
    def _maps(self) -> _core.Mapping:
        return self._fit_maps()

    @cached_property
    def mean(self) -> Array:
        """The mean of each column, (d,)."""
        return self._maps.fields()["mean"]

    @cached_property
    def covariance(self) -> Array:
        """(d, d). Past 256 columns, its correlations are those of their 128 leading axes."""
        return self._maps.covariance()

    def quantiles(self, levels: ArrayLike) -> Array:
        """Each column's quantiles: a row for each of `levels`, or one row for a single level."""
        found = self._maps.quantiles(np.ravel(np.asarray(levels, float)).tolist())
        return found.reshape(*np.shape(levels), found.shape[1])

    def sample(self, n: int, seed: int = 0) -> Array:
        """`n` new points drawn from the barycenter. None is a point of the input."""
        if not (0 < operator.index(n) < 2**63 and 0 <= operator.index(seed) < 2**64):
            raise ValueError(f"n must be from 1 up and seed from 0 up, but they are {n} and {seed}")
        return self._maps.sample(n, seed, self._threads)

    def transport(self, points: Any, source: int | str) -> Array:
        """Moves any points by the fitted map of one cloud, which `source` numbers or names.

        A point's image does not depend on the other points. Populations that the cloud lacked
        keep their shape, and zeros and bounds are kept.
        """
        return transported(self._maps, points, self._index(source), self.columns, self._threads)

    def _index(self, source: int | str) -> int:
        if not isinstance(source, str):
            count = self._maps.count()
            if not -count <= operator.index(source) < count:
                raise ValueError(f"source must number one of the {count} clouds, but is {source}")
            return operator.index(source) % count
        return _core.source_named(source, self._sources())


def transported(
    maps: _core.Mapping, points: Any, source: int, columns: list[str] | None, threads: int | None
) -> Array:
    """The images of some points, or of a single one."""
    is_one = (
        isinstance(points, np.ndarray | list | tuple) and np.ndim(points) == 1 and maps.dim() > 1
    )
    cloud = as_cloud(np.atleast_2d(points) if is_one else points, None, "points", columns)
    images = maps.transport(cloud, source, threads)
    return images[0] if is_one else images
