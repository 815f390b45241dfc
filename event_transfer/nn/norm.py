"""BatchNorm over sequences."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from event_transfer.errors import check_choice
from event_transfer.nn.tensors import join_steps, split_steps, widen

Statistics = Literal["step", "merged"]


class Norm(nn.BatchNorm2d):
    """BatchNorm on `[T, B, C, H, W]`, in at least fp32, with one set of running statistics.

    Batch statistics come from each time step alone (`"step"`, as published), or from time and
    batch together (`"merged"`).
    """

    momentum: float
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, channels: int, statistics: Statistics = "step") -> None:
        check_choice("norm", statistics, get_args(Statistics))
        super().__init__(channels)
        self.statistics = statistics

    def forward(self, x: Tensor) -> Tensor:
        return join_steps(self.steps(x))

    def steps(self, x: Tensor) -> list[Tensor]:
        """The T normalised steps, apart."""
        normalise = super().forward
        if self.training and self.statistics == "merged":
            return split_steps(normalise(widen(x).flatten(0, 1)).unflatten(0, x.shape[:2]))
        return [normalise(widen(step)) for step in split_steps(x)]

    @torch.no_grad()
    def track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        """Fold in G batches' statistics, `[G, C]` over `count` values each, as G calls would."""
        batches, keep = len(mean), 1 - self.momentum
        age = torch.arange(batches - 1, -1, -1, dtype=mean.dtype, device=mean.device)
        weights = self.momentum * keep**age
        unbiased = count / max(count - 1, 1)
        self.running_mean.addmv_(mean.T, weights, beta=keep**batches)
        self.running_var.addmv_(variance.T, weights, beta=keep**batches, alpha=unbiased)
        self.num_batches_tracked += batches

    def extra_repr(self) -> str:
        return f"{self.num_features}, statistics={self.statistics!r}"


@contextmanager
def statistics_kept(network: nn.Module) -> Iterator[None]:
    """Inside, BatchNorm uses each batch's statistics and leaves its running ones as they are."""
    norms = [m for m in network.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    before = [(norm.momentum, norm.num_batches_tracked) for norm in norms]
    try:
        for norm, (_, batches) in zip(norms, before, strict=True):
            norm.momentum = 0.0
            norm.num_batches_tracked = None if batches is None else batches.clone()
        yield
    finally:
        for norm, (momentum, batches) in zip(norms, before, strict=True):
            norm.momentum, norm.num_batches_tracked = momentum, batches
