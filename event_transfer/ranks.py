"""The processes that torchrun starts. Outside `together`, each function acts as for one process.

So the layers and losses that call them stay local in a loop of your own.
"""

import atexit
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from event_transfer.errors import InputError
from event_transfer.progress import console

T = TypeVar("T")
# One rank may download or fill its cache for long. A dead one is noticed at once.
_PATIENCE = timedelta(days=1)

rank, count = 0, 1


def were_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


@contextmanager
def together() -> Iterator[None]:
    """Inside, the ranks work as one, and only the first speaks."""
    global rank, count
    before = rank, count, console.quiet
    if were_launched():
        _control()
        rank, count = distributed.get_rank(), distributed.get_world_size()
        console.quiet = console.quiet or rank > 0
    try:
        yield
    finally:
        rank, count, console.quiet = before


def on_first(function: Callable[[], T]) -> T:
    """Call it on the first rank alone. All get its result, or its complaint."""
    if count == 1:
        return function()
    result, error = None, None
    try:
        result = function() if rank == 0 else None
    except (InputError, OSError) as raised:
        error = raised
    result, error = from_each((result, error))[0]
    if error:
        raise error
    return result  # type: ignore[return-value]


def from_each(value: T) -> list[T]:
    """Every rank's value, in order. It never waits for a GPU."""
    values = [value] * count
    if count > 1:
        distributed.all_gather_object(values, value, _control())
    return values


def gathered(x: Tensor, dim: int) -> Tensor:
    """The ranks' tensors, of one shape, joined along `dim`. Gradients go back to each."""
    return x if count == 1 else _Gather.apply(x, dim)


def mean(x: Tensor) -> Tensor:
    return x if count == 1 else gathered(x[None], 0).mean(0)


def divisor(x: Tensor) -> Tensor:
    """For a rank's sum, so that the ranks' mean quotient is `all sums / max(all x, 1)`."""
    return mean(x).clamp_min(1 / count)


def moments(means: Tensor, variances: Tensor) -> tuple[Tensor, Tensor]:
    """Of the ranks' equally many values together."""
    if count == 1:
        return means, variances
    means, variances = gathered(torch.stack([means, variances])[:, None], 1)
    return means.mean(0), variances.mean(0) + means.var(0, correction=0)


@functools.cache
def _control() -> Any:
    """A group for messages between hosts."""
    if not distributed.is_initialized():
        has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
        backend = "cpu:gloo,cuda:nccl" if has_nccl else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    return distributed.new_group(backend="gloo", timeout=_PATIENCE)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int) -> Tensor:
        ctx.dim, x = dim, x.contiguous()
        parts = [torch.empty_like(x) for _ in range(count)]
        distributed.all_gather(parts, x)
        return torch.cat(parts, dim)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        distributed.all_reduce(total := gradient.clone(memory_format=torch.contiguous_format))
        return total.chunk(count, ctx.dim)[rank], None
