"""The layers that networks are built from. All map `[T, B, C, H, W]` to the same form."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from event_transfer.nn.compiler import compiler_problem
from event_transfer.nn.fused import norm_and_fire
from event_transfer.nn.neuron import LIF
from event_transfer.nn.norm import Norm, widen


class Conv(nn.Conv2d):
    """A channels-last convolution with time folded into the batch."""

    def forward(self, x: Tensor) -> Tensor:
        frames = x.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        return super().forward(frames).unflatten(0, x.shape[:2])


def pool(x: Tensor) -> Tensor:
    """2 x 2 average pooling."""
    return functional.avg_pool2d(x.flatten(0, 1), 2).unflatten(0, x.shape[:2])


class Spiking(nn.Module):
    """An optional norm, then a neuron.

    With `fused`, both run as compiled kernels where the machine can build them. Otherwise they
    run as plain operations, with the same result. Membranes are at least fp32 either way.
    """

    def __init__(self, neuron: LIF, norm: Norm | None = None, fused: bool = True) -> None:
        super().__init__()
        self.neuron, self.norm, self.fused = neuron, norm, fused

    def forward(self, x: Tensor, keep_membranes: bool = False) -> tuple[Tensor, Tensor | None]:
        """The spikes and, if asked for, the membranes after reset."""
        # A caller that traces the whole network needs the plain operations.
        if self.fused and not torch.compiler.is_compiling() and not compiler_problem(x.device.type):
            return norm_and_fire(x, self.norm, self.neuron, keep_membranes)
        currents = widen(x) if self.norm is None else self.norm(x)
        spikes, membranes = self.neuron(currents.unbind())
        return _stack(spikes).to(x.dtype), _stack(membranes) if keep_membranes else None


def _stack(steps: list[Tensor]) -> Tensor:
    # Unlike `stack`, `cat` keeps the channels last.
    return torch.cat(steps).unflatten(0, (len(steps), -1))
