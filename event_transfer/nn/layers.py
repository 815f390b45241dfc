"""The layers that networks are built from. All map `[T, B, C, H, W]` to the same form."""

import math

import torch
from torch import Tensor, nn

from event_transfer.nn.compiler import compiler_problem
from event_transfer.nn.fused import norm_and_fire
from event_transfer.nn.int8 import convolve_spikes
from event_transfer.nn.neuron import Neuron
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
    """A `Conv` whose input is binary spikes. With `int8`, a large plain one runs in int8."""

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
    """

    def __init__(
        self, neuron: Neuron, norm: Norm | None = None, fused: bool = True, pooled: bool = False
    ) -> None:
        super().__init__()
        self.neuron, self.norm, self.fused, self.pooled = neuron, norm, fused, pooled

    def forward(
        self, x: Tensor, keep_membranes: bool = False, residual: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The spikes and, if asked for, the membranes after reset, which are not pooled.

        `residual` is added after the norm.
        """
        # A caller that traces the whole network needs the plain operations.
        if self.fused and not torch.compiler.is_compiling() and not compiler_problem(x.device.type):
            return norm_and_fire(x, self.norm, residual, self.neuron, self.pooled, keep_membranes)
        currents = split_steps(widen(x)) if self.norm is None else self.norm.steps(x)
        if residual is not None:
            currents = [a + b for a, b in zip(currents, split_steps(residual), strict=True)]
        spikes, membranes = self.neuron(currents)
        output = join_steps([step.to(x.dtype) for step in spikes])
        kept = join_steps(membranes) if keep_membranes else None
        return pool(output) if self.pooled else output, kept
