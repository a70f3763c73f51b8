"""The permutation test: its time on real samples, and its growth with the number of cells."""

import numpy as np
import pandas as pd

import cohorts
import harness
import prwb

PERMUTATIONS, THREADS, TARGET_SECONDS = 999, 2, 10


def generated(count, size, d):
    """Samples that vary within two groups, one of which is wider along the first axis."""
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(size, d)) + 0.1 * rng.normal(size=d) for _ in range(count)]
    for cloud in clouds[::2]:
        cloud[:, 0] *= 1.5
    return clouds, np.arange(count) % 2


def run():
    title = f"`compare` with {PERMUTATIONS} permutations, on {THREADS} threads"
    table = harness.Table(title, ["Samples", "Time", "p-value", "Cost", "By chance", "Held out"])

    def add(name, clouds, groups):
        options = {"permutations": PERMUTATIONS, "threads": THREADS, "standardize": True}
        seconds, found = harness.timed(lambda: prwb.compare(clouds, groups, **options))
        costs = (f"{cost:.3g}" for cost in (found.cost, found.null_cost, found.held_out_cost))
        table.add(name, harness.seconds(seconds), f"{found.p_value:.3g}", *costs)
        table.check(found.p_value <= 0.05, f"{name}: the groups were not told apart")

    if (data := harness.data_folder()) is None:
        table.skip("kidney and aml")
    else:
        rows = pd.read_csv(data / "kidney" / "glomeruli.csv")
        for name, part in [("3 bands", rows), ("<30 and >60", rows[rows["status"] != "30-60"])]:
            biopsies = prwb.split(part, "sample", label="status")
            add(f"kidney, {name}: {len(biopsies)} biopsies", biopsies, biopsies.labels)
        cells = prwb.read(data / "aml", label_file=data / "aml" / "labels.csv")
        add("aml: 20 samples", cells, cells.labels)
        clouds, samples = cohorts.load(data / "cohorts" / "bcr_xl")
        add("bcr_xl: 16 samples", clouds, samples["label"])
        table.notes.append(f"The target for the kidney table is {TARGET_SECONDS} s.")
    for count, size, d in [(20, 100, 5), (20, 100_000, 30), (20, 500, 300)]:
        add(f"generated: {count} × {size:,} × {d}", *generated(count, size, d))
    table.notes.append("Generated groups differ in one column.")
    yield table
    yield growth()


def large(size, tested=True):
    clouds = np.random.default_rng(0).standard_normal((200, size, 30), np.float32)
    return tested and harness.timed(lambda: prwb.compare(clouds, np.arange(200) % 2)).seconds


def growth():
    columns = ["Cells in a sample", "Time", "Per million cells", "Peak memory beyond the input"]
    table = harness.Table("`compare` on 200 samples of 30 columns", columns)
    for size in (10_000, 30_000, 100_000):
        seconds = large(size)
        memory = harness.peak_memory(large, size) - harness.peak_memory(large, size, False)
        table.add(
            f"{size:,}",
            *map(harness.seconds, (seconds, 5000 * seconds / size)),
            harness.megabytes(memory),
        )
    return table
