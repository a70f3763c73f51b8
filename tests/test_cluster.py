import pickle
import subprocess
import sys

import numpy as np
import ot
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_mutual_info_score as ami

import problems
import prwb
from prwb import DistributionKMeans, Measure, _core
from prwb._options import ConvergenceWarning


def shifted(classes=3, per_class=12, n=15, d=6, gap=2.0, seed=0):
    """Gaussian clouds whose classes differ in their means."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(classes), per_class))
    centers = gap * np.linalg.qr(rng.normal(size=(d, d)))[0]
    return [centers[c] + rng.normal(size=(n, d)) for c in labels], labels


def distances_by_pot(model, clouds):
    basis = np.eye(model.n_features_in_) if model.basis_ is None else model.basis_
    return np.sqrt(
        [
            [
                ot.emd2(ot.unif(len(x)), c.mass, ot.dist(x @ basis, c.points @ basis))
                for c in model.cluster_centers_
            ]
            for x in clouds
        ]
    )


@pytest.mark.parametrize("dim", ["auto", 1, 3, None])
@pytest.mark.parametrize("init", ["linear", "random"])
def test_distances_labels_and_margins_are_those_of_exact_transport(dim, init):
    clouds, _ = shifted(classes=5, gap=1.0)
    model = DistributionKMeans(5, dim, init=init).fit(clouds)
    truth = distances_by_pot(model, clouds)
    nearest, next_nearest = np.sort(truth)[:, :2].T
    np.testing.assert_allclose(model.transform(clouds), truth, rtol=1e-9)
    np.testing.assert_array_equal(model.labels_, truth.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(clouds), model.labels_)
    np.testing.assert_allclose(model.distances_, nearest, rtol=1e-9)
    np.testing.assert_allclose(model.margins_, 1 - nearest / next_nearest, atol=1e-9)
    own = [model.cluster_centers_[c] for c in model.labels_]
    full = [ot.emd2(ot.unif(15), c.mass, ot.dist(x, c.points)) for x, c in zip(clouds, own)]
    assert model.score(clouds) == pytest.approx(-sum(full))
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


@pytest.mark.parametrize("d", [6, 40])
def test_bounds_skip_distances_without_changing_any_round(d):
    clouds, _ = shifted(classes=6, per_class=20, n=8, d=d, gap=1.2)
    options = dict(n_clusters=6, dim=None, init="random", tol=0)
    with pytest.warns(ConvergenceWarning):
        runs = [DistributionKMeans(max_iter=k, **options).fit(clouds) for k in range(1, 6)]
    for k, run in enumerate(runs, 1):
        truth = distances_by_pot(run, clouds)
        assert ami(truth.argmin(axis=1), runs[-1].history_[k]) == 1
        ratios = np.divide(*np.sort(truth)[:, :2].T)
        np.testing.assert_allclose(1 - run.margins_, ratios, atol=1e-6)
    assert (np.diff(runs[-1].costs_) <= 1e-12).all()
    assert runs[-1].n_transports_ < 0.7 * runs[-1].history_.size * 6


def test_a_centre_is_a_fixed_point_of_pots_barycenter():
    clouds, _ = shifted()
    model = DistributionKMeans(3, None, tol=0).fit(clouds)
    for c, center in enumerate(model.cluster_centers_):
        members = [x for x, label in zip(clouds, model.labels_) if label == c]
        masses = problems.uniform(members)[0]
        again = ot.lp.free_support_barycenter(members, masses, center.points, center.mass)
        np.testing.assert_allclose(again, center.points, atol=1e-9)


@pytest.mark.filterwarnings("ignore:the clusters had not settled")
@pytest.mark.parametrize("solver", ["rbcd", "rga"])
def test_the_papers_settings_assign_by_sinkhorn_in_the_full_space(solver):
    clouds, labels = shifted(gap=3)
    paper = dict(reg=1, step=0.05, solver=solver, assign_reg=0.5, atoms=16, max_iter=10)
    model = DistributionKMeans(3, 2, "per-cluster", init="random", n_init=4, **paper).fit(clouds)
    assert ami(labels, model.labels_) == 1 and model.basis_ is None
    for basis in model.bases_:
        np.testing.assert_allclose(basis.T @ basis, np.eye(2), atol=1e-9)
    for x, row in zip(clouds[:4], model.transform(clouds)):
        for center, distance in zip(model.cluster_centers_, row):
            costs = ot.dist(x, center.points)
            truth = ot.sinkhorn2(ot.unif(15), center.mass, costs, 0.5, "sinkhorn_log", stopThr=1e-5)
            assert distance**2 == pytest.approx(truth, rel=2e-3)


def test_each_cluster_finds_the_subspace_in_which_its_own_members_differ():
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    offsets = [np.eye(5)[c] * rng.normal(scale=2) + 20 * c * np.eye(5)[4] for c in labels]
    clouds = [offset + 0.3 * rng.normal(size=(12, 5)) for offset in offsets]
    model = DistributionKMeans(2, 1, "per-cluster").fit(clouds)
    np.testing.assert_array_equal(model.labels_, labels)
    assert abs(model.bases_[0][0, 0]) > 0.99 and abs(model.bases_[1][1, 0]) > 0.99
    np.testing.assert_allclose(model.transform(clouds), distances_by_pot(model, clouds))


def test_one_point_measures_give_ordinary_kmeans():
    points = np.array([x.mean(axis=0) for x in shifted(classes=4)[0]])
    model = DistributionKMeans(4, None).fit(points[:, None, :])
    assert model.inertia_ == pytest.approx(KMeans(4, n_init=10).fit(points).inertia_)


@pytest.mark.parametrize(
    "sizes, noise, least", [((60, 200), 1.0, 0.9), ((200, 20), 1.6, 0.99), ((200, 20), 3.0, 0.9)]
)
def test_classes_that_differ_only_in_shape(sizes, noise, least):
    scores = []
    for seed in range(5):
        clouds, labels = problems.shapes(50, *sizes, seed=seed, noise=noise)
        scores.append(ami(labels, DistributionKMeans(4, random_state=seed).fit_predict(clouds)))
    assert np.mean(scores) >= least


def test_classes_that_differ_in_means_covariances_or_both_means_and_shape():
    clouds, labels = shifted(classes=5, d=40, n=30)
    model = DistributionKMeans(5).fit(clouds)
    assert (ami(labels, model.labels_), model.basis_.shape) == (1, (40, 4))

    rng, labels = np.random.default_rng(0), np.repeat(np.arange(5), 15)
    clouds = [rng.normal(size=(100, 20)) * (1 + (np.arange(20) == c)) for c in labels]
    assert ami(labels, DistributionKMeans(5).fit_predict(clouds)) == 1

    clouds, labels = problems.shapes(20, 150, 10)
    far = np.arange(80) % 2
    clouds = [x + 30 * side for x, side in zip(clouds, far)]
    assert ami(2 * labels + far, DistributionKMeans(8).fit_predict(clouds)) > 0.95


@pytest.mark.parametrize(
    "make",
    [
        lambda: problems.modes(15, 200, 12, 4),
        lambda: problems.tails(15, 1000, 8),
        lambda: problems.rare(15, 1000, 8),
    ],
    ids=["modes", "tails", "rare"],
)
def test_classes_that_differ_in_several_dimensions_in_tails_or_in_a_rare_population(make):
    clouds, labels = make()
    assert ami(labels, DistributionKMeans(3).fit_predict(clouds)) > 0.85


def test_a_row_number_hides_no_clusters():
    clouds, labels = np.random.default_rng(0).normal(size=(30, 3000, 10)), np.arange(30) % 2
    clouds[labels == 1, :, 1] *= 2.5
    clouds[:, :, 0] = np.arange(3000)
    assert ami(labels, DistributionKMeans(2).fit_predict(list(clouds))) == 1


def test_a_start_on_a_sample_serves_all_the_items():
    clouds, labels = shifted(per_class=1500, n=2, gap=8)
    model = DistributionKMeans(3).fit(clouds)
    assert (model.start_labels_ >= 0).sum() == 4000
    assert ami(labels, model.labels_) == 1


def test_one_seed_gives_one_result_on_any_threads():
    clouds, _ = problems.shapes(40, 50, 8)
    one, three = (DistributionKMeans(4, threads=t).fit(clouds) for t in (1, 3))
    np.testing.assert_array_equal(one.distances_, three.distances_)
    np.testing.assert_array_equal(one.basis_, three.basis_)


@pytest.mark.parametrize("factor, shift", [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_scaling_moving_and_rotating_the_data_changes_nothing(factor, shift):
    clouds, _ = problems.shapes(10, 120, 5)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 5)))[0]
    plain = DistributionKMeans(4).fit(clouds)
    moved = DistributionKMeans(4).fit([factor * x @ rotation + shift for x in clouds])
    np.testing.assert_array_equal(moved.labels_, plain.labels_)
    np.testing.assert_allclose(moved.distances_ / factor, plain.distances_, rtol=1e-3)


@pytest.mark.parametrize("n", [10, 700])
def test_points_without_mass_and_the_scale_of_masses_do_not_count(n):
    clouds, _ = shifted(n=n, per_class=5)
    padded = [Measure(np.r_[np.full((1, 6), 99.0), x], [0] + [7] * n) for x in clouds]
    expected = DistributionKMeans(3).fit(clouds).distances_
    np.testing.assert_allclose(DistributionKMeans(3).fit(padded).distances_, expected, rtol=1e-6)


def test_layouts_and_types_do_not_count():
    clouds = [np.round(4 * x) for x in shifted()[0]]
    expected = DistributionKMeans(3).fit(clouds).distances_
    for change in (np.asfortranarray, np.float32, np.int64, lambda x: np.repeat(x, 2, 1)[:, ::2]):
        found = DistributionKMeans(3).fit([change(x) for x in clouds]).distances_
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_standardizing_is_saved_and_centres_keep_the_datas_units():
    clouds, labels = shifted(gap=4)
    units = np.array([1e4, 1, 1, 1e-3, 1, 1])
    clouds = [x * units for x in clouds]
    for scaling in ("standardize", "whiten"):
        model = DistributionKMeans(3, **{scaling: True}).fit(clouds)
        assert ami(labels, model.predict(clouds)) == 1
        mean = np.mean([x for x, c in zip(clouds, model.labels_) if c == 0], axis=(0, 1))
        center = model.cluster_centers_[0]
        np.testing.assert_allclose(center.mass @ center.points / units, mean / units, atol=1e-8)


@pytest.mark.parametrize("dim", ["auto", 2, None])
@pytest.mark.parametrize("init", ["linear", "random"])
@pytest.mark.parametrize("subspace", ["shared", "per-cluster"])
def test_as_many_clusters_as_distinct_measures_fits_them_exactly(dim, init, subspace):
    rng = np.random.default_rng(0)
    distinct = [Measure(rng.normal(size=(n, 5)), rng.random(n)) for n in (1, 2, 7, 7)]
    model = DistributionKMeans(4, dim, subspace, init=init).fit(distinct * 3)
    assert ami(np.arange(12) % 4, model.labels_) == 1
    # Per-cluster centres are entropic, and so a little blurred.
    assert model.converged_ and model.distances_.max() < (1e-7 if subspace == "shared" else 0.1)


def test_degenerate_inputs_have_the_obvious_answer():
    same = DistributionKMeans(1).fit([np.ones((4, 3))] * 5)
    assert same.cost_ == 0 and same.converged_ and not same.labels_.any()
    line = DistributionKMeans(2).fit([[0.0, 1.0], [0.1, 1.1], [5.0, 6.0]])
    assert line.labels_.tolist() == [0, 0, 1]
    np.testing.assert_allclose(line.distances_, [0.05, 0.05, 0], atol=1e-12)
    clouds, labels = shifted(gap=4)
    constant = [np.c_[x, np.full(len(x), 3.0)] for x in clouds]
    assert ami(labels, DistributionKMeans(3, 7, standardize=True).fit_predict(constant)) == 1


def test_a_cluster_that_empties_is_reseeded():
    # Reduced to their means, the first six are one point, so most random starts repeat a centre.
    clouds = [np.array([[-r], [r]]) for r in range(1, 7)] + [[[10.0]], [[20.0]]]
    emptied = 0
    for seed in range(5):
        model = DistributionKMeans(3, None, random_state=seed, init="random", atoms=1).fit(clouds)
        assert sorted(np.bincount(model.labels_)) == [1, 1, 6]
        emptied += len(set(model.history_[0])) < 3
    assert emptied
    with pytest.raises(ValueError, match="cannot fill 4 clusters"):
        DistributionKMeans(4, atoms=1).fit(clouds)


def test_the_iteration_limit_gives_a_usable_result_and_a_warning():
    with pytest.warns(ConvergenceWarning):
        model = DistributionKMeans(3, max_iter=1).fit(shifted()[0])
    assert not model.converged_ and model.n_iter_ == 1
    assert all(c.mass.sum() == pytest.approx(1) for c in model.cluster_centers_)
    assert np.isfinite(model.distances_).all()


X = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    "clouds, options, message",
    [
        ([X, X[::-1], X + 1], dict(n_clusters=3), "distinct measures is 2"),
        ([], {}, "no clouds"),
        ([X, X[:0]], {}, "cloud 1: the cloud is empty"),
        ([X, X * np.nan], {}, "cloud 1: row 0, column 0"),
        ([X, X.T], {}, "cloud 1 has dimension 3"),
        ([X, Measure(X, [1, -1, 1])], {}, "cloud 1: mass must not be negative"),
        (["a text", "another"], {}, "TextVectorizer"),
        ([X, X + 1], dict(n_clusters=0), "n_clusters"),
        ([X, X + 1], dict(n_clusters=1.5), "n_clusters"),
        ([X, X + 1], dict(n_clusters=range(1, 3)), "start at 2"),
        ([X, X + 1], dict(dim=0), "dim"),
        ([X, X + 1], dict(dim=3), "dim"),
        ([X, X + 1], dict(reg=1), "per-cluster"),
        ([X, X + 1], dict(subspace="per-cluster", reg=-1), "reg"),
        ([X, X + 1], dict(atoms=0), "atoms"),
        ([X, X + 1], dict(tol=np.nan), "tol"),
        ([X, X + 1], dict(subspace="each"), "subspace"),
    ],
)
def test_refusals_name_their_cause(clouds, options, message):
    with pytest.raises(ValueError, match=message):
        DistributionKMeans(**{"n_clusters": 2, **options}).fit(clouds)


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_resampling_finds_the_number_of_classes(classes):
    clouds, labels = shifted(classes, per_class=25, gap=3)
    model = DistributionKMeans(range(2, 8)).fit(clouds)
    assert (model.n_clusters_, ami(labels, model.labels_)) == (classes, 1)
    assert list(model.stability_) == [2, 3, 4, 5, 6, 7]
    np.testing.assert_array_equal(model.labels_, DistributionKMeans(classes).fit_predict(clouds))


def test_clouds_from_one_distribution_are_unstable():
    model = DistributionKMeans(range(2, 5)).fit(shifted(per_class=30, gap=0)[0])
    assert max(figures["stability"] for figures in model.stability_.values()) < 0.6


def test_ami_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    for size, classes in [(1, 1), (5, 1), (6, 6), (30, 3), (200, 12), (5000, 4)]:
        for noise in (0, 0.3, 1):
            a = rng.integers(classes, size=size)
            b = np.where(rng.random(size) < noise, rng.integers(4, size=size), a)
            found = _core.adjusted_mutual_information(list(zip(a.tolist(), b.tolist())))
            assert found == pytest.approx(ami(a, b), abs=1e-9)


def test_scikit_learn_conventions():
    clouds, _ = shifted()
    model = DistributionKMeans(3, atoms=8, random_state=np.random.RandomState(0))
    with pytest.raises(NotFittedError):
        model.predict(clouds)
    distances = model.fit_transform(iter(clouds))
    assert clone(model).atoms == 8 and not hasattr(clone(model), "labels_")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(clouds), distances)
    with pytest.raises(ValueError, match="fitted to dimension 6"):
        model.predict([X])


def test_columns_of_new_frames_are_matched_by_name():
    clouds, _ = shifted()
    frames = [pd.DataFrame(x, columns=list("abcdef")) for x in clouds]
    table = pd.concat(frame.assign(sample=f"s{i}") for i, frame in enumerate(frames))
    model = DistributionKMeans(3).fit(table, group="sample")
    assert model.names_[1] == "s1" and list(model.feature_names_in_) == list("abcdef")
    reordered = [frame[list("fedcba")] for frame in frames]
    np.testing.assert_array_equal(model.transform(reordered), model.transform(clouds))


def test_importing_prwb_does_not_load_scikit_learn():
    check = "import sys, prwb; assert 'sklearn' not in sys.modules; prwb.DistributionKMeans"
    subprocess.run([sys.executable, "-c", check], check=True)
    assert "TextVectorizer" in dir(prwb)
