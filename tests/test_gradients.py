"""Gradients against finite differences, and the losses for PyTorch and JAX."""

import subprocess
import sys
from functools import partial
from importlib import import_module

import numpy as np
import pytest

import prwb

g = np.random.default_rng
BASIS = np.linalg.qr(g(5).normal(size=(4, 2)))[0]


def pair(n=14, m=11, d=4, seed=0):
    rng = g(seed)
    stretch = np.eye(d) + rng.normal(size=(d, d)) / 2
    return rng.normal(size=(n, d)) * np.arange(1, d + 1) / 2, rng.normal(size=(m, d)) @ stretch + 1


def slopes(x, y, step, moves=None, **options):
    """Along one direction: the slope that `gradients()` gives, and the central difference."""

    def value(by):
        found = prwb.distance(x + by * moves[0], y + by * moves[1], **options)
        return found.objective if options.get("reg") else found.cost

    moves = moves or [g(1).normal(size=cloud.shape) for cloud in (x, y)]
    gradients = prwb.distance(x, y, **options).gradients()
    slope = sum((gradient * move).sum() for gradient, move in zip(gradients, moves))
    return slope, (value(step) - value(-step)) / (2 * step)


@pytest.mark.parametrize("scaling", [{}, {"standardize": True}, {"whiten": True}], ids=str)
@pytest.mark.parametrize("trim", [0, 0.15])
@pytest.mark.parametrize(
    "options",
    [
        {"dim": None},
        {"basis": BASIS, "fix_basis": True},
        {"dim": None, "reg": 0.5},
        {"dim": 2, "reg": 0.5},
    ],
    ids=["exact", "exact-held", "entropic", "entropic-free"],
)
def test_gradients_are_finite_differences(options, trim, scaling):
    (x, y), a = pair(), g(2).random(14)
    a[3] = 0
    options = options | scaling | {"trim": trim, "tol": 1e-9}
    for ours, theirs in (slopes(x, y, 1e-6, a=a, **options), slopes(y, x, 1e-6, b=a, **options)):
        assert ours == pytest.approx(theirs, rel=1e-5, abs=1e-7)


def test_on_a_line_and_at_the_basis_found():
    x, y = pair()
    ours, theirs = slopes(x[:, :1], y[:, :1], 1e-6)
    assert ours == pytest.approx(theirs, rel=1e-6)
    found = prwb.distance(x, y)
    held = prwb.distance(x, y, basis=found.basis, fix_basis=True)
    assert found.gradients()[0] == pytest.approx(held.gradients()[0])


@pytest.mark.parametrize("trim", [0, 0.05])
def test_a_debiased_cost(trim):
    x, y = pair(11_000, 10_500, 2)
    options = {"dim": None, "trim": trim, "tol": 1e-6}
    assert prwb.distance(x, y, **options).kind == "debiased"
    ours, theirs = slopes(x, y, 1e-3, [np.sin(x), np.cos(y)], **options)
    assert ours == pytest.approx(theirs, rel=0.03 if trim else 0.01)  # The kept masses move too.


def test_importing_prwb_loads_neither_framework():
    code = "import prwb, sys; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


class TestTorch:
    @pytest.fixture
    def torch(self):
        return import_module("torch")

    @pytest.mark.parametrize(
        "options",
        [{"dim": None}, {"dim": None, "trim": 0.2}, {"reg": 0.5}, {"reg": 0.5, "trim": 0.2}],
        ids=str,
    )
    def test_gradcheck(self, torch, options):
        clouds = [torch.tensor(cloud, requires_grad=True) for cloud in pair(6, 5, 3)]
        assert torch.autograd.gradcheck(partial(prwb.torch.cost, tol=1e-9, **options), clouds)

    def test_a_batch_broadcasts(self, torch):
        x = torch.tensor(g(0).normal(size=(2, 3, 5, 2)), requires_grad=True)
        y = torch.tensor(g(1).normal(size=(3, 4, 2)), requires_grad=True)
        costs = prwb.torch.cost(x, y, dim=None)
        alone = prwb.distance(x[1, 2].detach().numpy(), y[2].detach().numpy(), dim=None)
        assert costs.shape == (2, 3) and costs[1, 2].item() == alone.cost
        assert torch.autograd.gradcheck(partial(prwb.torch.cost, dim=None), (x, y), fast_mode=True)

    @pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
    def test_the_dtype_is_kept(self, torch, dtype):
        x, y = (torch.tensor(cloud).to(getattr(torch, dtype)) for cloud in pair())
        cost, basis = prwb.torch.cost_and_basis(x.requires_grad_(), y)
        cost.backward()
        assert cost.dtype == basis.dtype == x.grad.dtype == x.dtype
        expected = prwb.distance(x.detach().double().numpy(), y.double().numpy()).gradients()[0]
        assert x.grad.double().numpy() == pytest.approx(expected, abs=0.01)

    def test_the_last_basis_is_a_start(self, torch):
        x, y = map(torch.tensor, pair())
        cost, basis = prwb.torch.cost_and_basis(x, y)
        assert prwb.torch.cost(x, y, basis=basis).item() == pytest.approx(cost.item(), 1e-3)
        held = prwb.torch.cost(x, y, basis=BASIS, fix_basis=True)
        assert held == prwb.distance(*pair(), basis=BASIS, fix_basis=True).cost < cost
        _, none = prwb.torch.cost_and_basis(x, y, dim=None)
        assert prwb.torch.cost(x, y, dim=None, basis=none) > cost

    def test_flushing_subnormal_numbers_does_no_harm(self):
        code = f"""if True:
            import numpy, torch, prwb.torch
            torch.set_flush_denormal(True)
            x, y = torch.tensor(numpy.random.default_rng(0).normal(size=(2, 100, 5)))
            expected = {prwb.distance(*g(0).normal(size=(2, 100, 5)), dim=None).cost}
            assert abs(prwb.torch.cost(x, y, dim=None) - expected) < 1e-12
        """
        subprocess.run([sys.executable, "-c", code], check=True)

    def test_what_it_cannot_do_is_refused(self, torch):
        x, y = (torch.tensor(cloud, requires_grad=True) for cloud in pair())
        with pytest.raises(ValueError, match="masses"):
            prwb.torch.cost(x, y, a=torch.ones(14, requires_grad=True))
        with pytest.raises(ValueError, match="batches do not match"):
            prwb.torch.cost(x.expand(2, -1, -1), y.expand(3, -1, -1))
        with pytest.raises(ValueError, match="NaN"):
            prwb.torch.cost(x * torch.nan, y)
        (gradient,) = torch.autograd.grad(prwb.torch.cost(x, y), x, create_graph=True)
        with pytest.raises(RuntimeError, match="no second derivative"):
            gradient.square().sum().backward()


class TestJax:
    @pytest.fixture
    def jax(self):
        return import_module("jax")

    def test_jit_grad_and_vmap(self, jax):
        xs = np.float32([pair(seed=seed)[0] for seed in range(3)])
        y, a = np.float32(pair()[1]), g(0).random(14, np.float32)
        options = {"reg": 0.5, "trim": 0.1}
        loss = jax.value_and_grad(lambda x, y, a: prwb.jax.cost(x, y, a=a, **options), (0, 1))
        values, gradients = jax.jit(jax.vmap(loss, (0, None, None)))(xs, y, a)
        assert values.dtype == gradients[0].dtype == np.float32
        for index, x in enumerate(xs):
            expected = prwb.distance(x, y, a, **options)
            assert values[index] == pytest.approx(expected.objective, rel=1e-6)
            for ours, theirs in zip(gradients, expected.gradients()):
                assert np.asarray(ours[index]) == pytest.approx(theirs, abs=1e-6)

    def test_a_batch_inside_vmap_in_double_precision(self, jax):
        from jax.test_util import check_grads

        xs, ys = g(0).normal(size=(3, 3, 5, 2)), g(1).normal(size=(3, 4, 2))
        with jax.enable_x64():
            costs = jax.vmap(partial(prwb.jax.cost, dim=None))
            found = costs(xs, ys)
            assert found.dtype == np.float64
            assert found[1, 2] == prwb.distance(xs[1, 2], ys[1], dim=None).cost
            check_grads(costs, (xs, ys), order=1, eps=1e-7)

    def test_the_basis_is_carried_through_a_compiled_loop(self, jax):
        x, y = map(np.float32, pair())

        def step(state, _):
            loss = jax.value_and_grad(prwb.jax.cost_and_basis, has_aux=True)
            (cost, basis), gradient = loss(state[0], y, basis=state[1])
            return (state[0] - 2 * gradient, basis), cost

        _, costs = jax.lax.scan(step, (x, np.float32(BASIS)), length=30)
        assert costs[-1] < 0.2 * costs[0]

    def test_what_it_cannot_do_is_refused(self, jax):
        x, y = pair()
        with pytest.raises(ValueError, match="masses"):
            jax.grad(lambda a: prwb.jax.cost(x, y, a=a))(np.ones(14))
        with pytest.raises(TypeError, match="reg must be static"):
            jax.jit(prwb.jax.cost)(x, y, reg=0.5)
