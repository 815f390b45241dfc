"""Small operations on sequences `[T, B, ...]`."""

import torch
from torch import Tensor


def widen(x: Tensor) -> Tensor:
    """Half precision becomes fp32; fp32 and fp64 stay as they are."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def split_steps(x: Tensor) -> list[Tensor]:
    """As `unbind`, whose gradient would not keep the channels last."""
    return list(x.flatten(0, 1).split([x.shape[1]] * len(x)))


def join_steps(steps: list[Tensor]) -> Tensor:
    """As `stack`, which would not keep the channels last."""
    return torch.cat(steps).unflatten(0, (len(steps), -1))
