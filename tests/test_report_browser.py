"""Reports, used in a real browser."""

import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import prwb
from pages import KINDS, NAMES, SHOWN

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not on the PATH")
SCREENS = [(width, theme) for width in (1280, 390) for theme in ("light", "dark")]

FAULTS = """() => {
  const faults = [], box = (element) => element.getBoundingClientRect();
  document.querySelector('body > details').open = true;
  for (const svg of document.querySelectorAll('svg')) {
    const edge = box(svg);
    if (12 * edge.width / svg.viewBox.baseVal.width < 11) faults.push(`small: ${svg.dataset.name}`);
    for (const text of svg.querySelectorAll('text')) {
      const at = box(text);
      const beyond = [edge.left - at.left, at.right - edge.right, at.bottom - edge.bottom];
      if (Math.max(...beyond) > 2) faults.push(`cut off: ${text.textContent}`);
    }
  }
  for (const table of document.querySelectorAll('.table'))
    if (table.scrollWidth > table.clientWidth + 1) faults.push('a table runs off its card');
  if (document.documentElement.scrollWidth > innerWidth) faults.push('the page is too wide');
  return faults;
}"""
# The colour of the first figure's ground, and that of its card.
GROUNDS = """() => [getComputedStyle(document.querySelector('svg rect')).fill,
  getComputedStyle(document.querySelector('section')).backgroundColor]"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab, reports):
    """Opens a kind of report or a file. The test fails if that errs, loads or pops up anything."""
    troubles = []
    listeners = {
        "pageerror": lambda error: troubles.append(error),
        "console": lambda message: troubles.append(message.text),
        "dialog": lambda dialog: (troubles.append(dialog.message), dialog.dismiss()),
        "request": lambda asked: asked.is_navigation_request() or troubles.append(asked.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(kind, width=1280, theme="light"):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media="screen", color_scheme=theme)
        tab.goto((reports / kind / "report.html" if kind in KINDS else kind).as_uri())
        return tab

    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert troubles == []


def names(page):
    return page.locator("tr[data-measure] td:first-child").all_text_contents()


def point_at(page, element, across=0.5, down=0.5):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])


@pytest.mark.parametrize("kind", KINDS)
def test_each_page_is_readable_on_each_screen_and_on_paper(visit, kind):
    page = visit(kind)
    for width, theme in SCREENS:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        assert page.evaluate(FAULTS) == [], (width, theme)
        figure, card = page.evaluate(GROUNDS)
        assert figure == card and (card == "rgb(255, 255, 255)") == (theme == "light")
    page.set_viewport_size({"width": 700, "height": 800})
    page.emulate_media(media="print")
    assert [fault for fault in page.evaluate(FAULTS) if not fault.startswith("small")] == []
    assert page.evaluate(GROUNDS)[0] == "rgb(255, 255, 255)"
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(("width", "theme"), SCREENS)
def test_a_sample_can_be_searched_for_sorted_and_pointed_at(visit, width, theme):
    page = visit("barycenter", width, theme)
    assert len(names(page)) == 12
    page.get_by_role("searchbox").fill("SAMPLE 17")
    assert names(page) == ["sample 17"]
    for figure in ("the-clouds", "outlier-scores"):
        ring = page.locator(f"[data-name={figure}] .chosen circle")
        dot = page.locator(f"[data-name={figure}] [data-measure='17']")
        assert ring.bounding_box()["x"] < dot.bounding_box()["x"] < ring.bounding_box()["x"] + 12
    point_at(page, dot)
    rank = page.locator("tr[data-measure] td[data-heading=rank]").text_content()
    expect(page.locator("#tip")).to_contain_text("sample 17 (kind 2)")
    expect(page.locator("#tip")).to_contain_text(f"rank {rank} of 30")

    page.get_by_role("searchbox").fill("onerror")
    assert names(page)[0] == SHOWN
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="distance").click()
    page.get_by_role("button", name="Show more").click()
    cells = page.locator("td[data-heading=distance]")
    distances = [float(text) for text in cells.all_text_contents()]
    assert len(distances) == 30 and distances == sorted(distances, reverse=True)
    page.get_by_role("button", name="distance").click()
    assert float(cells.first.text_content()) == distances[-1] < distances[0]


def test_the_keyboard_reaches_dots_and_their_rows(visit):
    page = visit("scores")
    page.keyboard.press("Tab")
    expect(page.locator("#tip")).to_contain_text("of 30")
    first = page.locator("#tip").text_content()
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    last = page.locator("#tip").text_content()
    assert last != first and last.startswith(page.locator("tr.chosen td").first.text_content())


def test_one_of_thousands_of_dots_can_be_found_and_pointed_at(visit, tmp_path):
    clouds = [np.array([[0.001 * i, i % 3]]) for i in range(1500)]
    prwb.DistributionKMeans(2).fit(clouds).report().save(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.get_by_role("searchbox").fill("cloud 149")
    assert names(page)[0] == "cloud 149" and len(names(page)) == 11
    page.get_by_role("searchbox").fill("cloud 1499")
    point_at(page, page.locator(".chosen circle").first)
    expect(page.locator("#tip")).to_contain_text("margin")


def test_a_cell_of_a_heat_map_tells_its_names_and_value(visit, tmp_path):
    distances = [[0, 1.5, 9], [1.5, 0, 8], [9, 8, 0]]
    prwb.Report.of_matrix(distances, NAMES[:3]).save(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    point_at(page, page.locator("[data-cells]"), across=0.9, down=0.1)
    assert page.locator("#tip").text_content() == f"{NAMES[0]} × nearest\ndistance: 9"  # noqa: RUF001
    page.mouse.move(0, 0)
    page.keyboard.press("Tab")
    expect(page.locator("#tip")).to_contain_text("distance: 0")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#tip")).to_contain_text("distance: 1.5")


def saved(page, frame, kind, folder):
    with page.expect_download() as download:
        frame.get_by_role("button", name=f"Save {kind}").first.click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


@pytest.mark.parametrize(("width", "theme"), SCREENS[::3])
def test_a_saved_figure_renders_alone_in_colours_for_paper(visit, width, theme, tmp_path):
    page = visit("barycenter", width, theme)
    svg, png = (saved(page, page, kind, tmp_path) for kind in ("SVG", "PNG"))
    assert (svg.name, png.name) == ("the-clouds.svg", "the-clouds.png")
    visit(svg, theme=theme).locator("svg").screenshot(path=tmp_path / "alone.png")
    for path, across in [(tmp_path / "alone.png", 360), (png, 1440)]:
        pixels = np.asarray(Image.open(path).convert("RGB")).astype(int)
        assert pixels.shape[1] == across and 0.5 < (pixels == 255).all(axis=2).mean() < 0.97
        for hue in ([0x2F, 0x6F, 0xDE], [0xEE, 0x7A, 0x1D], [0x12, 0xA0, 0x83]):
            assert (np.abs(pixels - hue).max(axis=2) < 8).sum() > 30


def test_the_frame_of_a_notebook_works_and_cannot_reach_the_notebook(visit, reports, tmp_path):
    report = prwb.Report((reports / "clusters/report.html").read_text("utf-8"))
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'<meta charset="utf-8"><h1>Notes</h1>{report._repr_html_()}', "utf-8")
    page = visit(notebook)
    frame = page.frames[1]
    frame.get_by_role("searchbox").fill("nearest")
    assert names(frame) == ["nearest"]
    assert saved(page, frame, "SVG", tmp_path).name == "a-map-of-the-items.svg"
    reach = "() => { try { return parent.document.title } catch (error) { return error.name } }"
    assert frame.evaluate(reach) == "SecurityError"
    assert page.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"


def test_every_row_can_be_read_without_script(browser, reports):
    page = browser.new_page(java_script_enabled=False)
    page.goto((reports / "barycenter/report.html").as_uri())
    assert page.get_by_role("searchbox").count() == 0
    assert page.locator("tr[data-measure]:visible").count() == 12
    page.get_by_text("18 more rows").click()
    assert page.locator("tr[data-measure]:visible").count() == 30
