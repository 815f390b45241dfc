"""The layers that networks are built from. All map `[T, B, C, H, W]` to the same form."""

import math

import torch
from torch import Tensor, nn

from event_transfer.nn.compiler import compiler_problem, dtype_problem
from event_transfer.nn.fused import norm_and_fire
from event_transfer.nn.int8 import convolve_spikes
from event_transfer.nn.neuron import LIF, Neuron, run
from event_transfer.nn.norm import Norm
from event_transfer.nn.pooling import pool
from event_transfer.nn.tensors import join_steps, split_steps, widen


class Conv(nn.Conv2d):
    """A channels-last convolution with time folded into the batch."""

    def forward(self, x: Tensor) -> Tensor:
        frames = x.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        return self.convolve(frames).unflatten(0, x.shape[:2])

    def convolve(self, frames: Tensor) -> Tensor:
        return super().forward(frames)


class SpikeConv(Conv):
    """A `Conv` that follows neurons. If `int8` is set, a large plain one runs in int8.

    That is only right for binary spikes and their 2 x 2 means, so `Network.fuse` decides it.
    """

    int8 = False

    def convolve(self, frames: Tensor) -> Tensor:
        # Below about 1e9 products, rounding and packing the weights costs more than it saves.
        products = frames.numel() * self.weight[:, 0].numel() // math.prod(self.stride)
        plain = self.bias is None and self.groups == 1
        if self.int8 and plain and frames.dtype == torch.bfloat16 and products > 1e9:
            return convolve_spikes(frames, self)
        return super().convolve(frames)


class Spiking(nn.Module):
    """An optional norm, a neuron, and an optional 2 x 2 average pool.

    With `fused`, they run as compiled kernels where the machine can build them. Otherwise they
    run as plain operations, with the same result. Membranes are at least fp32 either way.
    If the neuron learns its tau, this layer holds that one parameter, as `leak_logit`.
    """

    def __init__(
        self, neuron: Neuron, norm: Norm | None = None, fused: bool = True, pooled: bool = False
    ) -> None:
        super().__init__()
        self.neuron, self.norm, self.fused, self.pooled = neuron, norm, fused, pooled
        learns = isinstance(neuron, LIF) and neuron.learns_tau
        self.leak_logit = nn.Parameter(-torch.tensor(neuron.tau - 1).log()) if learns else None  # type: ignore[attr-defined]

    def leak(self) -> Tensor | None:
        """Return the learned `1 / tau`, which lies between 0 and 1, or None if tau is fixed."""
        return None if self.leak_logit is None else widen(self.leak_logit).sigmoid()

    def forward(
        self, x: Tensor, keep_membranes: bool = False, residual: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return the spikes, and the membranes after reset if they are asked for.

        The membranes are never pooled. `residual` is added to the currents after the norm.
        """
        # A caller that traces the whole network needs the plain operations.
        may_fuse, kind = self.fused and not torch.compiler.is_compiling(), x.device.type
        if may_fuse and not (compiler_problem(kind) or dtype_problem(kind, x.dtype)):
            return norm_and_fire(
                x, self.norm, residual, self.neuron, self.leak(), self.pooled, keep_membranes
            )
        currents = split_steps(widen(x)) if self.norm is None else self.norm.steps(x)
        if residual is not None:
            currents = [a + b for a, b in zip(currents, split_steps(residual), strict=True)]
        spikes, membranes = run(self.neuron, currents, self.leak())
        output = join_steps([step.to(x.dtype) for step in spikes])
        kept = join_steps(membranes) if keep_membranes else None
        return pool(output) if self.pooled else output, kept


class Chain(nn.Sequential):
    """Layers in a row. Each layer of neurons passes on its spikes alone."""

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x)[0] if isinstance(layer, Spiking) else layer(x)
        return x
