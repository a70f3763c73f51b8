"""What reports say and hold. `test_report_browser.py` uses them in a browser."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import problems
import prwb
from pages import ALL, KINDS, LONG, Page, checked, command

QUICK = {"support": 10, "tol": 1e-2, "n_init": 1}
BLUE, ORANGE = "#2f6fde", "#ee7a1d"


def source_of(folder):
    return (folder / "report.html").read_text("utf-8")


def answer(source):
    return Page(source.split('<p class="answer">')[1].split("</p>")[0]).text


def hues(source):
    """The colours of the figures, less the greys."""
    colors = set(re.findall(r'(?:fill|stroke)="(#\w{6})"', source))
    return {color for color in colors if np.ptp(list(bytes.fromhex(color[1:]))) > 40}


def specks(figure, color):
    paths = [found for _, found in Page(figure).elements if found.get("stroke") == color]
    data = "".join(found["d"] for found in paths)
    return np.array(re.findall(r"M([\d.]+) ([\d.]+)h0", data), float)


@pytest.mark.parametrize("kind", KINDS)
def test_each_page_leads_with_its_answer_and_records_its_run(reports, kind):
    arguments, opening, expected = KINDS[kind]
    source = source_of(reports / kind)
    text = checked(source)
    assert answer(source).startswith(opening)
    expected = [*expected, " ".join(map(str, ["prwb", *arguments])), f"prwb {prwb.__version__}"]
    inputs = [reports / word for word in map(str, arguments) if word.endswith((".csv", ".prwb"))]
    expected += [f"{path.name} ({path.stat().st_size:,} bytes)" for path in inputs]
    assert [words for words in [*expected, "\nunits\n"] if words not in text] == []


@pytest.mark.parametrize("kind", KINDS)
def test_each_figure_is_a_file_that_stands_alone(reports, kind):
    source = source_of(reports / kind)
    files = {path.stem: path.read_text("utf-8") for path in (reports / kind / "figures").iterdir()}
    assert files == prwb.Report(source).figures and len(files) == source.count("<figure") > 0
    for figure in files.values():
        assert ElementTree.fromstring(figure).tag == "{http://www.w3.org/2000/svg}svg"
        assert "class=" not in figure and "currentColor" not in figure


def test_python_saves_the_figures(reports, tmp_path):
    report = prwb.Report(source_of(reports / "compare"))
    paths = report.save_figures(tmp_path / "new")
    assert sorted(paths) == sorted((tmp_path / "new").iterdir())
    assert {path.stem: path.read_text("utf-8") for path in paths} == report.figures


def test_a_term_is_explained_once_where_it_first_appears(reports):
    source = source_of(reports / "barycenter")
    for term in ("barycenter", "atom", "cost"):
        assert source.count(f"<dfn>{term}</dfn>") == 1
        parts = source.split("<body>")[1].split("<section")
        assert f"<dfn>{term}" in next(part for part in parts if re.search(rf"\b{term}s?\b", part))
    assert "<dfn>AMI" in source_of(reports / "clusters") and "<dfn>AMI" not in source


def test_no_name_is_lost_or_confused(reports):
    summary = source_of(reports / "matrix").split("<pre>")[1]
    assert re.search(r"\n  nearest  .*\n  farthest .*\n  mean  ", summary)
    figure = prwb.Report(source_of(reports / "matrix")).figures["the-distances"]
    long = {line for line in Page(figure).lines if line.startswith(LONG[:3])}
    assert len(long) == 2 and all(len(line) < 30 for line in long)


def test_a_warning_is_on_the_page(reports, tmp_path):
    done = command("distance", *ALL, "--dim", 2, "--max-iter", 2, "--out", tmp_path, folder=reports)
    assert done.stderr.startswith("warning: ")
    assert done.stderr.removeprefix("warning: ").strip() in checked(source_of(tmp_path))
    assert "Warning" not in source_of(reports / "matrix")
    clouds = problems.planted(3, 40, 4, 2)[0]
    for solve, given in [(prwb.barycenter, [clouds]), (prwb.distance, clouds[:2])]:
        with pytest.warns(prwb.ConvergenceWarning) as caught:
            result = solve(*given, dim=1, max_iter=1)
        text = checked(result.report().html)
        assert str(caught[0].message) in text
        assert re.search(rf"prwb.{solve.__name__}\(.*dim=1", text) and "max_iter=1" in text


def test_a_demo_in_too_much_noise_says_that_it_failed(tmp_path):
    printed = command("demo", "--noise", 10, "--points", 200, "--out", tmp_path).stdout
    text = checked(source_of(tmp_path))
    assert answer(source_of(tmp_path)).startswith("The hidden plane was not found.")
    assert "not found" in printed and printed.count("not a finding") == 2
    assert "The cost against chance" in text and "The columns behind each direction" not in text


def test_two_groups_have_two_colours_and_a_dot_for_each_sample():
    rng = np.random.default_rng(0)
    groups = ["ill", "well"] * 5
    clouds = [rng.normal(size=(80, 3)) + [0, 3 * (group == "ill"), 0] for group in groups]
    report = prwb.compare(clouds, groups).report()
    assert hues(report.html) == hues(prwb.barycenter(clouds).report(groups).html) == {BLUE, ORANGE}
    figure = next(svg for name, svg in report.figures.items() if "columns-that-differ-x2-p" in name)
    means = np.array([cloud[:, 1].mean() for cloud in clouds])
    assert np.corrcoef(dots_of(figure)[:, 0], means)[0, 1] > 0.99999
    assert f"ill\nmean {means[::2].mean():.3g}\nwell" in Page(figure).text


def dots_of(figure):
    """The place of each measure's dot."""
    found = [at for _, at in Page(figure).elements if "data-measure" in at]
    found.sort(key=lambda at: int(at["data-measure"]))
    return np.array([[at["cx"], at["cy"]] for at in found], float)


def test_a_population_is_told_and_drawn_with_its_share_in_each_sample():
    rng = np.random.default_rng(0)
    groups, donors = ["ill", "well"] * 8, np.repeat(range(8), 2)
    clouds = [rng.normal(size=(400, 4)) for _ in groups]
    for cloud, group in zip(clouds, groups):
        cloud[: rng.integers(100, 140) if group == "ill" else 20, 2] += 8
    result = prwb.compare(clouds, groups, blocks=donors)
    report, found = result.report(), result.populations[0]
    told = rf"\({found.name}\): its share of the points is (\S+)% in ill and (\S+)% in well"
    shares = np.array(re.search(told, report.html).groups(), float)
    np.testing.assert_allclose(shares, 100 * np.array(found.shares), rtol=5e-3)
    figure = next(iter(report.figures.values()))
    assert np.corrcoef(dots_of(figure)[:, 0], found.sample_shares)[0, 1] > 0.99999
    joins = re.findall(
        r"M([\d.]+) [\d.]+L([\d.]+) [^M]*?(?=M|\")",
        figure.split('stroke-width="0.7"')[0].split("<path")[-1],
    )
    assert_allclose(np.array(joins, float).ravel(), dots_of(figure)[:, 0])


def test_an_outcome_is_drawn_against_columns_and_predictions():
    rng = np.random.default_rng(0)
    doses = np.linspace(0, 3, 16)
    clouds = [rng.normal(size=(100, 3)) + [dose, 0, 0] for dose in doses]
    report = prwb.compare(clouds, outcome=doses).report()
    assert answer(report.html).startswith("The samples change with the outcome")
    figure = next(svg for name, svg in report.figures.items() if "columns-that-differ-x1-p" in name)
    assert np.corrcoef(dots_of(figure)[:, 1], doses)[0, 1] < -0.99999
    model = prwb.DistributionRegressor(cells=8).fit(clouds, doses)
    figure = model.report(clouds).figures["the-predictions"]
    assert np.corrcoef(dots_of(figure)[:, 0], model.predict(clouds))[0, 1] > 0.99999


def test_the_page_and_the_summary_rank_the_clouds_alike():
    clouds = list(np.random.default_rng(0).normal(size=(25, 60, 3)))
    clouds[7] = clouds[7] + [0, 3, 0]
    result = prwb.barycenter(clouds, **QUICK)
    source = result.report().html
    assert re.search(r"outliers +cloud 7 ", result.summary())
    assert re.search(r"unusual: cloud 7\b", source) and "Distance to the barycenter" not in source
    row = Page(source.split("<tr data-measure")[1].split(">", 1)[1]).lines
    assert (row[0], row[3], row[6]) == ("cloud 7", "1", "x2")


def test_the_barycenter_s_columns_are_listed_to_the_digits_that_matter():
    clouds = list(np.random.default_rng(0).normal(size=(3, 200, 2)) * [0.1, 1] + [5000, 0])
    result = prwb.barycenter(clouds, **QUICK)
    cells = Page(result.report().html.split("column by column")[1].split("<tbody>")[1]).lines
    low, high = result.quantiles([0.025, 0.975])[:, 0]
    assert_allclose([float(cells[at]) for at in (1, 3, 5)], [result.mean[0], low, high], atol=0.01)


def test_a_correction_brings_the_densities_of_the_batches_together(reports):
    def peaks(figure):
        lines = [at["d"] for _, at in Page(figure).elements if at.get("stroke-width") == "1.8"]
        curves = [np.array(re.findall(r"([\d.]+) ([\d.]+)", line), float) for line in lines]
        return [curve[curve[:, 1].argmin(), 0] for curve in curves]

    figures = prwb.Report(source_of(reports / "corrected")).figures
    before, after = (peaks(figures[f"before-and-after-b-{when}"]) for when in ("before", "after"))
    assert len(before) == len(after) == 3 and np.ptp(after) < np.ptp(before) / 3


def test_trimmed_points_are_crossed():
    x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    x[:3], y[:3] = x[:3] + [30, 0, 0], y[:3] - [0, 30, 0]
    for result in (prwb.distance(x, y, trim=0.03), prwb.barycenter([x, y], trim=0.03, **QUICK)):
        assert "3% of its mass trimmed, which left out 6 points" in checked(result.report().html)
        assert result.report().figures["the-points-that-were-left-out"].count("l6 6m") == 6


def test_a_distance_of_zero_looks_like_zero():
    report = prwb.Report.of_matrix([[0, 0, 5, 6], [0, 0, 5, 6], [5, 5, 0, 7], [6, 6, 7, 0]])
    paths = [found for tag, found in Page(report.figures["the-distances"]).elements if "d" in found]
    [white] = [found["d"] for found in paths if found["fill"] == "#fefefe"]
    cells = re.findall(r"M(\d+) \d+H(\d+)V", white)
    assert sorted(round((int(end) - int(start)) / 56) for start, end in cells) == [1, 1, 2, 2]
    cloud = np.random.default_rng(0).normal(size=(40, 3)) / 3
    assert "between x and y is 0." in checked(prwb.distance(cloud, cloud[::-1]).report().html)


def test_borderline_documents_come_first_with_their_text_and_both_clusters():
    texts, classes = problems.topics(40, 2)
    texts = [*texts, " ".join(texts[list(classes).index(topic)] for topic in set(classes))]
    model = prwb.DistributionKMeans(2).fit(prwb.TextVectorizer().fit_transform(texts))
    row = Page(model.report().html.split("<tr data-measure")[1].split(">", 1)[1]).lines
    own = model.labels_[40]
    assert [row[0], row[1][0], row[2][0]] == ["text 40", str(own), str(1 - own)]
    assert float(row[3]) == pytest.approx(model.margins_.min(), abs=1e-3)
    assert row[5].startswith(texts[40][:30])


def test_dots_stand_where_the_points_are():
    x = np.random.default_rng(0).normal(size=(30, 5))
    y = x * [1, 3, 1, 1, 1] + [6, 0, 0, 0, 0]
    result = prwb.distance(x, y)
    figure = result.report().figures["their-points"]
    drawn = np.vstack([specks(figure, BLUE), specks(figure, ORANGE)]) * [1, -1]
    true = np.vstack([result.transform(x), result.transform(y)])
    drawn, true = (np.sort(points - points.mean(axis=0), axis=0) for points in (drawn, true))
    assert_allclose(drawn, true * drawn.std() / true.std(), atol=0.2)


def test_a_million_points_make_a_small_page():
    x = np.random.default_rng(0).standard_normal((1_000_000, 3), np.float32)
    result = prwb.barycenter([x[:500_000], x[500_000:] + 1], **QUICK)
    assert "of 1,000,000 points" in checked(result.report().html)


def test_a_page_lists_every_one_of_many_measures():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(3, 2)) + 5 * (i % 3) for i in range(12_000)]
    result = prwb.barycenter(clouds, support=2, reg=5.0, tol=0.1, dim=None)
    for report in (prwb.DistributionKMeans(3).fit(clouds).report(), result.report()):
        assert "12,000 measures" in checked(report.html, most_bytes=6_000_000)
        assert report.html.count("<tr data-measure") == 12_000
    noise = rng.random((1000, 1000))
    assert "120 of the 1,000" in checked(prwb.Report.of_matrix(noise + noise.T).html, 1_000_000)


@pytest.mark.parametrize("dim", [None, 1, "auto"])
@pytest.mark.parametrize(
    "clouds",
    [
        [np.ones((1, 3))] * 2,
        [np.zeros((4, 1)), np.ones((3, 1))],
        [1e-8 * np.eye(4), 2e-8 * np.eye(4)],
        [1e6 + np.eye(3), 1e6 - np.eye(3)],
    ],
)
def test_degenerate_results_have_reports(clouds, dim):
    assert "Barycenter of 2" in checked(prwb.barycenter(clouds, dim=dim).report().html)
    assert "The two clouds" in checked(prwb.distance(*clouds, dim=dim).report().html)
    assert "in 1 cluster" in checked(prwb.DistributionKMeans(1, dim).fit(clouds).report().html)
    assert "The distances" in checked(prwb.Report.of_matrix(prwb.pairwise_distances(clouds)).html)


def test_a_notebook_gets_the_same_page_in_a_frame(tmp_path):
    clouds = problems.planted(6, 30, 4, 2)[0]
    model = prwb.DistributionKMeans(2).fit(clouds)
    by_dim = prwb.distance_by_dim(*clouds[:2], [1, 2])
    for result in [prwb.barycenter(clouds, **QUICK), prwb.distance(*clouds[:2]), by_dim, model]:
        [(tag, attributes)] = Page(result._repr_html_()).elements
        result.report().save(tmp_path / "page.html")
        assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts allow-downloads")
        assert attributes["srcdoc"] == (tmp_path / "page.html").read_text("utf-8")
    assert model._repr_mimebundle_()["text/html"] == model._repr_html_()
    assert "<iframe" not in clone(model)._repr_html_()


def test_a_model_reports_on_classes_texts_and_itself():
    texts, classes = problems.topics(40, 2)
    documents = prwb.TextVectorizer().fit_transform(["", *texts])
    model = prwb.DistributionKMeans(2).fit(documents)
    text = checked(model.report([None, *classes]).html)
    assert "an AMI of 1.00" in text and ", ".join(model.top_words(texts)[0]) in text
    assert "A model of 2 clusters" in checked(pickle.loads(pickle.dumps(model)).report().html)
    with pytest.raises(ValueError, match="classes has 40 entries, but there are 41"):
        model.report(classes)


def test_new_points_are_projected_by_name_after_the_same_scaling():
    clouds = [pd.DataFrame(x, columns=list("abcd")) for x in problems.planted(6, 30, 4, 2)[0]]
    new = clouds[5][list("dcba")]
    for used, fit in [
        (clouds[:2], lambda: prwb.distance(*clouds[:2], standardize=True)),
        (clouds, lambda: prwb.DistributionKMeans(2, dim=2, standardize=True).fit(clouds)),
    ]:
        result, pooled = fit(), np.vstack(used)
        scaled = (clouds[5].to_numpy() - pooled.mean(axis=0)) / pooled.std(axis=0)
        if isinstance(result, prwb.Distance):
            assert_allclose(result.transform(new), scaled @ result.basis, atol=1e-9)
        else:
            assert_allclose(result.project(new), scaled @ result.basis_, atol=1e-9)
