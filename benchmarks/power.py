"""What `compare` and `score` find, and how often they raise a false alarm."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import ttest_ind
from sklearn.metrics import roc_auc_score

import cohorts
import harness
import prwb

PLANTED, SEEDS = ["crohn", "pd1_melanoma", "all_relapse"], range(6)
NULL_RUNS, DRIFT_RUNS, LEVEL = 400, 100, 0.05


def run():
    yield unusual_donors()
    yield from planted()
    yield false_alarms()
    yield studies()
    yield drift()


def cohort(name):
    return cohorts.load(harness.require_data() / "cohorts" / name)


def percent(flags):
    return f"{np.mean(flags):.1%}"


def by_means(clouds, labels):
    """A t-test on each column's means, with Bonferroni's correction."""
    means = np.array([x.mean(0) for x in clouds])
    return means.shape[1] * ttest_ind(means[labels == 0], means[labels == 1]).pvalue.min()


def by_cell(clouds, labels):
    """Each point's t statistic for the log share of its k-means cell."""
    cells = cohorts._cells(clouds, 30)
    shares = cohorts._log_shares(cells, clouds)
    return ttest_ind(shares[labels == 1], shares[labels == 0]).statistic[
        cells.predict(np.vstack(clouds))
    ]


def planted():
    effects, found, aucs = ["none", *cohorts.EFFECTS], {}, {}
    for donors in (cohort(name)[0] for name in PLANTED):
        for seed, effect in ((seed, effect) for seed in SEEDS for effect in effects):
            clouds, labels, changed = cohorts.plant(donors, effect, seed)
            ours = prwb.compare(clouds, labels)
            for method, p in ({"prwb": ours.p_value} | cohorts.p_values(clouds, labels)).items():
                found.setdefault(method, dict.fromkeys(effects, 0))[effect] += p <= LEVEL
            if effect in ("rare", "state"):
                scores = ours.point_scores(np.vstack(clouds)), by_cell(clouds, labels)
                aucs.setdefault(effect, []).append(
                    [roc_auc_score(np.concatenate(changed), s) for s in scores]
                )
    table = harness.Table("Runs with p ≤ 0.05, of 18", ["Test", *effects, "Effects, of 90"])
    for method, counts in found.items():
        table.add(method, *counts.values(), sum(counts.values()) - counts["none"])
    table.check(table.rows[0][-1] >= 66, "fewer than 66 planted effects were found")
    yield table
    table = harness.Table(
        "Median AUC for the changed cells", ["Effect", "`point_scores`", "Shares of 30 cells"]
    )
    for effect, runs in (aucs | {"both": aucs["rare"] + aucs["state"]}).items():
        table.add(effect, *(f"{auc:.3f}" for auc in np.median(runs, axis=0)))
        table.check(np.median(runs, axis=0)[0] >= 0.9, f"{effect}: the AUC is under 0.9")
    yield table


def false_alarms():
    donors = [cohort(name)[0] for name in PLANTED]

    def random_labels(rng):
        own = donors[rng.integers(len(donors))]
        return [own[i][:1000] for i in rng.permutation(len(own))[:20]], np.arange(20) % 2, {}

    def uneven_sizes(rng):
        return [rng.normal(size=(n, 5)) for n in [30] * 4 + [300] * 12], np.arange(16) // 4 > 0, {}

    def batches(rng):
        clouds, labels = cohorts.standardized(random_labels(rng)[0]), np.arange(20) // 10
        batch, shift = labels ^ (np.arange(20) % 5 == 0), rng.normal(size=clouds[0].shape[1])
        return [x + b * shift for x, b in zip(clouds, batch)], labels, {"blocks": batch}

    def covariate(rng):
        clouds, labels = cohorts.standardized(random_labels(rng)[0]), np.arange(20) % 2
        age, shift = labels + rng.normal(size=20), 0.3 * rng.normal(size=clouds[0].shape[1])
        return [x + a * shift for x, a in zip(clouds, age)], labels, {"covariates": age}

    cases = {
        "Real donors, labelled at random": random_labels,
        "4 samples of 30 points against 12 of 300": uneven_sizes,
        "Batches that follow the groups 80:20, as `blocks`": batches,
        "A covariate that follows the groups, as `covariates`": covariate,
    }
    table = harness.Table(
        f"False alarms at 0.05, in {NULL_RUNS} runs", ["Samples", "prwb", "t-tests on the means"]
    )
    for name, make in cases.items():
        runs = (make(np.random.default_rng(seed)) for seed in range(NULL_RUNS))
        p = np.array(
            [(prwb.compare(x, y, **design).p_value, by_means(x, y)) for x, y, design in runs]
        )
        table.add(name, *map(percent, p.T <= LEVEL))
        table.check(np.mean(p[:, 0] <= LEVEL) <= 0.08, f"{name}: over 8% were false alarms")
    return table


def studies():
    table = harness.Table(
        "Real studies", ["Study", "Blocks", "p-value", "Without them", "Populations"]
    )
    for name, block in [
        ("bcr_xl", "donor"),
        ("sc_panobinostat", "patient"),
        ("pd1_melanoma", "batch"),
    ]:
        clouds, samples = cohort(name)
        samples = samples[samples["label"] != "HD"]
        clouds = [clouds[i] for i in samples.index]
        found, plain = (
            prwb.compare(clouds, samples["label"], blocks=b) for b in (samples[block], None)
        )
        table.add(
            name, block, f"{found.p_value:.3g}", f"{plain.p_value:.3g}", len(found.populations)
        )
    return table


def kernel_tests(x, y, rng):
    """The p-values of MMD, with a Gaussian kernel of the median width, and of the energy test."""
    distances, signs = cdist(*[np.vstack([x, y])] * 2), np.repeat([1, -1], len(x))
    signs = np.array([signs, *(rng.permutation(signs) for _ in range(999))])
    kernels = np.exp(-((distances / np.median(distances)) ** 2)), -distances
    statistics = [(signs @ kernel * signs).sum(1) for kernel in kernels]
    return [np.mean(each >= each[0]) for each in statistics]


def drift(size=200):
    digits = [np.load(harness.require_data() / "digits" / f"{i}.npy") for i in range(4)]
    mean, spread, even = (
        np.vstack(digits[:3]).mean(0),
        np.vstack(digits[:3]).std(0),
        [1 / 3] * 3 + [0],
    )
    cases = {
        "None": (even, lambda y, rng: y),
        "A shift of 0.05 sd per column": (
            even,
            lambda y, rng: y + 0.05 * spread * rng.normal(size=len(mean)),
        ),
        "A scaling by 1.06": (even, lambda y, rng: mean + 1.06 * (y - mean)),
        "A class grows from 33% to 44%": ([0.44, 0.28, 0.28, 0], lambda y, rng: y),
        "A new class of 4%": ([0.32, 0.32, 0.32, 0.04], lambda y, rng: y),
    }
    title = f"Drift found between {size} and {size} digits, in {DRIFT_RUNS} runs"
    table = harness.Table(title, ["Drift", "prwb", "MMD", "Energy test"])
    for name, (shares, change) in cases.items():
        p = []
        for rng in map(np.random.default_rng, range(1000, 1000 + DRIFT_RUNS)):
            each = list(zip(map(rng.permutation, digits), *rng.multinomial(size, [even, shares])))
            x = np.vstack([images[:a] for images, a, _ in each])
            y = change(np.vstack([images[a : a + b] for images, a, b in each]), rng)
            p.append([prwb.compare([x, y]).p_value, *kernel_tests(x, y, rng)])
        table.add(name, *map(percent, np.transpose(p) <= LEVEL))
    return table


def unusual_donors(references=20):
    def generated(rng):
        return [rng.normal(size=(1000, 10)) + 0.1 * rng.normal(size=10) for _ in range(40)]

    def real(name, label):
        clouds, samples = cohort(name)
        clouds = cohorts.standardized(
            [x for x, own in zip(clouds, samples["label"]) if own == label]
        )
        return lambda rng: [clouds[i][:2000] for i in rng.permutation(len(clouds))[:40]]

    cases = [("Generated", generated, 10), ("Generated", generated, 20)]
    columns = [
        "Donors",
        "In the reference",
        "Healthy",
        "With 2% moved by 8 sd",
        "The same, by a mean 3 sd out",
    ]
    table = harness.Table(f"New donors called unusual, over {references} references", columns)
    if harness.data_folder() is None:
        table.skip("real donors")
    else:
        cases += [
            (name, real(name, label), 20)
            for name, label in [("crohn", "Healthy"), ("all_relapse", "remission")]
        ]
    for name, make, count in cases:
        flags = []
        for rng in map(np.random.default_rng, range(references)):
            donors = make(rng)
            known, healthy = donors[:count], donors[count:]
            ill = [
                x
                + 8
                * np.outer(
                    np.arange(len(x)) < 0.02 * len(x), rng.permutation(np.eye(x.shape[1]))[0]
                )
                for x in healthy
            ]
            reference, means = (
                prwb.barycenter(known, tol=1e-2),
                np.array([x.mean(0) for x in known]),
            )
            ours = [reference.score(new).p_values <= LEVEL for new in (healthy, ill)]
            simple = [
                [(abs(x.mean(0) - means.mean(0)) > 3 * means.std(0)).any() for x in new]
                for new in (healthy, ill)
            ]
            flags.append(np.mean(ours + simple, axis=1))
        healthy, ill, *simple = np.transpose(flags)
        table.add(name, count, percent(healthy), percent(ill), " and ".join(map(percent, simple)))
    return table
