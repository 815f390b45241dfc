"""Learning from a network's own answers: FixMatch with ReMixMatch's alignment of the classes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from event_transfer import ranks
from event_transfer.nn.tensors import widen

_MEMORY = 0.95  # of the classes' shares, from one batch to the next


class SelfTrainingLoss(nn.Module):
    """Augmented samples learn the classes that the network gives to the plain ones.

    Both their `logits` and those `answers` are `[T, B, K]`. With `p = softmax(mean_t answers)`,
    `shares` is a running mean of p, and `q = p / shares`, scaled to sum to 1. The loss is:

        mean_t mean_b [max_k q_bk > sure] cross_entropy(logits_tb, argmax_k q_bk)

    Without `shares`, a class that the network favours a little would soon take every sample.

    >>> answers = torch.tensor([[[9.0, 0.0], [0.0, 0.1]]])
    >>> SelfTrainingLoss(classes=2)(torch.zeros(1, 2, 2), answers)
    tensor(0.3466)
    """

    shares: Tensor

    def __init__(self, classes: int, sure: float = 0.7) -> None:
        super().__init__()
        self.sure = sure
        self.register_buffer("shares", torch.full((classes,), 1 / classes))

    def forward(self, logits: Tensor, answers: Tensor) -> Tensor:
        chances = widen(answers.detach()).mean(0).softmax(1)
        self.shares.lerp_(ranks.mean(chances.mean(0)).to(self.shares), 1 - _MEMORY)
        aligned = functional.normalize(chances / self.shares.clamp_min(1e-6), 1, 1)
        confidence, labels = aligned.max(1)
        steps = labels[:, None].expand(-1, len(logits))
        losses = functional.cross_entropy(widen(logits).permute(1, 2, 0), steps, reduction="none")
        return (losses.mean(1) * (confidence > self.sure)).mean()
