"""Batches of recordings, each paired with a static image of its class."""

import math

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.augment import Augmentation
from event_transfer.data.examples import Examples, send
from event_transfer.data.filming import FittedCamera, fit_camera
from event_transfer.data.loader import CAMERA, STATIC, Batch, ByClass, Drawing, Loader
from event_transfer.data.masks import EventMix, event_drop
from event_transfer.data.prepare import PairedData
from event_transfer.data.sliding import Sliding, TimeMix

_FITTED_RECORDINGS, _FITTED_VALUES = 256, 2**24  # at most


class PairedLoader(Loader):
    """`pictures` are the static or else the classified images in colour, for a teacher."""

    def __init__(
        self,
        data: PairedData,
        drawing: Drawing,
        augmentation: Augmentation,
        sliding: Sliding | TimeMix,
        device: torch.device,
        pictures: Examples | None = None,
    ) -> None:
        super().__init__(data, drawing, augmentation, device)
        self.sliding, self.pictures = sliding, pictures
        for examples in (data.train, data.static, pictures):
            if examples is not None:
                examples.to(device)
        if data.static is not None:
            self._images = ByClass(data.static.labels, len(data.classes))
            if drawing.camera:
                self.camera = self._fit_camera().to(device)

    def _batch(self, step: int, chosen: np.ndarray, random: np.random.Generator) -> Batch:
        classes = self.data.train.labels[chosen]
        events = self.data.train.scaled(chosen)
        augment = self.augmentation.draw(events, random)
        events = augment(events).transpose(0, 1)
        if self.drawing.event_drop:
            events = event_drop(events, random)
        labels, static, slid, pictures = send(classes, self.device), None, None, None
        if self.data.static is not None:
            static, slid, pictures = self._static_stream(step, events, classes)
        elif self.pictures is not None:
            pictures = augment(self.pictures.scaled(chosen))
        if self.drawing.event_mix:
            # One mask for both streams keeps them paired.
            mix = EventMix.draw(events, random)
            labels = mix.labels(events, labels, len(self.data.classes))
            events, static = mix.frames(events), None if static is None else mix.frames(static)
        done = None if pictures is None else self._done(step)
        return Batch(events, static, labels, slid, pictures, done)

    def static_frames(self, classes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """`[T, B, 2, H, W]` of random images of those classes, unaugmented, and their labels."""
        assert self.data.static is not None
        random = np.random.default_rng([self.drawing.seed, STATIC])
        chosen = self._images.draw(classes, random)
        frames = self._shown(chosen, random).expand(-1, *self.data.train[0][0].shape)
        return frames.transpose(0, 1), self.data.static.labels[chosen]

    def _shown(self, chosen: np.ndarray, random: np.random.Generator) -> Tensor:
        assert self.data.static is not None
        images = self.data.static.scaled(chosen)
        if self.camera is None:
            return images[:, None]  # repeated over time and polarity by broadcasting
        frames = self.camera(images, random)
        return frames.round() if self.drawing.binary else frames

    def _static_stream(
        self, step: int, events: Tensor, classes: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        assert self.data.static is not None
        random = np.random.default_rng([self.drawing.seed, STATIC, step])
        chosen = self._images.draw(classes, random)
        frames = self._shown(chosen, random)
        augment, pictures = self.augmentation.draw(frames, random), None
        if self.pictures is not None:
            pictures = self.pictures.scaled(chosen)
            pictures = augment(self.camera.framed(pictures) if self.camera else pictures)
        slides = self.sliding.draw(len(classes), step / self.steps, random)
        slides = slides | (self._images.counts[classes] == 0)
        static, slid = augment(frames).transpose(0, 1), send(slides, self.device)
        if slides.any() or not self.camera:
            static = torch.where(slid[..., None, None, None], events, static)
        return static, slid, pictures

    def _fit_camera(self) -> FittedCamera:
        """On the CPU, to training recordings and to images of the same classes."""
        random, train = np.random.default_rng([self.drawing.seed, CAMERA]), self.data.train
        most = min(_FITTED_RECORDINGS, math.ceil(_FITTED_VALUES / train[0][0].numel()))
        chosen = random.permutation(len(train))[:most]

        def draw_images(count: int) -> Tensor:
            assert self.data.static is not None
            classes = random.choice(train.labels[chosen], count)
            return self.data.static.scaled(self._images.draw(classes, random)).cpu()

        return fit_camera(train.take(chosen).cpu(), draw_images, random)
