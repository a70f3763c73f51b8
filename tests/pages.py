"""A report of every kind, written by the command from data with awkward names."""

import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd

import problems
import prwb

MARKUP = "</script></svg><img src=x onerror=alert(1)>&amp;\"'\x07\u202e../"
SHOWN = MARKUP.replace("\x07", r"\u{7}").replace("\u202e", r"\u{202e}")
LONG = "2024_study_of_peripheral_blood_donor{}_panel_A_stimulated_export.fcs"
NAMES = [MARKUP, "mean", "nearest", *(LONG.format(i) for i in (3, 4))]
NAMES += [f"sample {i}" for i in range(5, 30)]
TAGS = "html head meta link title style script body header h1 h2 dl div dt dd ul li main section p"
TAGS += " b footer details summary pre  span dfn figure svg g rect path circle text"
TAGS += " table thead tbody tr th td"

ALL = ["all.csv", "--group", "name", "--label", "kind"]
QUICK = ["--dim", 2, "--support", 10, "--tol", 0.01]
TWO = ["distance", "two.csv", "--group", "name"]
# Each kind's command, how its answer starts, and more that its page must say.
KINDS = {
    "demo": (["demo", "--points", 200], "The hidden plane was found.", ["Their barycenter"]),
    "barycenter": (
        ["barycenter", *ALL, *QUICK],
        "The clouds differ by more than chance explains.",
        ["The columns behind each direction", "Outlier scores", "Convergence", "median", SHOWN],
    ),
    "scores": (["apply", "barycenter/model.prwb", *ALL], "Of 30 samples,", ["rank", SHOWN]),
    "corrected": (
        ["apply", "barycenter/model.prwb", *ALL[:3], "--source", "batch"],
        "30 samples moved onto the barycenter",
        ["Before and after", "How far each column moved", "b, after"],
    ),
    "pair": (
        [*TWO, "--dim", 2],
        "The clouds differ by more than chance explains",
        ["The distance between"],
    ),
    "dims": ([*TWO, "--dim", "1-3"], "The clouds differ", ["Cost against dim"]),
    "matrix": (["distance", *ALL], "The most alike are", ["For 30 of 30 measures", SHOWN]),
    "compare": (
        ["compare", *ALL, "--permutations", 39],
        "The groups kind 0, kind 1 and kind 2 differ",
        [
            "The columns that differ",
            "Column by column",
            "mean in kind 1",
            "The populations that differ",
            "share in kind 1",
        ],
    ),
    "clusters": (
        ["cluster", *ALL, "--clusters", "2-4"],
        "The 30 clouds fall into 3 clusters, of 10 each.",
        ["A map of the items", "an AMI of 1.00", "The number of clusters", "The centres"],
    ),
    "assigned": (["apply", "clusters/model.prwb", *ALL], "The 30 clouds fall", ["next nearest"]),
    "learn": (
        ["learn", *ALL, "--cells", 16],
        "Held-out samples can be predicted: the AUC is 1.00",
        ["the true one for 30 of 30", "What the model rests on", "column means alone"],
    ),
    "predicted": (
        ["apply", "learn/model.prwb", *ALL],
        "Of 30 samples, the prediction is kind 0 for 10, kind 1 for 10 and kind 2 for 10.",
        ["its probability", SHOWN],
    ),
    "vectors": (["apply", "vectors.prwb", *ALL], "Each of 30 samples is now", ["A map of the"]),
    "documents": (
        ["cluster", "texts.csv", "--text", "text", "--clusters", 2],
        "The 40 documents fall into 2 clusters",
        ["A map of the items", "telling words", "t0w0", SHOWN],
    ),
}


def command(*arguments, folder=None):
    words = [sys.executable, "-m", "prwb", *map(str, arguments)]
    done = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done


def write_all(folder):
    rng = np.random.default_rng(0)
    frames = [
        pd.DataFrame(
            rng.normal(size=(60, 3)) + 4 * np.eye(3)[i % 3], columns=[MARKUP, "b", "c"]
        ).assign(name=name, kind=f"kind {i % 3}", batch=NAMES[6 + i % 3])
        for i, name in enumerate(NAMES)
    ]
    pd.concat(frames).to_csv(folder / "all.csv", index=False)
    pd.concat(frames[:2]).to_csv(folder / "two.csv", index=False)
    texts = [f"{MARKUP} {text}" for text in problems.topics(40, 2)[0]]
    pd.DataFrame({"text": ["the", *texts]}).to_csv(folder / "texts.csv", index=False)
    clouds = [frame.iloc[:, :3] for frame in frames]
    prwb.DistributionVectorizer(cells=8).fit(clouds).save(folder / "vectors.prwb")
    for kind, (arguments, *_) in KINDS.items():
        command(*arguments, "--out", kind, folder=folder)


class Page(HTMLParser):
    """A page's elements, and the text that a reader without script has."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.lines = [], []
        self.feed(source)
        self.text = "\n".join(self.lines)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self.lines.append(data)


def checked(source, most_bytes=600_000):
    """The text of a page that is small, has only finite numbers, and loads nothing."""
    page = Page(source)
    tags = [tag for tag, _ in page.elements]
    assert len(source.encode()) < most_bytes
    assert set(tags) <= set(TAGS.split()) and tags.count("script") == 1
    for _, attributes in page.elements:
        assert attributes.get("href", "data:,") == "data:,"
        assert not any(name.startswith(("on", "src")) for name in attributes)
    assert not re.search(r"NaN|inf\b|url\(|@import", source.split("<script>")[0])
    return page.text
