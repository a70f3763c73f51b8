"""How well the classifier predicts, beside logistic regression on simple features."""

import numpy as np

import cohorts
import harness
import prwb

COHORTS = ["pd1_melanoma", "hiv", "crohn", "sc_melanoma", "all_relapse", "mil_elephant"]
SHUFFLES = 4


def ours(training, labels, clouds):
    return prwb.DistributionClassifier().fit(training, labels).predict_proba(clouds)[:, 1]


METHODS = {
    "prwb": ours,
    "Column means": cohorts.logistic(cohorts.means),
    "Log shares of 30 cells": cohorts.logistic(cohorts.shares),
    "Kernel means": cohorts.logistic(cohorts.kernel_means),
}


def task(name):
    """A cohort's clouds, its two classes, and the patients that must stay in one fold."""
    clouds, samples = cohorts.load(harness.require_data() / "cohorts" / name)
    samples = samples[samples["label"] != "HD"]
    clouds = [clouds[i] for i in samples.index]
    clouds = clouds if name.startswith("sc_") else cohorts.standardized(clouds)
    return clouds, np.unique(samples["label"], return_inverse=True)[1], samples.get("patient")


def run():
    tasks = [task(name) for name in COHORTS]
    table = harness.Table("AUC in 3 splits of 5 folds", ["Method", *COHORTS, "Mean"])
    for method, predict in METHODS.items():
        aucs = [cohorts.auc(predict, *each) for each in tasks]
        table.add(method, *(f"{auc:.3f}" for auc in [*aucs, np.mean(aucs)]))
    table.check(float(table.rows[0][-1]) >= 0.84, "the mean AUC is under 0.84")
    shuffled = [
        cohorts.auc(ours, clouds, np.random.default_rng(seed).permutation(labels), repeats=1)
        for clouds, labels, _ in tasks
        for seed in range(SHUFFLES)
    ]
    mean, error = np.mean(shuffled), np.std(shuffled) / np.sqrt(len(shuffled) - 1)
    table.notes.append(
        f"With shuffled labels prwb scores {mean:.3f}, with a standard error of {error:.3f}."
    )
    table.check(abs(mean - 0.5) <= 3 * error, "shuffled labels are predicted")
    yield table

    donors = cohorts.load(harness.require_data() / "cohorts" / "all_relapse")[0]
    table = harness.Table(
        "AUC for effects planted in all_relapse, seeds 0 to 2", ["Method", "rare", "state"]
    )
    for method, predict in METHODS.items():
        each = [
            [cohorts.auc(predict, *cohorts.plant(donors, effect, seed)[:2]) for seed in range(3)]
            for effect in table.columns[1:]
        ]
        table.add(method, *(f"{auc:.3f}" for auc in np.mean(each, axis=1)))
    table.check(
        float(table.rows[0][1]) >= 0.9 and float(table.rows[0][2]) >= 0.8,
        "a planted effect is missed",
    )
    yield table
