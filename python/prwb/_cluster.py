"""k-means on distributions, as a scikit-learn estimator."""

import operator
import warnings
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin, TransformerMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from prwb import _core
from prwb._clouds import Array, Clouds, Measure, as_cloud, as_clouds, is_on_workers
from prwb._estimator import CloudEstimator, seed_of, settled
from prwb._options import ConvergenceWarning, Dim, dim_option, given
from prwb._report import Report, column_names, stamped, words
from prwb._saved import check_steps, fitted_steps
from prwb._text import as_texts, documents

Labels = NDArray[np.intp]


class _Items(NamedTuple):
    """The clouds among some items, which may include None for a text with no known word."""

    clouds: Clouds
    present: NDArray[np.bool_]

    def spread(self, values: Any, missing: float) -> NDArray[Any]:
        """`values`, which follow the clouds, with `missing` for each other item."""
        dtype = np.intp if isinstance(missing, int) else np.float64
        full = np.full((len(self.present), *np.shape(values)[1:]), missing, dtype)
        full[self.present] = values
        return full


class DistributionKMeans(ClusterMixin, TransformerMixin, CloudEstimator):  # type: ignore[misc]
    """D2 clustering: k-means on measures, under the Wasserstein distance in a subspace.

    It lowers the mean of W²(measure, its centre), where each centre is the barycenter of its
    members. docs/clustering.md has the method. An option left at None takes the default in
    brackets.

    Parameters
    ----------
    n_clusters : int, or several, such as `range(2, 9)`
        Among several, the one most stable under resampling is chosen; see `stability_`.
    dim : "auto", int or None
        The subspace's dimension. "auto" keeps the directions in which the clusters differ by more
        than chance. None is plain D2, with no projection.
    subspace : {"shared", "per-cluster"}
        "per-cluster" is the projected D2 of Huang, Ma and Lai (2021).
    atoms : int [32]
        Larger clouds are reduced to this many atoms, and no centre has more.
    init : {"linear", "random"}
        k-means on the clouds as vectors, or measures drawn at random.
    n_init : int [10 linear starts, or 1 random]
    max_iter : int [100]
    tol : float [1e-3]
        Stop once a round moves at most this share of the items and lowers the cost by no more.
    reg, solver, step :
        With per-cluster subspaces, the centres' η, solver and τ, as in `prwb.barycenter`.
    assign_reg : float [exact]
        With per-cluster subspaces, the η of assignment by Sinkhorn.
    standardize, whiten : bool
        Scale the columns to a pooled variance of one; make the within-cloud covariance the
        identity. Distances are then in the scaled units, and centres in the data's.
    random_state : int, RandomState or None
    threads : int [all cores]

    Attributes
    ----------
    labels_ : (m,) clusters, numbered from the largest; -1 for an item that is None
    distances_ : (m,) distance to that centre; NaN where the label is -1
    margins_ : (m,) 1 - that distance / the distance to the next centre
    cluster_centers_ : list of `Measure`, in the full space
    basis_ : (d, dim) shared subspace, or None
    bases_ : each centre's own (d, dim) subspace, or None for each
    cost_, inertia_ : the mean and the sum of the squared distances
    names_ : the clouds' names, if they had any
    preprocessing_ : the options with which `prwb.read` must read new files
    n_clusters_, n_iter_, converged_, n_features_in_, feature_names_in_
    start_labels_ : (m,) labels before any round; -1 for items that the start did not see
    history_, costs_ : the labels and the cost at each round, and at the end
    n_transports_ : the number of transport problems that the rounds solved
    stability_ : for several `n_clusters`, a dict of each one's figures
    """

    def __init__(
        self,
        n_clusters: int | Iterable[int] = 8,
        dim: Dim = "auto",
        subspace: Literal["shared", "per-cluster"] = "shared",
        random_state: int | np.random.RandomState | None = 0,
        *,
        atoms: int | None = None,
        init: Literal["linear", "random"] = "linear",
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        reg: float | None = None,
        solver: Literal["auto", "rbcd", "rga"] = "auto",
        step: float | None = None,
        assign_reg: float | None = None,
        standardize: bool = False,
        whiten: bool = False,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.subspace = subspace
        self.random_state = random_state
        self.atoms = atoms
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.reg = reg
        self.solver = solver
        self.step = step
        self.assign_reg = assign_reg
        self.standardize = standardize
        self.whiten = whiten
        self.threads = threads

    def fit(
        self, X: Any, y: Any = None, masses: Any = None, group: Any = None
    ) -> "DistributionKMeans":
        """Clusters arrays, frames or `Measure`s, or one table's rows by `group`. `y` is ignored."""
        options = self.get_params()
        counts, seed = _counts(options.pop("n_clusters")), seed_of(options.pop("random_state"))
        options = given(**{**options, "dim": dim_option(self.dim), "seed": seed})
        X = settled(X, masses, group)
        items = _items(X, masses, group, None)
        steps = fitted_steps(X, masses, items.clouds.columns)
        vocabulary = getattr(X, "vocabulary", None)
        saved, found = _core.fit_clusters(items.clouds.raw, counts, options, steps, vocabulary)
        self._adopt(saved)
        self._training = found["whole"], items, getattr(X, "texts", None)
        self.names_ = items.clouds.names
        self.labels_ = items.spread(found["labels"], -1)
        self.distances_ = items.spread(found["distances"], np.nan)
        self.margins_ = items.spread(found["margins"], np.nan)
        self.cost_, self.inertia_ = found["cost"], found["cost"] * len(items.clouds.raw)
        self.n_iter_, self.converged_ = found["n_iter"], found["converged"]
        start = np.full(len(items.clouds.raw), -1)
        for item, label in found["start"]:
            start[item] = label
        self.start_labels_ = items.spread(start, -1)
        self.history_ = np.array([items.spread(labels, -1) for labels in found["history"]])
        self.costs_, self.n_transports_ = found["costs"], found["n_transports"]
        self.stability_ = {figures.pop("n_clusters"): figures for figures in found["candidates"]}
        if message := self._warning():
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def fit_transform(self, X: Any, y: Any = None, masses: Any = None, group: Any = None) -> Any:
        """`fit`, and then `transform` on the same clouds."""
        X = settled(X, masses, group)
        return self.fit(X, y, masses, group).transform(X, masses, group)

    def predict(self, X: Any, masses: Any = None, group: Any = None) -> Labels:
        """The nearest centre of each cloud, or of each text if the model was fitted to texts."""
        return self._assigned(X, masses, group, "labels", -1)

    def margins(self, X: Any, masses: Any = None, group: Any = None) -> Array:
        """How clearly each belongs to its cluster: 0 on a boundary, 1 at the centre."""
        return self._assigned(X, masses, group, "margins", np.nan)

    def score(self, X: Any, y: Any = None, masses: Any = None, group: Any = None) -> float:
        """Minus the sum of the squared distances to the clouds' centres, in the full space.

        Unlike `inertia_`, it can be compared between values of `dim`.
        """
        items = self._new_items(X, masses, group)
        if not items.present.any():
            return 0.0
        return -_core.cluster_full_cost(self._saved, items.clouds.raw, self.threads)

    def transform(self, X: Any, masses: Any = None, group: Any = None) -> Any:
        """The (m, n_clusters) distances to the centres. An item that is None has a row of NaN."""
        items = self._new_items(X, masses, group)
        if not items.present.any():
            return np.full((len(items.present), self.n_clusters_), np.nan)
        distances = _core.cluster_distances(self._saved, items.clouds.raw, self.threads)
        names = None if group is None else items.clouds.names
        return self._output(items.spread(distances, np.nan), names)

    def top_words(self, texts: Iterable[str]) -> list[list[str]]:
        """The words that set each cluster's share of `texts` apart, the most telling first."""
        texts = as_texts(texts)
        labels = np.maximum(self.predict(texts), 0).tolist()
        return self._vocabulary().top_words(texts, labels, self.n_clusters_)

    def project(self, points: Any) -> Array:
        """The coordinates of `points` in the space in which clouds are assigned."""
        check_is_fitted(self)
        cloud = as_cloud(points, None, "points", self.preprocessing_.get("columns"))
        return _core.cluster_projection(self._saved, cloud)

    def report(self, classes: Iterable[Any] | None = None) -> Report:
        """The page that a notebook shows for this model. `classes` has one for each item.

        A model that was saved or pickled has left its clouds behind, and shows only its centres.
        """
        check_is_fitted(self)
        columns = column_names(self.preprocessing_.get("columns"), self.n_features_in_)
        if not hasattr(self, "_training"):
            if classes is not None:
                raise ValueError("a saved or pickled model has no items to compare with classes")
            page = _core.centers_report(self._saved, columns)
            return Report(stamped(page, "DistributionKMeans", self.get_params()))
        found, (clouds, present), texts = self._training
        kept = np.flatnonzero(present)
        known = words(classes, len(present), "classes")
        known, texts = (all and [all[i] for i in kept] for all in (known, texts))
        names = clouds.names or [f"{'text' if texts else 'cloud'} {i}" for i in kept]
        page = _core.cluster_report(found, self._saved, clouds.raw, (names, columns, known), texts)
        return Report(
            stamped(page, "DistributionKMeans", self.get_params(), clouds, self._warning())
        )

    def _warning(self) -> str | None:
        unsettled = f"the clusters had not settled after {self.n_iter_} rounds; raise max_iter"
        return None if self.converged_ else unsettled

    def _repr_html_(self) -> str:
        return self.report()._repr_html_() if hasattr(self, "_saved") else estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_training"}

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names for the columns of `transform`."""
        check_is_fitted(self)
        return np.array([f"distributionkmeans{c}" for c in range(self.n_clusters_)], dtype=object)

    @classmethod
    def _from_saved(cls, saved: _core.SavedModel) -> "DistributionKMeans":
        model = cls()
        model._adopt(saved)
        options, defaults = _core.cluster_parts(saved)["options"]
        chosen = {name: value for name, value in options.items() if value != defaults[name]}
        dim = chosen.get("dim", "auto")
        chosen["dim"] = dim["exactly"] if isinstance(dim, dict) else None if dim == "full" else dim
        model.set_params(n_clusters=model.n_clusters_, random_state=chosen.pop("seed", 0), **chosen)
        return model

    def _adopt(self, saved: _core.SavedModel) -> None:
        parts, columns = _core.cluster_parts(saved), saved.preprocessing["columns"]
        self.cluster_centers_ = [Measure(y, mass, columns) for y, mass in parts["centers"]]
        self.basis_, self.bases_ = parts["basis"], parts["bases"]
        self.n_clusters_ = len(self.cluster_centers_)
        self._keep(saved, self.cluster_centers_[0].points.shape[1])

    def _vocabulary(self) -> _core.Vocabulary:
        if (vocabulary := self._saved.vocabulary) is None:
            raise ValueError("the model was not fitted to the output of a TextVectorizer")
        return vocabulary

    def _new_items(self, X: Any, masses: Any, group: Any) -> _Items:
        check_is_fitted(self)
        X = settled(X, masses, group)
        check_steps(X, self.preprocessing_)
        if _are_texts(X):
            vocabulary = self._vocabulary()
            X = documents(vocabulary, vocabulary.transform(as_texts(X), self.threads))
        return _items(X, masses, group, self.preprocessing_.get("columns"))

    def _assigned(self, X: Any, masses: Any, group: Any, name: str, missing: float) -> NDArray[Any]:
        items = self._new_items(X, masses, group)
        if not items.present.any():
            return items.spread([], missing)
        found = _core.assign_clusters(self._saved, items.clouds.raw, self.threads)
        return items.spread(found[name], missing)


def _are_texts(X: Any) -> bool:
    is_column = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_column and any(isinstance(item, str) for item in X)


def _items(X: Any, masses: Any, group: Any, columns: list[str] | None) -> _Items:
    if is_on_workers(X):
        return _Items(X.clouds(columns, gaps=True), X.present)
    if _are_texts(X):
        raise ValueError("texts must first pass through a TextVectorizer")
    if not isinstance(X, list | tuple) or all(item is not None for item in X):
        clouds = as_clouds(X, masses, group, columns)
        if not clouds.raw:
            raise ValueError("no clouds were given")
        return _Items(clouds, np.ones(len(clouds.raw), bool))
    if masses is not None:
        raise ValueError("masses cannot be given for items that include None")
    present = np.array([item is not None for item in X])
    return _Items(as_clouds([x for x in X if x is not None], columns=columns), present)


def _counts(n_clusters: Any) -> int | list[int]:
    several = isinstance(n_clusters, Iterable)
    try:
        counts = [operator.index(count) for count in (n_clusters if several else [n_clusters])]
    except TypeError:
        counts = []
    if not counts or not all(1 <= count < 2**63 for count in counts):
        raise ValueError(f"n_clusters must be one or more positive integers, not {n_clusters!r}")
    return counts if several else counts[0]
