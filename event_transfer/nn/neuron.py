"""The neurons' dynamics. The plain path, the fused path and both their gradients come from here.

A neuron is a function that starts from rest and takes the currents of T steps. It returns the T
maps of spikes and the T membranes after reset.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from event_transfer.nn.surrogates import Surrogate, triangle

Steps = tuple[list[Tensor], list[Tensor]]
Neuron = Callable[..., Steps]


@dataclass(frozen=True)
class LIF:
    """A leaky integrate-and-fire neuron, whose membrane v is reset to 0 by a spike s.

    h = v + (x - v) / tau;   s = [h > threshold];   v = h (1 - stopgrad(s))

    If `divides_input` is false, the current x enters whole: `h = v - v / tau + x`. With an infinite
    `tau` as well, this is the integrate-and-fire neuron, which does not leak.

    If it `learns_tau` (Fang et al., 2021), `tau` is only the starting value. The `Spiking` layer
    then holds the parameter, and passes the present `1 / tau` as `leak`.
    """

    tau: float = 2.0
    threshold: float = 0.5
    surrogate: Surrogate = triangle
    divides_input: bool = True
    learns_tau: bool = False

    @property
    def name(self) -> str:
        """Return the value of the setting `neuron` that stands for this kind."""
        return "plif" if self.learns_tau else "if" if math.isinf(self.tau) else "lif"

    def __call__(self, currents: Sequence[Tensor], leak: Tensor | None = None) -> Steps:
        spikes, membranes = [], []
        membrane = torch.zeros_like(currents[0])
        share = 1 / self.tau if leak is None else leak.to(membrane.dtype)
        for current in currents:
            if self.divides_input:
                charge = torch.lerp(membrane, current, share)
            else:
                charge = (1 - share) * membrane + current
            level = charge.detach()
            fired = level > self.threshold
            spike, membrane = fired.to(level.dtype), torch.where(fired, 0, charge)
            if charge.requires_grad:
                # `charge - level` is zero, so this leaves the spike as it is and gives it a slope.
                spike = spike + (charge - level) * self.surrogate(level - self.threshold)
            spikes.append(spike)
            membranes.append(membrane)
        return spikes, membranes


@dataclass(frozen=True)
class IntegerLIF:
    """A neuron that fires 0 to `levels` spikes in a step, and loses as much (Luo et al., 2024).

    h = v - v / tau + x;   s = round(clip(h, 0, levels));   v = h - stopgrad(s)

    The slope ds/dh is taken to be 1 between 0 and `levels`, and 0 elsewhere.
    """

    levels: int = 4
    tau: float = 4 / 3

    name: ClassVar[str] = "ilif"
    threshold: ClassVar[float] = 1.0  # the charge that one spike stands for

    def __call__(self, currents: Sequence[Tensor]) -> Steps:
        spikes: list[Tensor] = []
        membranes: list[Tensor] = []
        for current in currents:
            charge = (1 - 1 / self.tau) * membranes[-1] + current if membranes else current
            clipped = charge.clamp(0, self.levels)
            count = clipped.detach().round()
            membranes.append(charge - count)
            # `clipped - clipped.detach()` is zero, so this only gives the count its slope.
            spikes.append(count + (clipped - clipped.detach()) if clipped.requires_grad else count)
        return spikes, membranes


def rectify(currents: Sequence[Tensor]) -> Steps:
    """Apply an ANN's ReLU in the place of a neuron. The currents stand in for its membranes."""
    return [current.relu() for current in currents], list(currents)


def silu(currents: Sequence[Tensor]) -> Steps:
    """Apply YOLO's SiLU in the place of a neuron. The currents stand in for its membranes."""
    return [current * current.sigmoid() for current in currents], list(currents)


def run(neuron: Neuron, currents: Sequence[Tensor], leak: Tensor | None = None) -> Steps:
    """Call any neuron. Only one that learns its tau is given a `leak`."""
    return neuron(currents) if leak is None else neuron(currents, leak)
