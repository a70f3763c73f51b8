"""Projection robust Wasserstein barycenters, distances and clustering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from prwb._barycenter import Barycenter, barycenter
from prwb._clouds import Measure
from prwb._compare import Comparison, Population, compare
from prwb._core import __version__
from prwb._distance import Distance, distance, distance_by_dim, pairwise_distances
from prwb._images import images
from prwb._options import ConvergenceWarning
from prwb._read import DataSet, read, split
from prwb._reference import Reference, Scores
from prwb._report import Report
from prwb._review import Curves
from prwb._saved import load

if TYPE_CHECKING:
    from prwb._cluster import DistributionKMeans
    from prwb._text import TextVectorizer
    from prwb._vectors import DistributionClassifier, DistributionRegressor, DistributionVectorizer

__all__ = [
    "Barycenter",
    "Comparison",
    "ConvergenceWarning",
    "Curves",
    "DataSet",
    "Distance",
    "DistributionClassifier",
    "DistributionKMeans",
    "DistributionRegressor",
    "DistributionVectorizer",
    "Measure",
    "Population",
    "Reference",
    "Report",
    "Scores",
    "TextVectorizer",
    "__version__",
    "barycenter",
    "compare",
    "distance",
    "distance_by_dim",
    "images",
    "load",
    "pairwise_distances",
    "read",
    "split",
]

# These need scikit-learn, which takes a second to load, so they are imported on first use.
_ESTIMATORS = {
    "DistributionKMeans": "prwb._cluster",
    "TextVectorizer": "prwb._text",
    "DistributionVectorizer": "prwb._vectors",
    "DistributionClassifier": "prwb._vectors",
    "DistributionRegressor": "prwb._vectors",
}


def __getattr__(name: str) -> Any:
    if name in ("jax", "torch"):  # Each needs the package of its name, which prwb does not.
        return import_module(f"prwb.{name}")
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'prwb' has no attribute {name!r}")
    return getattr(import_module(_ESTIMATORS[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_ESTIMATORS})
