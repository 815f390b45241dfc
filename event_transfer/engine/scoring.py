"""Accuracy on recordings that are not augmented."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from event_transfer.data.examples import Examples, in_batches
from event_transfer.errors import InputError
from event_transfer.models import Classifier, Output
from event_transfer.progress import bar

_BATCH = 32
EPISODES = 2000


def accuracy(model: Classifier, examples: Examples) -> float:
    """The share whose largest time-averaged logit is their class."""
    predicted = _apply(model, examples, lambda output: output.logits.float().mean(0).argmax(1))
    return float((predicted.cpu().numpy() == examples.labels).mean())


def few_shot_accuracy(model: Classifier, examples: Examples, ways: int, shots: int) -> float:
    """N-way K-shot accuracy on unseen classes, over fixed episodes.

    One query of each class goes to the nearest class mean, by cosine of time-mean embeddings.
    """
    members = episode_classes(examples, ways, shots)
    embeddings = _apply(model, examples, lambda output: output.embedding.float().mean(0)).cpu()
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


@torch.no_grad()
def _apply(model: Classifier, examples: Examples, keep: Callable[[Output], Tensor]) -> Tensor:
    model.eval()
    batches = in_batches(np.arange(len(examples)), _BATCH)
    kept = []
    with bar("scoring", len(batches)) as advance:
        for indices in batches:
            kept.append(keep(model(examples.scaled(indices).transpose(0, 1))))
            advance()
    return torch.cat(kept)
