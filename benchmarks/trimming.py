"""Trimmed distances against POT, and what trimming adds to a barycenter's time."""

import numpy as np
import ot

import harness
import prwb

TRIM = 0.02


def shifted(count, n, d, junk=True):
    """Clouds that lie apart along the first axis, with 1% of their points scaled by 10."""
    clouds = np.random.default_rng(0).normal(size=(count, n, d))
    clouds[:, :, 0] += np.linspace(0, 1, count)[:, None]
    clouds[:, : n // 100] *= 10 if junk else 1
    return list(clouds)


def pot_partial(x, y):
    a, b, costs = ot.unif(len(x)), ot.unif(len(y)), ot.dist(x, y)
    return ot.partial.partial_wasserstein2(a, b, costs, 1 - TRIM, numItermax=10**9) / (1 - TRIM)


def distances():
    race = harness.Race(f"Exact distances with trim={TRIM}")
    for n in (1000, 4000):
        for d in (2, 20):
            x, y = shifted(2, n, d)
            race.compare(
                f"{n:,} points, {d} dimensions",
                lambda x=x, y=y: prwb.distance(x, y, dim=None, reg=0, trim=TRIM).cost,
                {"POT `partial_wasserstein2`": lambda x=x, y=y: pot_partial(x, y)},
                tolerance=1e-9,
            )
    return race


def barycenters():
    columns = ["Clouds", "Trimmed", "Untrimmed", "Ratio", "Untrimmed, without junk", "Ratio"]
    table = harness.Table(f"Barycenters with trim={TRIM}", columns)
    for count, n, d in [(2, 500, 20), (10, 2000, 20), (100, 200, 10), (4, 100_000, 10)]:
        dirty, clean = shifted(count, n, d), shifted(count, n, d, junk=False)
        trimmed = harness.raced(lambda clouds=dirty: prwb.barycenter(clouds, trim=TRIM))
        cells = [f"{count} of {n:,} points, {d} dimensions", harness.seconds(trimmed.seconds)]
        for clouds in (dirty, clean):
            plain = harness.raced(lambda clouds=clouds: prwb.barycenter(clouds))
            cells += [
                harness.seconds(plain.seconds),
                harness.ratio(trimmed.seconds / plain.seconds),
            ]
        table.add(*cells)
        agreement = np.linalg.norm(trimmed.value.basis.T @ plain.value.basis[:, 0])
        table.check(
            trimmed.value.converged and agreement > 0.9,
            f"{cells[0]}: the trimmed subspace holds {agreement:.2f} of the clean first direction",
        )
    return table


def run():
    yield distances()
    yield barycenters()
