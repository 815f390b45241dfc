"""Accuracy on recordings that are not augmented."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from event_transfer import ranks
from event_transfer.data.examples import Examples, in_batches
from event_transfer.engine.runtime import repays_compiling
from event_transfer.errors import InputError
from event_transfer.models import Network
from event_transfer.progress import bar

T = TypeVar("T")
EPISODES = 2000


def class_logits(model: Network, examples: Examples) -> Tensor:
    """Their time means, `[N, K]`, on the CPU."""
    return torch.cat(apply(model, examples, lambda output: output.logits.float().mean(0).cpu()))


def accuracy(model: Network, examples: Examples) -> float:
    """The share whose largest time-averaged logit is their class."""
    return float((class_logits(model, examples).argmax(1).numpy() == examples.labels).mean())


def few_shot_accuracy(model: Network, examples: Examples, ways: int, shots: int) -> float:
    """N-way K-shot accuracy on unseen classes, over fixed episodes.

    One query of each class goes to the nearest class mean, by cosine of time-mean embeddings.
    """
    members = episode_classes(examples, ways, shots)
    embeddings = torch.cat(apply(model, examples, lambda out: out.embedding.float().mean(0).cpu()))
    random, correct = np.random.default_rng(0), 0
    for _ in range(EPISODES):
        classes = random.choice(len(members), ways, replace=False)
        drawn = np.stack([random.choice(members[c], shots + 1, replace=False) for c in classes])
        episode = embeddings[torch.from_numpy(drawn)]
        likeness = episode[:, 0] @ functional.normalize(episode[:, 1:].mean(1)).T
        correct += int((likeness.argmax(1) == torch.arange(ways)).sum())
    return correct / (EPISODES * ways)


def episode_classes(examples: Examples, ways: int, shots: int) -> list[np.ndarray]:
    """The members of each class that is large enough for an episode."""
    classes = (np.flatnonzero(examples.labels == label) for label in np.unique(examples.labels))
    usable = [members for members in classes if len(members) > shots]
    if len(usable) < ways:
        raise InputError(
            f"ways = {ways} and shots = {shots} need {ways} test classes of "
            f"{shots + 1} recordings; there are {len(usable)}"
        )
    return usable


def scoring_batch(model: Network) -> int:
    """32 samples, or fewer large ones."""
    return min(max(2**20 // model.frame[1] ** 2, 1), 32)


def ready_to_score(model: Network, frames: int, device: torch.device) -> None:
    """Move it there, and fuse it if that many frames repay compiling."""
    model.to(device)
    # A forward pass is about a third of a training step.
    model.fuse(repays_compiling(frames * model.count_neurons() // 3))


@torch.no_grad()
def time_sample(model: Network, frames: Tensor) -> float:
    """The seconds for one sample of a batch, unfused: the best of 3 passes."""
    model, seconds = model.probe(), []
    for _ in range(3):
        started = time.perf_counter()
        model(frames).logits.cpu()
        seconds.append(time.perf_counter() - started)
    return min(seconds) / frames.shape[1]


@torch.no_grad()
def apply(model: Network, examples: Examples, keep: Callable[[Any], T]) -> list[T]:
    """What `keep` makes of the model's output for each batch, on the CPU. Ranks share them out."""
    model.eval()
    batches = in_batches(np.arange(len(examples)), scoring_batch(model))
    mine, kept = batches[ranks.rank :: ranks.count], []
    with bar("scoring", len(mine)) as advance:
        for indices in mine:
            kept.append(keep(model(examples.scaled(indices).transpose(0, 1))))
            advance()
    shares = ranks.from_each(kept)
    return [shares[n % ranks.count][n // ranks.count] for n in range(len(batches))]
