"""Norm, neuron and pool over all time steps as one autograd function.

It saves its inputs and a few vectors, and works the membranes out again on the way back. Inside,
a channels-last `[T, B, C, H, W]` is seen as `[T, rows, W, C]`, and vectors are `[T, C]`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from event_transfer import ranks
from event_transfer.nn.compiler import kernel, scoring_kernel, stack
from event_transfer.nn.neuron import Neuron, run
from event_transfer.nn.norm import Norm
from event_transfer.nn.pooling import Route, pool, route
from event_transfer.nn.tensors import widen


def _currents(
    x: Tensor, scale: Tensor | None, shift: Tensor | None, residual: Tensor | None
) -> list[Tensor]:
    currents = [widen(step) for step in x]
    if scale is not None and shift is not None:
        currents = [step * scale[t] + shift[t] for t, step in enumerate(currents)]
    return currents if residual is None else [step + residual[t] for t, step in enumerate(currents)]


@scoring_kernel
def _fire(
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    residual: Tensor | None,
    neuron: Neuron,
    keep_membranes: bool,
    leak: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    spikes, membranes = run(neuron, _currents(x, scale, shift, residual), leak)
    spikes = [step.to(x.dtype) for step in spikes]
    return stack(spikes), stack(membranes) if keep_membranes else None


@scoring_kernel
def _pool(spikes: Tensor) -> Tensor:
    """Pool maps `[T, B, H, W, C]`."""
    return pool(spikes.movedim(-1, 2)).movedim(2, -1).contiguous()


def _pooled(spikes: Tensor) -> Tensor:
    # torch's own pool is fast on a CPU, but has no vector loads on a GPU.
    if not spikes.is_cuda:
        return pool(spikes)
    frames = spikes.movedim(2, -1).flatten(0, 1)[None]
    return _pool(frames)[0].unflatten(0, spikes.shape[:2]).movedim(-1, 2)


@kernel
def _fire_backward(
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    residual: Tensor | None,
    neuron: Neuron,
    way_back: Route,
    d_spikes: Tensor,
    d_membranes: Tensor | None,
    leak: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """Return the gradient of the currents, derived from the neuron's own forward pass.

    With a learned `leak`, also return its gradient, summed along each row: `[rows, 1, C]`.
    """
    wanted = [way_back.spread(d_spikes)]
    if d_membranes is not None:
        wanted.append(list(d_membranes))
    currents = _currents(x, scale, shift, residual)
    learned = [] if leak is None else [leak.expand_as(currents[0][:, :1])]
    _, pull_back = torch.func.vjp(  # type: ignore[misc]
        lambda *inputs: neuron(*inputs)[: len(wanted)], currents, *learned
    )
    d_currents, *d_learned = pull_back(tuple(wanted))
    return stack([step.to(x.dtype) for step in d_currents]), *d_learned


@kernel
def _row_moments(x: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
    # A sum along one row stays in cache; a sum down a whole channel does not.
    centred = widen(x) - centre[:, None, None]
    return centred.sum(2), centred.square().sum(2)


@kernel
def _row_products(x: Tensor, centre: Tensor, d: Tensor) -> tuple[Tensor, Tensor]:
    return widen(d).sum(2), (widen(d) * (widen(x) - centre[:, None, None])).sum(2)


@kernel
def _combine_into(d: Tensor, x: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
    """Overwrite d with `a d + b x + c`."""
    d.copy_(a[:, None, None] * widen(d) + b[:, None, None] * widen(x) + c[:, None, None])


def _to_rows(x: Tensor) -> Tensor:
    return x.movedim(2, -1).flatten(1, 2).contiguous()


def _from_rows(x: Tensor, batch: int) -> Tensor:
    return x.unflatten(1, (batch, -1)).movedim(-1, 2)


def _per_step(vector: Tensor, x: Tensor) -> Tensor:
    return vector.expand(len(x), -1).contiguous()


def _batch_statistics(x: Tensor, norm: Norm) -> tuple[Tensor, Tensor]:
    """Return the mean and variance, `[T, C]` or merged `[1, C]`, and update the running ones."""
    groups = len(x) if norm.statistics == "step" else 1
    count = x[..., 0].numel() // groups
    # Centring on one of the values keeps E[x^2] - E[x]^2 from cancelling.
    centre = widen(x[:groups, 0, 0])
    first, second = (
        rows.view(groups, -1, x.shape[-1]).sum(1) / count
        for rows in _row_moments(x, _per_step(centre, x))
    )
    mean, variance = ranks.moments(centre + first, (second - first.square()).clamp_min(0))
    norm.track(mean, variance, ranks.count * count)
    return mean, variance


class _NormAndFire(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        residual: Tensor | None,
        leak: Tensor | None,
        norm: Norm | None,
        neuron: Neuron,
        pooled: bool,
        keep_membranes: bool,
    ) -> tuple[Tensor, Tensor | None]:
        _, batch, _, height, width = x.shape
        ctx.route = batch, height, width, 2 if pooled else 1, x.device
        x, residual = _to_rows(x), None if residual is None else _to_rows(residual)
        mean = inverse_std = scale = shift = None
        if norm is not None and weight is not None and bias is not None:
            if norm.training:
                mean, variance = _batch_statistics(x, norm)
            else:
                mean, variance = norm.running_mean[None].clone(), norm.running_var[None]
            inverse_std = (variance + norm.eps).rsqrt()
            scale = _per_step(weight * inverse_std, x)
            shift = bias - mean * scale
        ctx.save_for_backward(x, mean, inverse_std, scale, shift, residual, leak)
        ctx.neuron, ctx.batch_statistics = neuron, norm is not None and norm.training
        spikes, membranes = _fire(x, scale, shift, residual, neuron, keep_membranes, leak)
        spikes = _from_rows(spikes, batch)
        membranes = None if membranes is None else _from_rows(membranes, batch)
        return _pooled(spikes) if pooled else spikes, membranes

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_spikes: Tensor, d_membranes: Tensor | None) -> tuple[Any, ...]:
        """Go back through the neuron to d, the gradient of the currents, and then through the norm.

        With n the normalised input:

        dx = scale (d - mean(d) - n mean(d n)),   d_weight = sum(d n),   d_bias = sum(d)
        """
        x, mean, inverse_std, scale, shift, residual, leak = ctx.saved_tensors
        d_membranes = None if d_membranes is None else _to_rows(d_membranes)
        way_back = route(*ctx.route)
        d, *d_rows = _fire_backward(
            x, scale, shift, residual, ctx.neuron, way_back, _to_rows(d_spikes), d_membranes, leak
        )
        d_leak = d_rows[0].sum() if d_rows else None
        d_x = _from_rows(d, batch=d_spikes.shape[1])
        d_residual = None if residual is None else d_x.clone()
        if scale is None:
            return d_x, None, None, d_residual, d_leak, *[None] * 4

        groups = len(mean)
        d_bias, d_weight = (
            rows.view(groups, -1, x.shape[-1]).sum(1)
            for rows in _row_products(x, _per_step(mean, x), d)
        )
        d_weight *= inverse_std
        # Running statistics do not depend on x, so their two terms vanish.
        share = groups / x[..., 0].numel() if ctx.batch_statistics else 0.0
        of_weight, of_bias = ranks.mean(torch.stack([d_weight, d_bias]))
        slope = scale * (of_weight * inverse_std * -share)
        _combine_into(d, x, scale, slope, scale * (of_bias * -share) - slope * mean)
        return d_x, d_weight.sum(0), d_bias.sum(0), d_residual, d_leak, *[None] * 4


def norm_and_fire(
    x: Tensor,
    norm: Norm | None,
    residual: Tensor | None,
    neuron: Neuron,
    leak: Tensor | None,
    pooled: bool,
    keep_membranes: bool,
) -> tuple[Tensor, Tensor | None]:
    """Return the spikes of `neuron(norm(x) + residual)` and, if asked for, its membranes."""
    weight, bias = (None, None) if norm is None else (norm.weight, norm.bias)
    return _NormAndFire.apply(x, weight, bias, residual, leak, norm, neuron, pooled, keep_membranes)
