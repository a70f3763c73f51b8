"""The entropic objective and its gradients in both clouds, against GeomLoss, POT and OTT-JAX.

Each peer holds its converged plan while it differentiates, which is the fastest way that it has.
"""

import numpy as np
import ot

import harness
import prwb

DIM = 32
# A twentieth of the mean cost, which is OTT-JAX's usual choice.
REG = 3.5
# prwb's default bound on the L1 error of the marginals.
TOL = 1e-4
# The bound on the error of a value, and of a gradient as a whole.
AGREEMENT = 2e-3


def clouds(n):
    x, y = np.random.default_rng(0).normal(size=(2, n, DIM))
    return np.float32(x), np.float32(1.1 * y + 0.2)


def with_entropy(value, n):
    """Peers that regularise by KL(plan | a x b) leave out this constant."""
    return float(value) - 2 * REG * np.log(n)


def error(ours, theirs):
    gradient = np.linalg.norm(np.subtract(ours[1], theirs[1])) / np.linalg.norm(ours[1])
    return max(harness.relative_error(ours[0], theirs[0]), gradient)


def through_torch(loss, x, y):
    import torch

    def work():
        points = [torch.tensor(cloud, requires_grad=True) for cloud in (x, y)]
        value = loss(*points)
        value.backward()
        return value.item(), [cloud.grad.numpy() for cloud in points]

    return work


def geomloss(x, y, truth):
    """It has no tolerance, and its usual schedule leaves an error of 1% here. So this holds the
    schedule at `REG`, for the fewest steps that are accurate enough."""
    from geomloss import SamplesLoss

    blur = np.sqrt(REG / 2)  # Its cost is half the squared distance.
    for steps in (4, 8, 12, 16, 24, 32, 48, 64):
        schedule = {"diameter": 1.0001 * blur, "scaling": 1.0001 ** (-1 / steps)}
        half = SamplesLoss(blur=blur, debias=False, backend="tensorized", **schedule)
        offset = with_entropy(0, len(x))
        work = through_torch(lambda x, y, half=half, offset=offset: 2 * half(x, y) + offset, x, y)
        if error(truth, work()) < AGREEMENT:
            break
    return work


def pot_on_tensors(x, y):
    found = ot.solve_sample(x, y, reg=REG, grad="envelope", tol=TOL / np.sqrt(len(x)))
    return found.value + with_entropy(0, len(x))


def pot(x, y):
    """Plain Sinkhorn in f32 with no autodiff, and the gradients written out in NumPy."""
    n = len(x)
    mass = np.full(n, 1 / n, np.float32)
    plan, log = ot.sinkhorn(mass, mass, ot.dist(x, y), REG, stopThr=TOL / np.sqrt(n), log=True)
    value = REG * (mass @ np.log(log["u"]) + mass @ np.log(log["v"]))
    return value, [2 * (x / n - plan @ y), 2 * (y / n - plan.T @ x)]


def ott(x, y, lse_mode):
    """Compiled beforehand."""
    import jax
    from ott.geometry import geometry
    from ott.solvers import linear

    def loss(x, y):
        costs = (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T
        geom = geometry.Geometry(costs, epsilon=REG)
        return linear.solve(geom, threshold=TOL, lse_mode=lse_mode, inner_iterations=2).reg_ot_cost

    compiled = jax.jit(jax.value_and_grad(loss, (0, 1))).lower(x, y).compile()

    def work():
        value, gradients = compiled(x, y)
        return with_entropy(value, len(x)), [np.asarray(each) for each in gradients]

    return work


def run():
    try:
        import geomloss as _  # noqa: F401
        import ott as _  # noqa: F401, F811
    except ImportError as missing:
        raise harness.Skipped(f"{missing.name} is not installed") from missing
    race = harness.Race(f"Value and gradient in {DIM} dimensions, at dim=None and reg={REG}")
    for n in (256, 2048):
        x, y = clouds(n)
        truth = prwb.distance(x, y, dim=None, reg=REG, tol=1e-8)
        race.compare(
            f"{n:,} points",
            through_torch(lambda x, y: prwb.torch.cost(x, y, dim=None, reg=REG), x, y),
            {
                "GeomLoss": geomloss(x, y, (truth.objective, truth.gradients())),
                "POT, on tensors": through_torch(pot_on_tensors, x, y),
                "POT, gradients by hand": lambda x=x, y=y: pot(x, y),
                "OTT-JAX, log domain": ott(x, y, lse_mode=True),
                "OTT-JAX, kernel": ott(x, y, lse_mode=False),
            },
            AGREEMENT,
            error,
        )
    yield race
