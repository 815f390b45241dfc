"""Trade time for memory: keep a layer's input alone, and run the layer again on the way back."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from torch import nn
from torch.utils.checkpoint import checkpoint

from event_transfer.nn.norm import Norm


def recomputed(layer: nn.Module, *inputs: Any) -> Any:
    return checkpoint(
        layer,
        *inputs,
        use_reentrant=False,
        preserve_rng_state=False,
        context_fn=lambda: (nullcontext(), _statistics_kept(layer)),
    )


@contextmanager
def _statistics_kept(layer: nn.Module) -> Iterator[None]:
    """The first run has already counted this batch."""
    norms = [module for module in layer.modules() if isinstance(module, Norm)]
    before = [(norm.momentum, norm.num_batches_tracked.clone()) for norm in norms]
    try:
        for norm in norms:
            norm.momentum = 0.0
        yield
    finally:
        for norm, (momentum, batches) in zip(norms, before, strict=True):
            norm.momentum = momentum
            norm.num_batches_tracked.copy_(batches)
