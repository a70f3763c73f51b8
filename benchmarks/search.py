"""How often the default search finds the best subspace, on planted differences and on real pairs.

The truth is the greatest cost of the planted basis and of 100 starts that are solved in full.
PRWB_SEARCH_RUNS sets the runs in each cell of the tables; the default of 5 takes about an hour.
"""

import itertools
import os
import warnings

import numpy as np
import ot
import pandas as pd
from ot.dr import projection_robust_wasserstein

import cohorts
import harness
import prwb
from problems import DIFFERENCES, differing

RUNS = int(os.environ.get("PRWB_SEARCH_RUNS", "5"))
STARTS = 101  # The first is the search itself.
POINTS = {"counts": 2000}
WIDTHS = {"5 to 50": (5, 20, 50), "160 and 500": (160, 500)}


def planted_run(family, d, dim, rotated, seed):
    """Whether the default reached 95% of the truth, or None if the difference is lost in chance."""
    x, y, basis = differing(family, POINTS.get(family, 500), d, dim, rotated, seed)
    planted = prwb.distance(x, y, basis=basis, fix_basis=True).cost
    mixed = np.random.default_rng(seed).permutation(np.vstack([x, y]))
    if planted < 2 * prwb.distance(mixed[::2], mixed[1::2], dim=dim).cost:
        return None
    truth = max(planted, prwb.distance(x, y, dim=dim, n_init=STARTS).cost)
    return prwb.distance(x, y, dim=dim).cost >= 0.95 * truth


def planted():
    table = harness.Table(
        "Runs that reach 95% of the truth, of those whose planted cost is twice that of chance",
        ["Difference", *(f"{width} columns" for width in WIDTHS)],
    )
    for family in DIFFERENCES:
        cells = []
        for widths in WIDTHS.values():
            cases = itertools.product(widths, (1, 2, 5), (False, True), range(RUNS))
            runs = [planted_run(family, *case) for case in cases if case[1] < case[0]]
            cells.append(f"{runs.count(True)} of {len(runs) - runs.count(None)}")
        table.add(family, *cells)
    return table


def real_pairs(folder, count):
    """Pairs of samples from each source, of at most 500 points each."""
    rng = np.random.default_rng(0)
    rows = pd.read_csv(folder / "kidney" / "glomeruli.csv")
    kidney = [part.iloc[:, 2:].to_numpy(float) for _, part in rows.groupby("sample")]
    sources = {"kidney": kidney, "kidney, standardised": cohorts.standardized(kidney)}
    sources["digits"] = [np.load(path) for path in sorted((folder / "digits").glob("*.npy"))]
    for name in ("bcr_xl", "pd1_melanoma", "crohn", "all_relapse", "sc_melanoma"):
        sources[name] = cohorts.standardized(cohorts.load(folder / "cohorts" / name)[0])
    for name, clouds in sources.items():
        picks = [rng.choice(len(clouds), 2, replace=False) for _ in range(count)]
        yield name, [[rng.permutation(clouds[i])[:500] for i in pick] for pick in picks]


def real(folder):
    columns = ["Source", "Pairs", "Over 1% low", "Over 5% low", "Worst"]
    table = harness.Table("Real pairs, at the default dim", columns)
    for name, pairs in real_pairs(folder, 4 * RUNS):
        low = np.array(
            [1 - prwb.distance(*xy).cost / prwb.distance(*xy, n_init=STARTS).cost for xy in pairs]
        )
        table.add(name, len(low), (low > 0.01).sum(), (low > 0.05).sum(), f"{low.max():.1%}")
    return table


def peers():
    """Each method's basis is judged by the exact cost in it, as a share of the planted basis's."""
    columns = ["Difference", "dim", "prwb", "Time", "POT", "Its cost", "Its time"]
    table = harness.Table("Rotated differences in 20 columns, 1,000 points a side", columns)
    equal = np.full(1000, 1e-3)
    for family, dim in itertools.product(DIFFERENCES, (1, 2)):
        x, y, basis = differing(family, 1000, 20, dim, rotated=True)

        def cost(basis, x=x, y=y):
            return prwb.distance(x, y, basis=basis, fix_basis=True).cost

        def sliced(x=x, y=y):
            return ot.max_sliced_wasserstein_distance(x, y, n_projections=1000, seed=0)

        def robust(x=x, y=y):
            options = {"k": 2, "reg": 0.2, "maxiter": 100, "random_state": 0}
            return projection_robust_wasserstein(x, y, equal, equal, 0.02, **options)[1]

        ours = harness.raced(lambda x=x, y=y, dim=dim: prwb.distance(x, y, dim=dim).cost)
        theirs = harness.timed(sliced if dim == 1 else robust, repeats=1)
        shares = np.array([ours.value, theirs.value**2 if dim == 1 else cost(theirs.value)])
        mine, other = (f"{share:.2f}" for share in shares / cost(basis))
        peer = "max-sliced" if dim == 1 else "projection robust"
        times = harness.seconds(ours.seconds), harness.seconds(theirs.seconds)
        table.add(family, dim, mine, times[0], peer, other, times[1])
    return table


def run():
    warnings.simplefilter("ignore", prwb.ConvergenceWarning)
    yield peers()
    yield planted()
    yield real(harness.require_data())
