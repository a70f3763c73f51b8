"""A barycenter as a reference: scoring, aligning, sampling and saving."""

import json
from pathlib import Path

import numpy as np
import ot
import pandas as pd
import pytest

import prwb
from test_compare import command

MODELS = Path(__file__).parent / "models"


def batches(seed, count=5, size=400):
    """Clouds that were shifted and stretched in a hidden plane; those before it; and the axes."""
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    before = rng.normal(size=(count, size, 6))
    after = before.copy()
    after[..., :2] *= rng.uniform(0.5, 2.5, (count, 1, 2))
    after[..., :2] += 3 * rng.normal(size=(count, 1, 2))
    return list(after @ rotation.T), before, rotation


@pytest.fixture(scope="module")
def fitted():
    return prwb.barycenter(batches(0)[0])


@pytest.mark.parametrize(("seed", "size"), [(0, 400), (1, 400), (2, 6000)])
def test_aligning_undoes_the_plane_and_leaves_the_rest(fitted, seed, size):
    clouds, before, rotation = batches(seed, size=size)
    aligned = fitted.align() if seed == 0 else fitted.align(clouds)
    atoms = fitted.support @ rotation[:, :2]
    center = fitted.mass @ atoms
    spread = np.sqrt(fitted.mass @ (atoms - center) ** 2)
    outside = np.eye(6) - fitted.basis @ fitted.basis.T
    for cloud, moved, truth in zip(clouds, aligned, before):
        undone = (moved @ rotation[:, :2] - center) / spread
        assert np.sqrt(np.mean((undone - truth[:, :2]) ** 2)) < 0.2
        np.testing.assert_allclose((moved - cloud) @ outside, 0, atol=1e-12)
        assert np.std(moved @ rotation[:, 2:] - truth[:, 2:]) < 0.05
        assert len(np.unique(fitted.transform(moved).round(9), axis=0)) > 0.9 * size


def test_a_far_point_does_not_scatter_its_neighbours(fitted):
    cloud = batches(3, count=1, size=1000)[0][0]
    cloud[0] += 500 * fitted.basis[:, 0]
    inside, atoms = fitted.transform(fitted.align(cloud)), fitted.transform(fitted.support)
    assert ot.dist(inside, atoms).min(1).max() < 4


def test_atoms_and_samples_have_the_spread_of_the_clouds(fitted):
    rotation = batches(0)[2]
    drawn, atoms = fitted.sample(1500) @ rotation, fitted.support @ rotation
    variance = np.diag(np.cov(atoms.T, aweights=fitted.mass, bias=True))
    np.testing.assert_allclose(variance[2:], 1, rtol=0.15)
    np.testing.assert_allclose(drawn.var(0), [*variance[:2], 1, 1, 1, 1], rtol=0.1)
    assert np.array_equal(fitted.sample(9, seed=1), fitted.sample(9, seed=1))
    assert not np.array_equal(fitted.sample(9, seed=1), fitted.sample(9, seed=2))


def healthy(rng, count, size=300):
    scale = np.r_[3.0, 3.0, np.ones(6)]
    return [
        pd.DataFrame(rng.normal(size=(size, 8)) * scale, columns=list("abcdefgh"))
        for _ in range(count)
    ]


def test_an_abnormality_outside_the_subspace_shows_in_the_full_space():
    rng = np.random.default_rng(0)
    r = prwb.barycenter(healthy(rng, 8), basis=np.eye(8)[:, :2], fix_basis=True)
    new = healthy(rng, 30)
    ill = new[0].assign(g=new[0]["g"] + 4 * (np.arange(300) < 30))
    scores = r.score([*new, ill[ill.columns[::-1]]])
    assert scores.scores[-1] == pytest.approx(scores.scores[0])
    assert scores.full_scores[-1] > scores.full_scores[0] + 2
    assert scores.outside_scores[-1] > 4 > scores.outside_scores[:-1].max()
    assert abs(scores.outside_scores[:-1].mean()) < 0.6
    assert scores.outside_columns[-1] == "g" and "mostly by g" in repr(scores)


def test_the_cost_of_a_score_is_exact(fitted):
    cloud = batches(4, count=1, size=50)[0][0]
    costs = ot.dist(cloud @ fitted.basis, fitted.support @ fitted.basis)
    expected = ot.emd2(np.full(50, 0.02), fitted.mass, costs)
    assert fitted.score(cloud).costs == pytest.approx([expected])


@pytest.mark.parametrize(
    "options", [{"whiten": True}, {"dim": None}, {"reg": 0}, {"subspace": "per-measure"}]
)
def test_a_saved_barycenter_does_what_the_fitted_one_does(tmp_path, options):
    clouds, new = batches(0, 3, 40)[0], batches(1, 2, 30)[0]
    r = prwb.barycenter(clouds, weights=[1, 0, 2] if "reg" in options else None, **options)
    r.save(tmp_path / "r.prwb")
    loaded = prwb.load(tmp_path / "r.prwb")
    for name in ("support", "mass", "basis", "cost"):
        assert np.array_equal(getattr(loaded, name), getattr(r, name))
    assert np.array_equal(loaded.score(new).full_scores, r.score(new).full_scores)
    assert np.array_equal(loaded.align(new), r.align(new))
    assert np.array_equal(loaded.sample(20), r.sample(20))
    assert np.array_equal(loaded.transform(new[0]), r.transform(new[0]))
    means = [r.transform(x).mean(0) for x in r.align(new)]
    np.testing.assert_allclose(means, [r.mass @ r.transform(r.support)] * 2, atol=1e-7)
    assert np.isfinite(r.null_cost)


def test_apply_repeats_the_preprocessing(tmp_path):
    rng = np.random.default_rng(0)
    for folder, count in (("old", 4), ("new", 2)):
        (tmp_path / folder).mkdir()
        for i, frame in enumerate(healthy(rng, count, 60)):
            frame[list("hgfedcba") if folder == "new" else list(frame)].to_csv(
                tmp_path / folder / f"s{i}.csv", index=False
            )
    model, out = tmp_path / "m.prwb", tmp_path / "out"
    command("barycenter", tmp_path / "old", "--arcsinh", 2, "--standardize", "--save", model)
    args = ["--align", "--sample", 7, "--json", "--out", out]
    printed = json.loads(command("apply", model, tmp_path / "new", *args))
    loaded = prwb.load(model)
    new = prwb.read(tmp_path / "new", **loaded.preprocessing_)
    assert loaded.preprocessing_["arcsinh"] == 2
    np.testing.assert_allclose(printed["full_scores"], loaded.score(new).full_scores)
    aligned = pd.read_csv(out / "aligned.csv", index_col="name")
    np.testing.assert_allclose(aligned, np.vstack(loaded.align(new)))
    np.testing.assert_allclose(pd.read_csv(out / "sample.csv"), loaded.sample(7))
    with pytest.raises(ValueError, match="arcsinh=2"):
        loaded.score(prwb.read(tmp_path / "new"))


def test_the_first_format_still_opens():
    loaded = prwb.load(MODELS / "barycenter-1.prwb")
    # It is the barycenter of a square with corners (±1, ±1, 0), and of that square moved by 4 in z.
    square = pd.DataFrame({"z": 9.0, "x": [-1.0, -1, 1, 1], "y": [-1.0, 1, -1, 1]})
    np.testing.assert_allclose(loaded.align(square), square[["x", "y", "z"]].assign(z=2), atol=1e-6)
    assert loaded.score(square).scores[0] > 4


@pytest.mark.parametrize("field", ["mass", "point_mass", "sizes", "weights"])
def test_a_damaged_file_is_refused(tmp_path, field):
    file = json.loads((MODELS / "barycenter-1.prwb").read_text())
    file["model"][field].pop()
    (tmp_path / "bad.prwb").write_text(json.dumps(file))
    with pytest.raises(ValueError, match="damaged"):
        prwb.load(tmp_path / "bad.prwb")


def test_refusals(fitted):
    for use in (fitted.score, fitted.align):
        with pytest.raises(ValueError, match="dimension 3, but the barycenter has dimension 6"):
            use(np.ones((4, 3)))
        with pytest.raises(ValueError, match="NaN"):
            use([np.full((4, 6), np.nan)])
    with pytest.raises(ValueError, match="from 1 up"):
        fitted.sample(0)
    with pytest.raises(ValueError, match="GB"):
        fitted.sample(10**12)


def test_real_cells_keep_their_variance(data):
    cells = prwb.read(data / "aml")
    r = prwb.barycenter(cells, tol=1e-2)
    within = np.mean([np.var(cloud.points, axis=0) for cloud in cells], axis=0)
    atoms = np.diag(np.cov(r.support.T, aweights=r.mass, bias=True))
    aligned = np.mean([x.var(0) for x in r.align()], axis=0)
    # On a line, the barycenter's quantiles are the mean of the clouds'.
    levels = np.linspace(0, 1, 4001)[1::2]
    on_lines = np.mean([np.quantile(cloud.points, levels, axis=0) for cloud in cells], 0).var(0)
    ratios = np.sort(np.sqrt(np.diag(r.covariance) / on_lines))
    # A few cells in each sample give the last column most of its variance.
    assert ratios[0] > 0.8 and ratios[-2] < 1.25 and ratios[-1] < 1.5
    np.testing.assert_allclose(np.sqrt(atoms / on_lines), 1, atol=0.3)
    # A column inside the subspace has the barycenter's variance, which is under the clouds' mean.
    outside = (r.basis**2).sum(1) < 0.5
    assert (aligned / within)[outside].min() > 0.65
    assert (r.sample(5000).var(0) / on_lines).min() > 0.8
