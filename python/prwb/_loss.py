"""What the losses for PyTorch and JAX share: a batch of pairs in NumPy, solved in one call."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from prwb import _core
from prwb._clouds import Array, as_cloud, doubles
from prwb._options import ConvergenceWarning, dim_option, given

Shape = tuple[int, ...]
# The axes that one pair has in each argument. Any before them are the batch's.
AXES = {"x": 2, "y": 2, "a": 1, "b": 1, "basis": 2}


class Loss(NamedTuple):
    """Each has the batch's axes first. Gradients that were not wanted are empty."""

    value: Array
    basis: Array
    of_x: Array
    of_y: Array


def shapes(arrays: tuple[Any, ...], options: dict[str, Any], with_gradients: bool) -> list[Shape]:
    """The shape of each part of the `Loss`, for x, y, a, b and basis, which may be None."""
    batches = {}
    for (name, axes), array in zip(AXES.items(), arrays):
        if array is not None and len(array.shape) < axes:
            raise ValueError(
                f"{name} needs {axes} axes or more, but has shape {tuple(array.shape)}"
            )
        if array is not None:
            batches[name] = tuple(array.shape[:-axes])
    try:
        batch = np.broadcast_shapes(*batches.values())
    except ValueError:
        raise ValueError(f"the batches do not match: their shapes are {batches}") from None
    x, y, _, _, basis = arrays
    d, dim = x.shape[-1], options.get("dim", "auto")
    if basis is not None and basis.shape[-1]:
        dim = basis.shape[-1]
    columns = _core.subspace_dim(dim_option(dim), d) or 0
    points = [(*batch, *cloud.shape[-2:]) if with_gradients else (0,) for cloud in (x, y)]
    return [batch, (*batch, d, columns), *points]


def solve(arrays: tuple[Any, ...], options: dict[str, Any], with_gradients: bool) -> Loss:
    """The loss of each pair. The arguments are those of `shapes`, as NumPy arrays."""
    loss = Loss(*map(np.zeros, shapes(arrays, options, with_gradients)))
    batch = loss.value.shape
    spread = [
        None if array is None else np.broadcast_to(array, batch + array.shape[-axes:])
        for array, axes in zip(arrays, AXES.values())
    ]
    pairs = []
    for at in np.ndindex(batch):
        x, y, a, b, basis = (None if array is None else array[at] for array in spread)
        # Without projection the basis has no columns, and passing it back asks for nothing.
        start = doubles(basis, "basis", 2) if basis is not None and basis.size else None
        pairs.append((as_cloud(x, a, "x"), as_cloud(y, b, "y"), start))
    settings = given(**options) | {"dim": dim_option(options.get("dim", "auto"))}
    found = _core.losses(pairs, settings, with_gradients)
    for at, pair in zip(np.ndindex(batch), found):
        loss.value[at] = pair["value"]
        if pair["basis"] is not None:
            loss.basis[at] = pair["basis"]
        if with_gradients:
            loss.of_x[at], loss.of_y[at] = pair["x"], pair["y"]
    if not all(pair["converged"] for pair in found):
        message = "the cost did not converge; raise max_iter or tol"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return loss
