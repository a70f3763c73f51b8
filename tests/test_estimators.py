"""scikit-learn's contract. Its checks make tables, so each row is given as a cloud of one point."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array, get_tags
from sklearn.utils.estimator_checks import check_estimator

import problems
import prwb

ON_CLOUDS = [
    prwb.DistributionVectorizer,
    prwb.DistributionClassifier,
    prwb.DistributionRegressor,
    prwb.DistributionKMeans,
]
DOES_NOT_APPLY = {"check_n_features_in_after_fitting": "the refusal speaks of clouds, not of X"}


class Rows:
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


def on_rows(estimator):
    def adapted(method):
        def call(self, X, y=None, masses=None, group=None):
            clouds = X if getattr(X, "ndim", 0) == 3 else check_array(X)[:, None, :]
            return getattr(estimator, method)(
                self, clouds, *[y] * (method[:3] == "fit" or method == "score")
            )

        return call

    names = ["fit", "fit_transform", "transform", "predict", "predict_proba", "score"]
    methods = {name: adapted(name) for name in names if hasattr(estimator, name)}
    methods |= {
        name: lambda self, X, *_, call=methods[name]: call(self, X)
        for name in names[2:5]
        if name in methods
    }
    return type(
        f"{estimator.__name__}OnRows", (Rows, estimator), methods | {"__module__": __name__}
    )


ADAPTED = [on_rows(estimator) for estimator in ON_CLOUDS]
# Pickle finds a class by its name.
globals().update({estimator.__name__: estimator for estimator in ADAPTED})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ADAPTED)
def test_scikit_learns_checks_pass(estimator):
    model = estimator(n_clusters=3) if "KMeans" in estimator.__name__ else estimator(cells=8)
    results = check_estimator(model, expected_failed_checks=DOES_NOT_APPLY, on_fail=None)
    assert {
        r["check_name"]: str(r["exception"])[:200] for r in results if r["status"] == "failed"
    } == {}
    assert sum(r["status"] == "passed" for r in results) > 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*ON_CLOUDS, prwb.TextVectorizer])
def test_tags_say_that_a_table_is_no_input(estimator):
    tags = get_tags(estimator()).input_tags
    assert not tags.two_d_array and (
        tags.string if estimator is prwb.TextVectorizer else tags.three_d_array
    )
    assert {r["status"] for r in check_estimator(estimator(), on_fail=None)} == {"passed"}


@pytest.mark.parametrize(
    "model", [prwb.DistributionVectorizer(cells=4), prwb.DistributionKMeans(2)]
)
def test_a_frame_comes_out_with_a_row_for_each_cloud(model):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    model = clone(model).set_output(transform="pandas")
    found = model.fit_transform(table.assign(sample=list("pqr") * 20), group="sample")
    assert list(found.index) == list("pqr") and list(found) == list(model.get_feature_names_out())


def test_a_pipeline_of_texts_can_give_frames():
    pipeline = make_pipeline(prwb.TextVectorizer(), prwb.DistributionKMeans(3)).set_output(
        transform="pandas"
    )
    assert list(pipeline.fit_transform(problems.topics(30, 3)[0])) == list(
        pipeline.get_feature_names_out()
    )


def test_a_search_over_dim_does_not_favour_too_few():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(20, 6)) + 4 * np.eye(6)[i % 4] for i in range(48)]
    search = GridSearchCV(prwb.DistributionKMeans(4), {"dim": [1, 3]}, cv=2).fit(clouds)
    assert search.best_params_ == {"dim": 3}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dim": None, "whiten": True, "atoms": 5},
        {"dim": 1, "init": "random", "random_state": 4},
    ],
)
def test_a_loaded_clustering_reports_its_parameters(tmp_path, options):
    model = prwb.DistributionKMeans(2, **options).fit(problems.shapes(3, 20, 3)[0])
    model.save(tmp_path / "m.prwb")
    assert prwb.load(tmp_path / "m.prwb").get_params() == model.get_params()
