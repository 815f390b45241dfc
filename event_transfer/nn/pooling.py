"""2 x 2 average pooling, and the way back through it."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from event_transfer.nn.tensors import widen


def pool(x: Tensor) -> Tensor:
    """Average `[T, B, C, H, W]` down to half the height and width, rounded down."""
    return functional.avg_pool2d(x.flatten(0, 1), 2).unflatten(0, x.shape[:2])


class Route(NamedTuple):
    """A record of where each place of a map `[rows, W, C]` went in a pool, and with what weight.

    A kernel reads the pooled gradient through it, so the full-size one is never stored. Without a
    pool each place goes to itself, and the same kernel serves.
    """

    rows: Tensor
    columns: Tensor
    weights: Tensor

    def spread(self, gradient: Tensor) -> list[Tensor]:
        """Return each step of a pooled gradient `[T, rows, W, C]` at its full size, in fp32."""
        rows, columns = self.rows[:, None], self.columns
        if gradient.is_cuda and gradient.numel() < 2**31:  # a GPU has no 64-bit integer unit
            rows, columns = rows.int(), columns.int()
        return [widen(step)[rows, columns] * self.weights[..., None] for step in gradient]


@lru_cache(maxsize=64)
def route(batch: int, height: int, width: int, window: int, device: torch.device) -> Route:
    y, x = torch.arange(height, device=device), torch.arange(width, device=device)
    pooled_height, pooled_width = height // window, width // window
    first_rows = torch.arange(batch, device=device)[:, None] * pooled_height
    rows = (first_rows + (y // window).clamp_max(pooled_height - 1)).flatten()
    # An odd last row or column is in no window.
    inside = (y < pooled_height * window)[:, None] & (x < pooled_width * window)
    weights = inside.repeat(batch, 1).float() / window**2
    return Route(rows.clone(), (x // window).clamp_max(pooled_width - 1), weights)
