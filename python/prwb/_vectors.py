"""Clouds as vectors, and predictions from those, as scikit-learn estimators."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from prwb import _core
from prwb._clouds import Array, Clouds, as_clouds
from prwb._design import Samples
from prwb._estimator import CloudEstimator, RandomState, seed_of, settled
from prwb._options import given
from prwb._report import Report, names_of, stamped
from prwb._saved import check_steps, fitted_steps


@dataclass(frozen=True, eq=False)
class Driver:
    """A population that predictions rest on.

    Attributes:
        name: Such as "CD20 high, CD3 low".
        importance: Its share of the variance of the predictions.
        state: The column whose level within it matters most, or None if its share matters more.
        favors: The class that a rise in that speaks for, or "higher" or "lower" for an outcome.
        columns, offsets: The columns that set it apart, and by how many standard deviations.
        center: Its mean, in the data's units.
    """

    name: str
    importance: float
    state: str | None
    favors: str
    columns: list[str] = field(repr=False)
    offsets: list[float] = field(repr=False)
    center: list[float] = field(repr=False)


class _VectorModel(CloudEstimator):
    def __init__(
        self, cells: int = 256, random_state: RandomState = 0, *, threads: int | None = None
    ) -> None:
        self.cells = cells
        self.random_state = random_state
        self.threads = threads

    def _fit(self, X: Any, masses: Any, clouds: Clouds, design: dict[str, Any] | None) -> None:
        options = given(cells=self.cells, seed=seed_of(self.random_state), threads=self.threads)
        self._adopt(
            _core.fit_vectors(clouds.raw, design, options, fitted_steps(X, masses, clouds.columns))
        )

    def _adopt(self, saved: _core.SavedModel) -> dict[str, Any]:
        fields = _core.vector_fields(saved, saved.preprocessing["columns"])
        self._keep(saved, fields["dim"])
        return fields

    @classmethod
    def _from_saved(cls, saved: _core.SavedModel) -> Any:
        model = cls()
        options = model._adopt(saved)["options"]
        return model.set_params(cells=options["cells"], random_state=options["seed"])

    def report(
        self, X: Any, classes: Iterable[Any] | None = None, masses: Any = None, group: Any = None
    ) -> Report:
        """The page of what this model makes of the clouds `X`, with any known class of each."""
        clouds = self._clouds(X, masses, group)
        rows = _core.apply_vectors(self._saved, clouds.raw, self.threads)
        named = clouds._replace(columns=self.preprocessing_.get("columns"))
        names = names_of(named, self.n_features_in_, classes)
        page = _core.vectors_report(self._saved, rows, clouds.sizes, names)
        return Report(stamped(page, type(self).__name__, self.get_params(), clouds))

    def _apply(self, X: Any, masses: Any, group: Any) -> tuple[Array, list[str] | None]:
        clouds = self._clouds(X, masses, group)
        return _core.apply_vectors(self._saved, clouds.raw, self.threads), clouds.names

    def _clouds(self, X: Any, masses: Any, group: Any) -> Clouds:
        check_is_fitted(self)
        X = settled(X, masses, group)
        check_steps(X, self.preprocessing_)
        return as_clouds(X, masses, group, self.preprocessing_.get("columns"))


class DistributionVectorizer(TransformerMixin, _VectorModel):  # type: ignore[misc]
    """Turns each cloud into a row of named features, which any other model can take.

    `fit` gives each column a unit and divides the pooled points into cells. `transform` then uses
    every point of a cloud, and no other cloud. docs/prediction.md lists the features.

    Parameters
    ----------
    cells : int
        The most cells.
    random_state : int, RandomState or None
    threads : int, or None for all cores

    Attributes
    ----------
    preprocessing_ : the options with which `prwb.read` must read new files
    n_features_in_, feature_names_in_ : the number of the clouds' columns, and their names
    """

    def fit(
        self, X: Any, y: Any = None, masses: Any = None, group: Any = None
    ) -> "DistributionVectorizer":
        """Fits arrays, frames or `Measure`s, or one table's rows by `group`. `y` is ignored."""
        X = settled(X, masses, group)
        self._fit(X, masses, as_clouds(X, masses, group), None)
        return self

    def transform(self, X: Any, masses: Any = None, group: Any = None) -> Any:
        """A row for each cloud."""
        return self._output(*self._apply(X, masses, group))

    def fit_transform(self, X: Any, y: Any = None, masses: Any = None, group: Any = None) -> Any:
        """`fit`, and then `transform` on the same clouds."""
        X = settled(X, masses, group)
        return self.fit(X, y, masses, group).transform(X, masses, group)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names for the columns of `transform`, such as "mean(CD4)"."""
        check_is_fitted(self)
        columns = self.preprocessing_.get("columns")
        if input_features is not None:
            if columns not in (None, list(input_features)):
                raise ValueError("input_features is not equal to feature_names_in_")
            columns = [str(name) for name in input_features]
        return np.array(_core.vector_fields(self._saved, columns)["features"], dtype=object)


class _Predictor(_VectorModel):
    def _adopt(self, saved: _core.SavedModel) -> dict[str, Any]:
        fields = super()._adopt(saved)
        self.column_importances_ = fields["column_importances"]
        self.populations_ = [Driver(**found) for found in fields["populations"]]
        importances = zip(fields["features"], fields["feature_importances"].tolist())
        self.importances_ = dict(sorted(importances, key=lambda item: -item[1]))
        return fields

    def _targets(self, samples: Samples, X: Any, y: Any) -> NDArray[Any]:
        y = getattr(X, "labels", None) if y is None else y
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if not isinstance(y, str) and np.asarray(y).ndim != 1:
            y = column_or_1d(y, warn=True)
        return np.asarray(samples.values(y, "y"))


class DistributionClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """Predicts a cloud's class, with calibrated probabilities and no tuning.

    It can rest on a broad shift or on one rare population. docs/prediction.md has the method. Its
    parameters are those of `DistributionVectorizer`.

    Attributes
    ----------
    classes_ : the labels, sorted; a loaded model has them as numbers if they read as such
    column_importances_ : (d,) each column's share of the variance of the predictions
    populations_ : the regions that matter most, as `Driver`s
    importances_ : dict from each feature's name to its share, the greatest first
    preprocessing_, n_features_in_, feature_names_in_ : as in `DistributionVectorizer`
    """

    def fit(
        self, X: Any, y: Any = None, masses: Any = None, group: Any = None, blocks: Any = None
    ) -> "DistributionClassifier":
        """Fits clouds and a label for each. `blocks` names related samples."""
        X = settled(X, masses, group)
        samples = Samples(X, masses, group)
        y = self._targets(samples, X, y)
        names = samples.classes(y, "y")
        check_classification_targets(y)
        design = samples.design({"classes": names}, blocks)
        self._fit(X, masses, samples.clouds, design)
        self._order_classes(y[[names.index(name) for name in self._names]])
        return self

    def _adopt(self, saved: _core.SavedModel) -> dict[str, Any]:
        fields = super()._adopt(saved)
        self._names: list[str] = fields["classes"]
        self._order_classes(_typed(self._names))
        return fields

    def _order_classes(self, classes: NDArray[Any]) -> None:
        self._order = np.argsort(classes)
        self.classes_ = classes[self._order]

    def predict_proba(self, X: Any, masses: Any = None, group: Any = None) -> Array:
        """The probability of each of `classes_`, with a row for each cloud."""
        return self._apply(X, masses, group)[0][:, self._order]

    def predict(self, X: Any, masses: Any = None, group: Any = None) -> NDArray[Any]:
        """The likeliest class of each cloud."""
        likeliest = self.predict_proba(X, masses, group).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class DistributionRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """Predicts a number from a cloud, with no tuning.

    Its parameters and attributes are those of `DistributionClassifier`, without `classes_`.
    """

    def fit(
        self, X: Any, y: Any = None, masses: Any = None, group: Any = None, blocks: Any = None
    ) -> "DistributionRegressor":
        """Fits clouds and a number for each. `blocks` names related samples."""
        X = settled(X, masses, group)
        samples = Samples(X, masses, group)
        design = samples.design(
            {"numbers": samples.amounts(self._targets(samples, X, y), "y")}, blocks
        )
        self._fit(X, masses, samples.clouds, design)
        return self

    def predict(self, X: Any, masses: Any = None, group: Any = None) -> Array:
        """The predicted number for each cloud."""
        return self._apply(X, masses, group)[0][:, 0]


def from_saved(saved: _core.SavedModel) -> Any:
    """The estimator that a saved vectorizer or predictor is."""
    if saved.kind == "vectorizer":
        return DistributionVectorizer._from_saved(saved)
    has_classes = _core.vector_fields(saved, None)["classes"]
    return (DistributionClassifier if has_classes else DistributionRegressor)._from_saved(saved)


def _typed(names: list[str]) -> NDArray[Any]:
    """Labels that were saved as text, as the booleans or numbers that print just so."""
    for kind in ({"False": False, "True": True}.__getitem__, int, float):
        try:
            values = [kind(name) for name in names]
        except (KeyError, ValueError):
            continue
        if [str(value) for value in values] == names:
            return np.array(values)
    return np.array(names)
