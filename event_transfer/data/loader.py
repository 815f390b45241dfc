"""Batches of recordings, each paired with a static image of its class."""

import copy
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.augment import Augmentation
from event_transfer.data.examples import send
from event_transfer.data.prepare import PairedData
from event_transfer.data.sliding import Sliding

# Separate random streams: a run draws the same recordings whatever it does with static images.
_ORDER, _EVENTS, _STATIC = range(3)


class Batch(NamedTuple):
    """`events` and `static` are `[T, B, 2, H, W]`. `slid` `[B]` marks the static samples that
    are their recording instead. Without static images, `static` and `slid` are None.
    """

    events: Tensor
    static: Tensor | None
    labels: Tensor
    slid: Tensor | None


class PairedLoader:
    """All batches of a run. `loader[step]` depends on nothing but the seed and the step.

    An epoch is one pass over the whole training part, less its last incomplete batch. A subset is
    gone through as often as it takes, so that it gets the same number of steps. `balanced` draws
    every class equally often, with replacement.
    """

    def __init__(
        self,
        data: PairedData,
        batch_size: int,
        epochs: int,
        max_steps: int | None,
        balanced: bool,
        augmentation: Augmentation,
        sliding: Sliding,
        seed: int,
        device: torch.device,
    ) -> None:
        self.data, self.seed, self.device = data, seed, device
        self.balanced, self.augmentation, self.sliding = balanced, augmentation, sliding
        self.batch_size = min(batch_size, data.full_size)
        self.steps_per_epoch = data.full_size // self.batch_size
        self.steps = min(epochs * self.steps_per_epoch, max_steps or epochs * self.steps_per_epoch)
        for examples in (data.train, data.val, data.test, data.static):
            if examples is not None:
                examples.to(device)
        self._recordings = _ByClass(data.train.labels, len(data.classes))
        if data.static is not None:
            self._images = _ByClass(data.static.labels, len(data.classes))

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(self.steps))

    def __getitem__(self, step: int) -> Batch:
        step = range(self.steps)[step]
        random = np.random.default_rng([self.seed, _EVENTS, step])
        chosen = self._choose(step, random)
        labels = self.data.train.labels[chosen]
        events = self.augmentation(self.data.train.take(chosen), random).transpose(0, 1)
        if self.data.static is None:
            return Batch(events, None, send(labels, self.device), None)

        random = np.random.default_rng([self.seed, _STATIC, step])
        images = self.data.static.take(self._images.draw(labels, random))
        images = self.augmentation(images / 255, random)
        slides = random.random(len(labels)) < self.sliding.probability(step / self.steps)
        slid = send(slides | (self._images.counts[labels] == 0), self.device)
        # Broadcasting repeats each image over time and polarity.
        static = torch.where(slid[:, None, None, None], events, images)
        return Batch(events, static, send(labels, self.device), slid)

    def probe(self, size: int) -> Batch:
        """A batch of another size, to take measurements with."""
        other = copy.copy(self)
        other.batch_size = size
        return other[0]

    def _choose(self, step: int, random: np.random.Generator) -> np.ndarray:
        if self.balanced:
            classes = random.integers(len(self.data.classes), size=self.batch_size)
            return self._recordings.draw(classes, random)
        count, start = len(self.data.train), step * self.batch_size
        places = (divmod(place, count) for place in range(start, start + self.batch_size))
        return np.array([_shuffled(self.seed, lap, count)[at] for lap, at in places])


@lru_cache(maxsize=2)
def _shuffled(seed: int, lap: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER, lap]).permutation(count)


class _ByClass:
    def __init__(self, labels: np.ndarray, classes: int) -> None:
        self.counts = np.bincount(labels, minlength=classes)
        self._order = np.argsort(labels, kind="stable")
        self._starts = self.counts.cumsum() - self.counts

    def draw(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A random example of each label. A class that has none gets one of another class."""
        offsets = random.integers(self.counts[labels].clip(1))
        return self._order.take(self._starts[labels] + offsets, mode="clip")
