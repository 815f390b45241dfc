"""Run a trained network over samples that are not augmented."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from event_transfer import ranks
from event_transfer.data.examples import Examples, in_batches
from event_transfer.engine.runtime import repays_compiling, true_fp32
from event_transfer.models import Network
from event_transfer.progress import bar

T = TypeVar("T")


def class_logits(model: Network, examples: Examples) -> Tensor:
    """Return the time means of the logits, `[N, K]`, on the CPU."""
    return torch.cat(apply(model, examples, lambda output: output.logits.float().mean(0).cpu()))


def scoring_batch(model: Network) -> int:
    """Return the size of a batch for scoring, which is 32 unless the frames are large."""
    return min(max(2**20 // model.frame[1] ** 2, 1), 32)


def ready_to_score(
    model: Network, examples: Examples, device: torch.device, may_fuse: bool = True
) -> None:
    """Move both to the device, and fuse the model if that repays compiling."""
    model.to(device)
    examples.to(device)
    if may_fuse:
        fuse_for(model, len(examples) * model.preprocessing.time_steps)


def fuse_for(model: Network, frames: int) -> None:
    # A forward pass is about a third of a training step.
    model.fuse(repays_compiling(frames * model.count_neurons() // 3))


@torch.no_grad()
def time_sample(model: Network, frames: Tensor) -> float:
    """Return the seconds that one sample of a batch takes unfused, as the best of 3 passes."""
    model, seconds = model.probe(), []
    for _ in range(3):
        started = time.perf_counter()
        model(frames).logits.cpu()
        seconds.append(time.perf_counter() - started)
    return min(seconds) / frames.shape[1]


@torch.no_grad()
def apply(model: Network, examples: Examples, keep: Callable[[Any], T]) -> list[T]:
    """Return `keep(output)` for each batch, which must be on the CPU. Ranks share the batches."""
    model.eval()
    batches = in_batches(np.arange(len(examples)), scoring_batch(model))
    mine, kept = batches[ranks.rank :: ranks.count], []
    with bar("scoring", len(mine)) as advance, true_fp32():
        for indices in mine:
            kept.append(keep(model(examples.scaled(indices).transpose(0, 1))))
            advance()
    shares = ranks.from_each(kept)
    return [shares[n % ranks.count][n // ranks.count] for n in range(len(batches))]
