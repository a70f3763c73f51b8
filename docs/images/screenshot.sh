#!/bin/sh
# Makes report.png from the leukaemia samples in $PRWB_DATA. Needs Chromium and prwb's test tools.
set -eu
image="$(cd "$(dirname "$0")" && pwd)/report.png"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python -m prwb compare "$PRWB_DATA/aml" --label-file "$PRWB_DATA/aml/labels.csv" --standardize \
    --out "$work"
python - "$work/report.html" "$image" <<'END'
import shutil
import sys

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(f"file://{sys.argv[1]}")
    last = page.locator("section").nth(2).bounding_box()
    top = {"x": 0, "y": 0, "width": 1280, "height": last["y"] + last["height"] + 12}
    page.screenshot(path=sys.argv[2], clip=top, full_page=True)
END
