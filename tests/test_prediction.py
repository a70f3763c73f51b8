"""Clouds as vectors, and the predictors that rest on them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import prwb
from prwb import DistributionClassifier, DistributionRegressor, DistributionVectorizer, Measure
from test_compare import command
from test_designs import donors

MODELS = Path(__file__).parent / "models"


def test_features_are_those_that_numpy_gives():
    rng = np.random.default_rng(0)
    clouds = [
        rng.normal(size=(20_000, 3)) @ [[1, 0.6 * i, 0], [0, 1, 0], [0, 0, 1]] + 0.3 * i
        for i in range(3)
    ]
    table = DistributionVectorizer(cells=8).set_output(transform="pandas").fit_transform(clouds)
    means = np.array([x[:, 1].mean() for x in clouds])
    unit = np.ptp(means) / np.ptp(table["mean(x2)"])
    assert unit == pytest.approx(np.vstack(clouds)[:, 1].std(), rel=0.03)
    tails = [np.sort(x[:, 1])[-200:-60].mean() for x in clouds]
    np.testing.assert_allclose(
        unit * table["quantiles(x2, 0.99 to 0.997)"], tails - means, atol=0.01
    )
    units = np.vstack(clouds).std(0)
    precisions = [np.linalg.inv(np.cov((x / units).T) + 0.1 * np.eye(3)) for x in clouds]
    expected = [-p[0, 1] / np.sqrt(p[0, 0] * p[1, 1]) for p in precisions]
    np.testing.assert_allclose(np.tanh(table["correlation(x1, x2)"]), expected, atol=0.01)
    shares = np.sin(table[[f"share(region {k})" for k in range(1, 9)]]) ** 2
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("d", [1, 4, 60])
def test_a_row_depends_on_its_own_cloud_alone(d):
    clouds = list(np.random.default_rng(d).normal(size=(5, 80, d)))
    model = DistributionVectorizer(threads=1).fit(clouds)
    rows = model.transform(clouds)
    assert rows.shape == (5, len(set(model.get_feature_names_out())))
    assert np.array_equal(DistributionVectorizer(threads=3).fit_transform(clouds), rows)
    padded = Measure(np.r_[clouds[2][::-1], np.full((1, d), 99)], [7] * 80 + [0])
    np.testing.assert_allclose(model.transform([padded, 50 * clouds[0]])[0], rows[2], atol=1e-9)
    units = np.geomspace(1e-8, 1e8, d)
    moved = DistributionVectorizer().fit_transform([(x + 1e3) * units for x in clouds])
    np.testing.assert_allclose(moved, rows, atol=1e-6)


def test_a_saved_model_holds_no_point(tmp_path):
    clouds = list(np.random.default_rng(0).standard_t(2, size=(60, 1, 3)))
    DistributionVectorizer().fit(clouds).save(tmp_path / "v.prwb")
    atlas = json.loads((tmp_path / "v.prwb").read_text())["model"]
    origin, unit = np.transpose(atlas["units"])
    centers = np.reshape(atlas["cells"]["points"]["data"], (-1, 3)) * unit + origin
    assert len(centers) > 1 and min(atlas["cells"]["mass"]) >= 5 / 60 - 1e-9
    assert np.abs(centers[:, None] - np.vstack(clouds)).max(axis=2).min() > 1e-3


def study(seed, effect, count=40):
    clouds, kinds, labels = donors(seed, count)
    for cloud, kind, label in zip(clouds, kinds, labels):
        if effect == "rare":
            cloud[:6, 3] += 7 * label
        else:
            cloud[kind >= 0] += 0.15 * label
    return clouds, labels


def test_a_rare_population_is_learnt_and_named():
    model = DistributionClassifier().fit(*study(0, "rare"))
    assert model.score(*study(1, "rare")) >= 0.95
    assert model.column_importances_.argmax() == 3 and sum(
        model.importances_.values()
    ) == pytest.approx(1)
    assert model.populations_[0].name.startswith("x4 high") and model.populations_[0].favors == "1"


def test_probabilities_are_calibrated_for_a_weak_effect_and_for_none():
    (clouds, labels), (new, truth) = study(0, "broad", 80), study(1, "broad", 300)
    chances = DistributionClassifier(cells=32).fit(clouds, labels).predict_proba(new)
    assert roc_auc_score(truth, chances[:, 1]) > 0.7
    assert chances.max(axis=1).mean() == pytest.approx(
        np.mean(chances.argmax(axis=1) == truth), abs=0.08
    )
    unrelated = DistributionClassifier(cells=32).fit(clouds, np.arange(80) // 2 % 2)
    assert log_loss(np.arange(300) // 2 % 2, unrelated.predict_proba(new)) < np.log(2) + 0.05


@pytest.mark.parametrize("classes", [[10, 2, 33], ["b", "007", "a"]])
def test_several_classes_keep_their_labels_when_saved(tmp_path, classes):
    rng, labels = np.random.default_rng(0), np.array(classes * 8)
    clouds = [rng.normal(size=(60, 3)) * (1 + 2 * np.eye(3)[i % 3]) for i in range(24)]
    model = DistributionClassifier(cells=16, random_state=3).fit(clouds[:18], labels[:18])
    model.save(tmp_path / "m.prwb")
    for other in (prwb.load(tmp_path / "m.prwb"), pickle.loads(pickle.dumps(model))):
        assert list(other.predict(clouds[18:])) == list(labels[18:]) and list(
            other.classes_
        ) == sorted(classes)
        assert np.array_equal(other.predict_proba(clouds), model.predict_proba(clouds))
        assert other.get_params() == model.get_params()


def doses(seed, count=40):
    """The dose sets the spread of one column, which its mean does not show."""
    rng = np.random.default_rng(seed)
    dose = rng.uniform(100, 200, count)
    return [rng.normal(size=(300, 3)) * [1, x / 100, 1] for x in dose], dose


def test_an_amount_is_predicted():
    model = DistributionRegressor().fit(*doses(0))
    assert model.score(*doses(1)) > 0.85 and model.column_importances_.argmax() == 1


def write(folder, clouds, **design):
    (folder / "in").mkdir()
    for i, cloud in enumerate(clouds):
        np.save(folder / "in" / f"s{i:02}.npy", cloud)
    pd.DataFrame({"name": [f"s{i:02}" for i in range(len(clouds))]} | design).to_csv(
        folder / "design.csv", index=False
    )
    return ["learn", folder / "in", "--label-file", folder / "design.csv", "--cells", 32]


def test_the_command_validates_saves_and_applies(tmp_path):
    clouds, dose = doses(0, 24)
    args, out = write(tmp_path, clouds, dose=dose), tmp_path / "out"
    printed = json.loads(command(*args, "--outcome", "dose", "--json", "--out", out))
    assert (
        printed["means_score"]["value"] < 0.2 < printed["score"]["low"] < printed["score"]["value"]
    )
    np.testing.assert_allclose(
        pd.read_csv(out / "predictions.csv")["prediction"], printed["predictions"]
    )
    assert (out / "report.html").exists()
    applied = json.loads(command("apply", out / "model.prwb", tmp_path / "in", "--json"))
    np.testing.assert_allclose(
        applied["predictions"], DistributionRegressor(cells=32).fit(clouds, dose).predict(clouds)
    )
    assert "cannot be both learnt and tested" in command(*args, "--label", "dose")


def test_a_block_is_never_on_both_sides_of_a_fold(tmp_path):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(16), 3)
    levels = 2 * rng.normal(size=(16, 8))
    args = write(
        tmp_path,
        [rng.normal(size=(30, 8)) + levels[p] for p in patient],
        label=patient % 2,
        patient=patient,
    )
    leaky, sound = (
        json.loads(command(*args, *more, "--json"))["score"]
        for more in ([], ["--block", "patient"])
    )
    assert leaky["low"] > 0.8 and sound["low"] < 0.5


@pytest.mark.parametrize("kind", ["vectorizer", "predictor"])
def test_saved_files_still_open_and_damaged_ones_do_not(tmp_path, kind):
    # Both were fitted to Gaussian clouds of two columns, whose class "wide" has thrice the spread.
    model, cloud = prwb.load(MODELS / f"{kind}.prwb"), np.random.default_rng(0).normal(size=(50, 2))
    if kind == "predictor":
        assert list(model.predict([cloud, 3 * cloud])) == ["narrow", "wide"]
    else:
        spreads = model.set_output(transform="pandas").transform([cloud, 3 * cloud])["spread(x1)"]
        assert np.diff(spreads) > 0.5
    file = json.loads((MODELS / f"{kind}.prwb").read_text())
    file["model"].get("atlas", file["model"])["regions"][0] = [999]
    (tmp_path / "bad.prwb").write_text(json.dumps(file))
    with pytest.raises(ValueError, match="damaged"):
        prwb.load(tmp_path / "bad.prwb")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 0, 0, 0, 0, 0], {}, "two groups"),
        ([0, 1], {}, "2 entries"),
        ([0, 1, None, 1, 0, 1], {}, "missing"),
        ([0, 1] * 3, {"blocks": [1] * 6}, "one block"),
    ],
)
def test_refusals(labels, options, message):
    with pytest.raises(ValueError, match=message):
        DistributionClassifier().fit(donors(0, 6, 10)[0], labels, **options)
