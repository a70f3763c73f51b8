"""How long Chromium takes to open a report of 10,000 measures, and to search it."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import harness
import prwb

MEASURES = 10_000
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def reports():
    rng = np.random.default_rng(0)
    classes = np.arange(MEASURES) % 4
    clouds = [rng.normal(size=(rng.integers(4, 12), 4)) + 2 * np.eye(4)[c] for c in classes]
    yield "Barycenter", prwb.barycenter(clouds, support=20, tol=0.01).report(classes)
    yield "Clusters", prwb.DistributionKMeans(4).fit(clouds).report(classes)


def timings(browser, path):
    """Each run has a new tab, so that none gains from the last."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    opening = harness.timed(lambda: (page.goto(path.as_uri()), page.evaluate(PAINTED)), repeats=1)
    box = page.locator("input").first
    search = harness.timed(lambda: (box.fill("cloud 9876"), page.evaluate(PAINTED)), repeats=1)
    found = page.locator("tr[data-measure]").count()
    page.close()
    return opening.seconds, search.seconds, found


def run():
    if not (chromium := shutil.which("chromium")):
        raise harness.Skipped("Chromium is not on the PATH")
    table = harness.Table(
        f"Pages of {MEASURES:,} measures, best of three", ["Page", "Size", "Opens", "First search"]
    )
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser, path = playwright.chromium.launch(executable_path=chromium), Path(folder, "a.html")
        for name, report in reports():
            report.save(path)
            opening, search, found = min(timings(browser, path) for _ in range(3))
            size = harness.megabytes(path.stat().st_size)
            table.add(name, size, harness.seconds(opening), harness.seconds(search))
            table.check(found == 1, f"{name}: the search found {found} rows")
    yield table
