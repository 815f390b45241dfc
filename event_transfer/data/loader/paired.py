"""Make batches of recordings, each paired with a static image of its class."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.examples import Examples, send
from event_transfer.data.loader.augment import Augmentation
from event_transfer.data.loader.base import (
    OWN_TRANSFORMS,
    STATIC,
    UNLABELLED,
    Batch,
    Loader,
    Sampling,
)
from event_transfer.data.loader.masks import EventMix, event_drop
from event_transfer.data.loader.own_transforms import OwnTransforms
from event_transfer.data.loader.sliding import Sliding, TimeMix
from event_transfer.data.loader.static import Shown, StaticImages
from event_transfer.data.splits.prepare import PairedData

# The share of the run. A network that trained on its answers any sooner would learn its mistakes.
_UNLABELLED_FROM = 0.6


class PairedLoader(Loader):
    """A class with no image is paired with its recordings, and one with no recording is filmed.

    With no labelled recording at all, the films are the only stream. `pictures` are the static or
    else the classified images in colour, for a teacher.
    """

    def __init__(
        self,
        data: PairedData,
        sampling: Sampling,
        augmentation: Augmentation,
        sliding: Sliding | TimeMix,
        device: torch.device,
        pictures: Examples | None,
        own: OwnTransforms,
        preprocessing: Any,
    ) -> None:
        super().__init__(data, sampling, augmentation, device)
        self.sliding, self.pictures, self.own = sliding, pictures, own
        for examples in (data.train, data.static, data.colours, data.unlabelled, pictures):
            if examples is not None:
                examples.to(device)
        if data.static is not None:
            self._static = StaticImages(data, sampling, preprocessing, pictures, device)
            self.camera = self._static.camera

    def _batch(self, step: int, random: np.random.Generator) -> Batch:
        chosen, classes = self._choose(step, random)
        labels, static, slid, pictures = send(classes, self.device), None, None, None
        if self.data.train:
            events, pictures = self._event_stream(step, chosen, classes, random)
        else:
            events, pictures = self._images(step, classes, self._random(STATIC, step))
            events = self._as_stream(events)
        if self.sampling.event_drop:
            events = event_drop(events, random)
        if self.data.train and self.data.static:
            static, slid, pictures = self._static_stream(step, events, classes)
        if self.sampling.event_mix:
            # One mask for both streams keeps them paired.
            mix = EventMix.draw(events, random)
            labels = mix.labels(events, labels, len(self.data.classes))
            events, static = mix.frames(events), None if static is None else mix.frames(static)
        is_ripe = self.data.unlabelled and step >= int(_UNLABELLED_FROM * self.steps)
        unlabelled = self._unlabelled(step) if is_ripe else None
        done = None if pictures is None else self._done(step)
        return Batch(events, static, labels, slid, pictures, done, unlabelled)

    def static_frames(self, classes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Return unaugmented frames `[T, B, 2, H, W]` of images of those classes, and which."""
        chosen = self._static.by_class.draw(classes, random := self._random(STATIC))
        return self._as_stream(self._static.show(chosen, random).frames), chosen

    def _event_stream(
        self, step: int, chosen: np.ndarray, classes: np.ndarray, random: np.random.Generator
    ) -> Shown:
        events = self.own(self.data.train, chosen, [self.sampling.seed, OWN_TRANSFORMS, step, 0])
        augment, pictures = self.augmentation.draw(events, random), None
        events = augment(events).transpose(0, 1)
        if len(lacking := np.flatnonzero(~self._is_recorded(chosen, classes))):
            films = self._as_stream(self._images(step, classes[lacking], random).frames)
            events = events.index_copy(1, send(lacking, self.device), films)
        if self.pictures is not None and self.data.static is None:
            pictures = augment(self.pictures.scaled(chosen))
        return Shown(events, pictures)

    def _is_recorded(self, chosen: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return where the event stream shows a recording. A film teaches more than a repeat."""
        is_recorded = self._by_class.counts[classes] > 0
        if self.camera and self.sampling.camera != "fitted":
            is_repeat = np.tril((chosen[:, None] == chosen) & is_recorded, -1).any(1)
            is_recorded &= ~is_repeat | (self._static.by_class.counts[classes] == 0)
        return is_recorded

    def _static_stream(
        self, step: int, events: Tensor, classes: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        frames, pictures = self._images(step, classes, random := self._random(STATIC, step))
        slides = self.sliding.draw(len(classes), step / self.steps, random)
        slides = slides | (self._static.by_class.counts[classes] == 0)
        static, slid = frames.transpose(0, 1), send(slides, self.device)
        if slides.any() or not self.camera:
            static = torch.where(slid[..., None, None, None], events, static)
        return static, slid, pictures

    def _images(self, step: int, classes: np.ndarray, random: np.random.Generator) -> Shown:
        """Draw, show and augment an image of each class."""
        chosen, changed = self._static.by_class.draw(classes, random), None
        if self.own.static:
            seed = [self.sampling.seed, OWN_TRANSFORMS, step, 1]
            changed = self.own(self._static.examples, chosen, seed)
        frames, pictures = self._static.show(chosen, random, changed)
        augment = self.augmentation.draw(frames, random)
        return Shown(augment(frames), None if pictures is None else augment(pictures))

    def _unlabelled(self, step: int) -> Tensor:
        assert self.data.unlabelled is not None
        random = self._random(UNLABELLED, step)
        chosen = self._in_turn(step, len(self.data.unlabelled), UNLABELLED)
        plain = self.data.unlabelled.scaled(chosen)
        return torch.stack([plain, self.augmentation.draw(plain, random)(plain)]).transpose(1, 2)

    def _as_stream(self, frames: Tensor) -> Tensor:
        return frames.expand(-1, *self.data.train.source.values.shape[1:]).transpose(0, 1)

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.sampling.seed, *stream])
