"""The transport cost as a loss in JAX."""

from functools import partial
from typing import Any

import numpy as np

from prwb import _core, _loss
from prwb._options import given

try:
    import jax
    import jax.numpy as jnp
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("prwb.jax needs JAX: pip install 'prwb[jax]'") from missing

__all__ = ["cost", "cost_and_basis"]


def cost(x: Any, y: Any, **options: Any) -> jax.Array:
    """The `cost` of `prwb.distance(x, y, **options)`, differentiable once in `x` and `y`.

    With a positive `reg` it is the `objective`, which is what has that gradient. It works under
    `jit`, `grad` and `vmap`. The solver runs on the CPU, and the result has the dtype and the
    device of the clouds.

    Args:
        x, y: (n, d) and (m, d) arrays, or batches (..., n, d) and (..., m, d), which broadcast.
        options: Those of `prwb.distance`. `a`, `b` and `basis` may be traced, and may have the
            batch's axes too. The others must be static.

    Returns:
        A cost for each pair, in the shape of the batch.
    """
    return cost_and_basis(x, y, **options)[0]


def cost_and_basis(
    x: Any, y: Any, *, a: Any = None, b: Any = None, basis: Any = None, **options: Any
) -> tuple[jax.Array, jax.Array]:
    """`cost`, and each pair's basis (..., d, dim). Pass that as `basis` to start the next step."""
    for name, option in options.items():
        if isinstance(option, jax.core.Tracer):
            raise TypeError(f"{name} must be static, not a traced value")
    arrays = tuple(None if each is None else jnp.asarray(each) for each in (x, y, a, b, basis))
    value, found = _cost(arrays, tuple(options.items()))
    return value, jax.lax.stop_gradient(found)


def _solve(arrays: tuple[Any, ...], options: dict[str, Any], with_gradients: bool) -> Any:
    dtype = jnp.result_type(*arrays[:2], float)
    shapes = _loss.shapes(arrays, options, with_gradients)[: 4 if with_gradients else 2]
    # With equally many batch axes in each, those that vmap puts in front will line up.
    arrays = tuple(
        None if array is None else array[(None,) * (len(shapes[0]) + axes - array.ndim)]
        for array, axes in zip(arrays, _loss.AXES.values())
    )
    # Threads that a callback started would inherit its flushing of subnormal numbers to zero.
    _core.losses([], given(threads=options.get("threads")), False)

    def on_host(*arrays: Any) -> list[Any]:
        loss = _loss.solve(tuple(map(_numpy, arrays)), options, with_gradients)
        return [part.astype(dtype) for part in loss[: len(shapes)]]

    results = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]  # type: ignore[no-untyped-call]
    return jax.pure_callback(on_host, results, *arrays, vmap_method="expand_dims")


def _numpy(array: Any) -> Any:
    if array is None:
        return None
    return np.asarray(array, None if array.dtype == np.float32 else np.float64)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _cost(arrays: tuple[Any, ...], options: Any) -> Any:
    return tuple(_solve(arrays, dict(options), with_gradients=False))


@partial(_cost.defjvp, symbolic_zeros=True)
def _cost_jvp(options: Any, primals: Any, tangents: Any) -> Any:
    zero = jax.custom_derivatives.SymbolicZero
    moves = [None if isinstance(move, zero) else move for move in tangents[0]]
    if moves[2] is not None or moves[3] is not None:
        raise ValueError("the cost is not differentiable in the masses a and b; use stop_gradient")
    value, basis, *gradients = _solve(primals[0], dict(options), with_gradients=True)
    change = jnp.zeros_like(value)
    for gradient, move in zip(gradients, moves):
        if move is not None:
            change += (gradient * move).sum((-2, -1))
    return (value, basis), (change, jnp.zeros_like(basis))
