"""The neuron's dynamics. The plain path, the fused path and both their gradients come from here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


def triangle(excess: Tensor) -> Tensor:
    """The surrogate `ds/dh = max(0, 2 - 4 |h - threshold|)`."""
    return (2 - 4 * excess.abs()).clamp_min(0)


def rectangle(excess: Tensor) -> Tensor:
    """The surrogate `ds/dh = 1` where `|h - threshold| < 0.5`, and 0 elsewhere."""
    return (excess.abs() < 0.5).to(excess.dtype)


@dataclass(frozen=True)
class LIF:
    """A leaky integrate-and-fire neuron with a hard reset.

    h = v + (x - v) / tau;   s = [h > threshold];   v = h (1 - stopgrad(s))

    Unless it `divides_input`, `h = v - v / tau + x`.
    """

    tau: float = 2.0
    threshold: float = 0.5
    surrogate: Callable[[Tensor], Tensor] = triangle
    divides_input: bool = True

    def __call__(self, currents: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Run from rest on T currents. Return T spike maps and the T membranes after reset."""
        spikes, membranes = [], []
        membrane = torch.zeros_like(currents[0])
        for current in currents:
            if self.divides_input:
                charge = torch.lerp(membrane, current, 1 / self.tau)
            else:
                charge = (1 - 1 / self.tau) * membrane + current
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

    u = decay (u - stopgrad(s)) + x;   s = round(clip(u, 0, levels));   ds/du = 1 on [0, levels]
    """

    levels: int = 4
    decay: float = 0.25

    def __call__(self, currents: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """As `LIF`."""
        spikes, membranes = [], []
        membrane = torch.zeros_like(currents[0])
        for current in currents:
            charge = self.decay * membrane + current
            clipped = charge.clamp(0, self.levels)
            count = clipped.detach().round()
            membrane = charge - count
            spikes.append(count + (clipped - clipped.detach()))
            membranes.append(membrane)
        return spikes, membranes


def rectify(currents: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """An ANN's ReLU in the place of a neuron. Its "membranes" are the currents."""
    return [current.relu() for current in currents], list(currents)


def silu(currents: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """As `rectify`, with YOLO's SiLU."""
    return [current * current.sigmoid() for current in currents], list(currents)


Neuron = Callable[[Sequence[Tensor]], tuple[list[Tensor], list[Tensor]]]
