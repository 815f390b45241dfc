"""Batches of recordings, each paired with a static image of its class."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.augment import Augmentation
from event_transfer.data.examples import send
from event_transfer.data.filming import FittedCamera, fit_camera
from event_transfer.data.masks import EventMix, event_drop
from event_transfer.data.prepare import PairedData
from event_transfer.data.sliding import Sliding, TimeMix

# Separate random streams: a run draws the same recordings whatever it does with static images.
_ORDER, _EVENTS, _STATIC, _CAMERA = range(4)
_FITTED_RECORDINGS, _FITTED_VALUES = 256, 2**24  # at most


class Batch(NamedTuple):
    """`events` and `static` are `[T, B, 2, H, W]`. `slid` `[B]` marks the static samples that
    are their recording instead, or `[T, B]` their steps. Without static images, `static` and
    `slid` are None. `labels` are `[B]`, or `[B, K]` probabilities after EventMix.
    """

    events: Tensor
    static: Tensor | None
    labels: Tensor
    slid: Tensor | None


@dataclass(frozen=True)
class Drawing:
    """`balanced` draws every class equally often, with replacement. With `camera`, images are
    filmed instead of repeated, in whole counts of 0 or 1 where frames are `binary`.
    """

    batch_size: int
    epochs: int
    max_steps: int | None
    balanced: bool
    camera: bool
    binary: bool
    event_drop: bool
    event_mix: bool
    seed: int


class PairedLoader:
    """All batches of a run. `loader[step]` depends on nothing but the seed and the step.

    An epoch is one pass over the whole training part, less its last incomplete batch. A subset is
    gone through as often as it takes, so that it gets the same number of steps.
    """

    def __init__(
        self,
        data: PairedData,
        drawing: Drawing,
        augmentation: Augmentation,
        sliding: Sliding | TimeMix,
        device: torch.device,
    ) -> None:
        self.data, self.drawing, self.device = data, drawing, device
        self.augmentation, self.sliding = augmentation, sliding
        self.batch_size = min(drawing.batch_size, data.full_size)
        self.steps_per_epoch = data.full_size // self.batch_size
        self.steps = drawing.epochs * self.steps_per_epoch
        self.steps = min(self.steps, drawing.max_steps or self.steps)
        for examples in (data.train, data.val, data.test, data.static):
            if examples is not None:
                examples.to(device)
        self._recordings = _ByClass(data.train.labels, len(data.classes))
        self.camera: FittedCamera | None = None
        if data.static is not None:
            self._images = _ByClass(data.static.labels, len(data.classes))
            if drawing.camera:
                self.camera = self._fit_camera().to(device)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(self.steps))

    def __getitem__(self, step: int) -> Batch:
        step = range(self.steps)[step]
        random = np.random.default_rng([self.drawing.seed, _EVENTS, step])
        chosen = self._choose(step, random)
        classes = self.data.train.labels[chosen]
        events = self.augmentation(self.data.train.take(chosen), random).transpose(0, 1)
        if self.drawing.event_drop:
            events = event_drop(events, random)
        labels, static, slid = send(classes, self.device), None, None
        if self.data.static is not None:
            static, slid = self._static_stream(step, events, classes)
        if self.drawing.event_mix:
            # One mask for both streams keeps them paired.
            mix = EventMix.draw(events, random)
            labels = mix.labels(events, labels, len(self.data.classes))
            events, static = mix.frames(events), None if static is None else mix.frames(static)
        return Batch(events, static, labels, slid)

    def probe(self, size: int) -> Batch:
        """A batch of another size, to take measurements with."""
        other = copy.copy(self)
        other.batch_size = size
        return other[0]

    def _static_stream(
        self, step: int, events: Tensor, classes: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        random = np.random.default_rng([self.drawing.seed, _STATIC, step])
        images = self._draw_images(classes, random)
        # Unfilmed, an image is repeated over time and polarity by broadcasting.
        frames = self.camera(images, random) if self.camera else images[:, None]
        if self.camera and self.drawing.binary:
            frames = frames.round()
        frames = self.augmentation(frames, random).transpose(0, 1)
        slides = self.sliding.draw(len(classes), step / self.steps, random)
        slid = send(slides | (self._images.counts[classes] == 0), self.device)
        return torch.where(slid[..., None, None, None], events, frames), slid

    def _draw_images(self, classes: np.ndarray, random: np.random.Generator) -> Tensor:
        assert self.data.static is not None
        return self.data.static.take(self._images.draw(classes, random)) / 255

    def _fit_camera(self) -> FittedCamera:
        """On the CPU, to training recordings and to images of the same classes."""
        random, train = np.random.default_rng([self.drawing.seed, _CAMERA]), self.data.train
        most = min(_FITTED_RECORDINGS, math.ceil(_FITTED_VALUES / train[0][0].numel()))
        chosen = random.permutation(len(train))[:most]

        def draw_images(count: int) -> Tensor:
            return self._draw_images(random.choice(train.labels[chosen], count), random).cpu()

        return fit_camera(train.take(chosen).cpu(), draw_images, random)

    def _choose(self, step: int, random: np.random.Generator) -> np.ndarray:
        if self.drawing.balanced:
            classes = random.integers(len(self.data.classes), size=self.batch_size)
            return self._recordings.draw(classes, random)
        count, start = len(self.data.train), step * self.batch_size
        places = (divmod(place, count) for place in range(start, start + self.batch_size))
        return np.array([_shuffled(self.drawing.seed, lap, count)[at] for lap, at in places])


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
