"""Clusters of real cohorts and of generated classes, beside k-means on simple features."""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.metrics import adjusted_mutual_info_score as ami

import cohorts
import harness
import problems
import prwb

SEEDS = range(5)
COLUMNS = ["Data", "prwb", "Its start", "k-means on the means", "k-means on log shares"]
GENERATED = [
    *(partial(problems.shapes, 50, n, d) for n in (50, 100, 200) for d in (20, 100, 300)),
    *(partial(problems.modes, 40, 200, 30, k) for k in (3, 4, 5)),
    partial(problems.tails, 40, 1000, 20),
    partial(problems.rare, 40, 1000, 20),
]


def scores(clouds, truth, seed):
    count = len(set(truth))
    model = prwb.DistributionKMeans(count, random_state=seed).fit(clouds)
    cells = MiniBatchKMeans(30, n_init=1, batch_size=2048, random_state=seed).fit(
        cohorts._pool(clouds)
    )
    rows = cohorts.means(clouds)(clouds), cohorts._log_shares(cells, clouds)
    simple = [KMeans(count, n_init=10, random_state=seed).fit_predict(each) for each in rows]
    return [ami(truth, labels) for labels in (model.labels_, model.start_labels_, *simple)]


def labelled():
    """Each cohort whose samples have classes."""
    for folder in sorted((harness.require_data() / "cohorts").iterdir()):
        clouds, samples = cohorts.load(folder)
        if samples["label"].nunique() > 1:
            scaled = clouds if folder.name.startswith("sc_") else cohorts.standardized(clouds)
            yield folder.name, scaled, samples["label"]


def run():
    table = harness.Table("AMI on generated classes, mean of 5 seeds", COLUMNS)
    for make in GENERATED:
        name = f"`{make.func.__name__}{make.args}`"
        row = np.mean([scores(*make(seed=seed), seed) for seed in SEEDS], axis=0)
        table.add(name, *(f"{score:.2f}" for score in row))
        table.check(make.func is not problems.shapes or row[0] >= 0.9, f"{name} is under 0.9")
    yield table

    table = harness.Table("AMI on real cohorts, mean of 5 seeds", COLUMNS)
    rows = {
        name: np.mean([scores(*data, seed) for seed in SEEDS], axis=0) for name, *data in labelled()
    }
    for name, row in (rows | {"Mean": np.mean(list(rows.values()), axis=0)}).items():
        table.add(name, *(f"{score:.3f}" for score in row))
    yield table
