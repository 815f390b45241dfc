"""The optimisers and their learning-rate schedules."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

_FINAL_LR = 1e-5
_DROPS = {"step": 0.8, "half": 0.5}


def adamw(module: nn.Module, lr: float, weight_decay: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(_groups(module, weight_decay), lr, fused=True)


def sgd(module: nn.Module, lr: float, weight_decay: float) -> torch.optim.Optimizer:
    optimiser = torch.optim.SGD(_groups(module, weight_decay), lr, momentum=0.9, fused=True)
    # torch would leave the momentum uninitialised if loss scaling skips the first step.
    for group in optimiser.param_groups:
        for parameter in group["params"]:
            optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimiser


OPTIMISERS = {"adamw": adamw, "sgd": sgd}


def _groups(module: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """Let only weight matrices and kernels decay, and not biases, norms or time coefficients."""
    learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
    return [
        {"params": [p for p in learned if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0},
    ]


@dataclass(frozen=True)
class Schedule:
    """The rate rises linearly to `lr` over the share `warmup` of the run.

    Then `cosine` falls to 1e-5 at the end, `step` drops to a tenth at 80%, and `half` at 50%.
    `twice` gives each half of the run a rise and a cosine of its own, as two runs would have.
    """

    lr: float
    warmup: float
    kind: Literal["cosine", "step", "half", "twice"]

    def at(self, step: int, steps: int) -> float:
        if self.kind == "twice":
            half = math.ceil(steps / 2)
            step, steps = (step, half) if step < half else (step - half, steps - half)
        rise = round(self.warmup * steps)
        if step < rise:
            return self.lr * (step + 1) / rise
        if self.kind in _DROPS:
            return self.lr if step < _DROPS[self.kind] * steps else self.lr / 10
        final = min(_FINAL_LR, self.lr)
        return (
            final + (self.lr - final) * (1 + math.cos(math.pi * (step - rise) / (steps - rise))) / 2
        )
