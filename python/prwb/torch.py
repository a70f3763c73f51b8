"""The transport cost as a loss in PyTorch."""

from typing import Any

from prwb import _loss

try:
    import torch
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("prwb.torch needs PyTorch: pip install 'prwb[torch]'") from missing

__all__ = ["cost", "cost_and_basis"]


def cost(x: torch.Tensor, y: torch.Tensor, **options: Any) -> torch.Tensor:
    """The `cost` of `prwb.distance(x, y, **options)`, differentiable once in `x` and `y`.

    With a positive `reg` it is the `objective`, which is what has that gradient. The solver runs on
    the CPU, and the result has the dtype and the device of the clouds.

    Args:
        x, y: (n, d) and (m, d) tensors, or batches (..., n, d) and (..., m, d), which broadcast.
        options: Those of `prwb.distance`. `a`, `b` and `basis` may have the batch's axes too.

    Returns:
        A cost for each pair, in the shape of the batch.
    """
    return cost_and_basis(x, y, **options)[0]


def cost_and_basis(
    x: torch.Tensor,
    y: torch.Tensor,
    *,
    a: Any = None,
    b: Any = None,
    basis: Any = None,
    **options: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """`cost`, and each pair's basis (..., d, dim). Pass that as `basis` to start the next step."""
    x, y = torch.as_tensor(x), torch.as_tensor(y)
    rest = [None if each is None else torch.as_tensor(each) for each in (a, b, basis)]
    tracks = torch.is_grad_enabled()
    if tracks and any(mass is not None and mass.requires_grad for mass in rest[:2]):
        raise ValueError("the cost is not differentiable in the masses a and b; detach them")
    with_gradients = tracks and (x.requires_grad or y.requires_grad)
    loss = _loss.solve(tuple(map(_numpy, (x, y, *rest))), options, with_gradients)
    dtype = torch.result_type(x, y)
    dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
    value, found = (torch.from_numpy(part).to(x.device, dtype) for part in loss[:2])
    if with_gradients:
        value = _Cost.apply(x, y, value, loss)
    return value, found


def _numpy(tensor: torch.Tensor | None) -> Any:
    if tensor is None:
        return None
    tensor = tensor.detach().cpu()
    return (tensor if tensor.dtype == torch.float32 else tensor.double()).numpy()


class _Cost(torch.autograd.Function):
    """Ties a value that is already known to the clouds, by its known gradients."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, y: torch.Tensor, value: torch.Tensor, loss: _loss.Loss
    ) -> torch.Tensor:
        pairs = zip((loss.of_x, loss.of_y), (x, y))
        ctx.gradients = [torch.from_numpy(gradient).to(cloud) for gradient, cloud in pairs]
        ctx.save_for_backward(x, y)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        of_x, of_y = (
            _Gradient.apply(cloud, scale[..., None, None].to(gradient) * gradient)
            for gradient, cloud in zip(ctx.gradients, ctx.saved_tensors)
        )
        return of_x, of_y, None, None


class _Gradient(torch.autograd.Function):
    """Sums a gradient over the axes that were broadcast, and refuses a second derivative."""

    @staticmethod
    def forward(ctx: Any, cloud: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
        return gradient.sum_to_size(cloud.shape).clone()

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise RuntimeError("prwb.torch.cost has no second derivative")
