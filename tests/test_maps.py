"""Maps onto a barycenter or from one cloud to another, and what a saved barycenter holds."""

import json
import pickle

import numpy as np
import ot
import pytest
from numpy.random import default_rng as g
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import cohorts
import prwb


def test_new_points_move_as_their_cloud_did():
    a, b = g(0).normal(size=(2, 1000, 2))
    b[:, 0] += 2
    result = prwb.barycenter({"a": a, "b": b})
    assert_allclose(result.transport([[5, 0], [-1, 0]], "b"), [[4, 0], [-2, 0]], atol=0.2)
    assert_array_equal(result.transport([5, 0], 1), result.transport([[5, 0]], -1)[0])
    assert_allclose(prwb.distance(b, a).transport([[5, 0]]), [[3, 0]], atol=0.3)


@pytest.mark.parametrize("d", [2, 6])
def test_between_gaussians_the_map_is_the_closed_form(d):
    rng = g(d)
    mixings = np.eye(d) + 0.4 * rng.normal(size=(2, d, d)) / np.sqrt(d)
    x, y = rng.normal(size=(2, 5000, d)) @ mixings + [[[0]], [[3]]]
    slope, shift = ot.gaussian.empirical_bures_wasserstein_mapping(x, y)
    new = rng.normal(size=(500, d)) @ mixings[0]
    off = prwb.distance(x, y).transport(new) - (new @ slope + shift)
    assert np.sqrt((off**2).mean()) < 0.08 * y.std(0).mean()


def test_a_map_changes_shapes():
    rng = g(0)
    angles = rng.uniform(0, 2 * np.pi, 2000)
    ring = 2 * np.c_[np.cos(angles), np.sin(angles)] + 0.1 * rng.normal(size=(2000, 2))
    moved = prwb.distance(rng.normal(size=(2000, 2)), ring).transport(rng.normal(size=(1000, 2)))
    assert np.median(np.abs(np.linalg.norm(moved, axis=1) - 2)) < 0.15


def mixed_columns(rng, gain):
    """Counts with many zeros, a proportion, a positive amount, a flag and a plain column."""
    z = rng.normal(size=(1500, 5)) + gain * rng.normal(size=(1500, 1))
    stained = np.maximum(gain * z[:, 0] + gain - 1, 0)
    return np.c_[stained, 1 / (1 + np.exp(-2 * z[:, 1])), np.exp(z[:, 2]), z[:, 3] > 0, z[:, 4]]


def test_zeros_and_bounds_are_kept_and_points_move_alone():
    rng = g(0)
    result = prwb.barycenter([mixed_columns(rng, gain) for gain in (0.5, 1, 1.5)], standardize=True)
    for source, gain in enumerate((0.5, 1, 1.5)):
        new = mixed_columns(rng, gain)
        moved = result.transport(new, source)
        assert (moved[new[:, 0] == 0, 0] == 0).all() and (moved[:, 0] >= 0).all()
        assert (moved[:, 1:3] > 0).all() and (moved[:, 1] <= 1).all()
        assert_array_equal(moved[:, 3], new[:, 3])
        assert_allclose(result.transport(new[7:9], source), moved[7:9], rtol=1e-12)
    drawn = result.sample(3000)
    assert (drawn[:, :4] >= 0).all() and (drawn[:, 0] == 0).mean() > 0.3


def test_a_population_that_the_fit_never_saw_survives():
    x, y = g(0).normal(size=(2, 1000, 6))
    rare = 0.3 * g(1).normal(size=(200, 6)) + [0, 9, 0, 0, 9, 0]
    moved = prwb.barycenter([x, y + 2]).transport(rare + 2, 1)
    assert_allclose(moved.mean(0), rare.mean(0) + 1, atol=0.5)
    assert_allclose(moved.std(0), 0.3, rtol=0.2)


def test_batches_are_corrected_at_least_as_well_as_by_quantile_maps(data):
    def fit(controls):
        result = prwb.barycenter(controls)
        return [lambda x, batch=batch: result.transport(x, batch) for batch in range(len(controls))]

    left, kept = cohorts.batch_scores(fit, *cohorts.load(data / "cohorts" / "batch_cytonorm"))
    assert left < 0.348 and 0.9 < kept < 1.15


def rows_in(value, d):
    """Every run of d numbers in a saved file that could be a point."""
    if isinstance(value, dict):
        return [rows for part in value.values() for rows in rows_in(part, d)]
    if not isinstance(value, list):
        return []
    if len(value) >= d and all(isinstance(x, int | float) for x in value):
        return [np.lib.stride_tricks.sliding_window_view(np.array(value, float), d)]
    return [rows for part in value for rows in rows_in(part, d)]


def test_a_saved_barycenter_holds_no_row_and_no_mapped_copy(tmp_path):
    clouds = [g(n).normal(size=(n, 12)) + n % 3 for n in (400, 301, 302, 5, 1)]
    clouds[0][0] += 30
    result = prwb.barycenter(clouds)
    result.save(tmp_path / "model.prwb")
    saved = json.loads((tmp_path / "model.prwb").read_text())
    assert saved["version"] == 2
    held = np.vstack(rows_in(saved, 12))
    mapped = [result.transport(cloud, index) for index, cloud in enumerate(clouds[:4])]
    assert cdist(np.vstack(clouds + mapped), held).min() > 0.5

    loaded = prwb.load(tmp_path / "model.prwb")
    assert_array_equal(loaded.transport(clouds[1], 1), mapped[1])
    assert_array_equal(loaded.sample(10), result.sample(10))
    assert_array_equal(loaded.covariance, result.covariance)
    assert_array_equal(pickle.loads(pickle.dumps(result)).mean, loaded.mean)
    with pytest.raises(ValueError, match="has no map"):
        loaded.transport(clouds[4], 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.transport(np.zeros((2, 4)), 2), "one of the 2 clouds"),
        (lambda r: r.transport(np.zeros((2, 4)), "c"), '"c" is not among .* a, b'),
        (lambda r: r.transport(np.zeros((2, 3)), 0), "dimension 3"),
        (lambda r: r.transport(np.full((2, 4), np.nan), 0), "NaN"),
        (lambda r: r.quantiles([0.5, 95]), "levels must be from 0 to 1"),
        (lambda _: prwb.images([np.ones((2, 2)), np.ones((2, 3))]), "same shape"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(prwb.barycenter(dict(zip("ab", g(0).normal(size=(2, 30, 4))))))


def test_a_heavy_tail_on_a_narrow_bulk_lands_in_the_barycenters_range():
    rng = g(0)
    narrow, wide = rng.exponential(size=(2, 1000, 2)) * [[[0.01]], [[1]]]
    narrow[:4] = rng.uniform(1, 5, (4, 2))
    moved = prwb.barycenter([narrow, wide]).transport(narrow, 0)
    assert moved.max() < 2 * wide.max()
