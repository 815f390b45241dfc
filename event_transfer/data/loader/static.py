"""Draw static images of given classes, and show them as frames."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.examples import Examples
from event_transfer.data.filming.camera import Camera, adapted
from event_transfer.data.filming.wide import Photos
from event_transfer.data.loader.base import CAMERA, ByClass, Sampling
from event_transfer.data.recordings.normalising import normalised_with_crop
from event_transfer.data.splits.prepare import PairedData
from event_transfer.data.warps import warped
from event_transfer.errors import InputError

_FITTED_RECORDINGS, _FITTED_VALUES = 256, 2**24  # at most
_LEVELLED = 64  # films


class Shown(NamedTuple):
    """`frames` broadcast to `[B, T, 2, H, W]`. A teacher's `pictures` are framed like them."""

    frames: Tensor
    pictures: Tensor | None


class StaticImages:
    """With a `camera`, images are filmed. Otherwise they are repeated over time and polarity."""

    def __init__(
        self,
        data: PairedData,
        sampling: Sampling,
        preprocessing: Any,
        pictures: Examples | None,
        device: torch.device,
    ) -> None:
        assert data.static is not None
        self.examples, self._colours, self._pictures = data.static, data.colours, pictures
        self.by_class = ByClass(data.static.labels, len(data.classes))
        self._preprocessing = preprocessing
        self._stretch = np.ones(len(data.static))
        if data.colours and preprocessing.sensor != "extent":
            width, height = data.colours.facts["size"].T
            self._stretch = width / height / preprocessing.aspect
        self.camera = None if sampling.camera == "off" else self._camera(data, sampling, device)

    def show(
        self, chosen: np.ndarray, random: np.random.Generator, changed: Tensor | None = None
    ) -> Shown:
        """Show those images, or what a user's transform has `changed` them into."""
        photos = self._photos(chosen, changed)
        pictures = None if self._pictures is None else self._pictures.scaled(chosen)
        if self.camera is None:
            frames = photos.grey[:, None]
        else:
            frames, pictures = self.camera(photos, random, pictures)
            if self._preprocessing.binary:
                frames = frames.round().clamp_max(1)
        if self._preprocessing.normalise:
            frames, crop = normalised_with_crop(frames)
            pictures = None if pictures is None else warped(pictures, crop, padding="border")
        return Shown(frames, pictures)

    def _photos(self, chosen: np.ndarray, changed: Tensor | None = None) -> Photos:
        grey = self.examples.scaled(chosen) if changed is None else changed
        colours = self._colours.scaled(chosen) if self._colours and changed is None else grey
        return Photos(grey, colours, self._stretch[chosen])

    def _camera(self, data: PairedData, sampling: Sampling, device: torch.device) -> Camera:
        """Adapt the camera on the CPU, to labelled and unlabelled training recordings alike."""
        random = np.random.default_rng([sampling.seed, CAMERA])
        recordings, classes = _some_recordings(data, random)
        if sampling.camera == "fitted" and not len(recordings):
            raise InputError("camera = fitted needs recordings to be fitted to: give --unlabelled")
        if data.unlabelled:
            classes = np.flatnonzero(self.by_class.counts)

        def draw_photos(count: int) -> Photos:
            chosen = self.by_class.draw(random.choice(classes, count), random)
            grey, colours, stretch = self._photos(chosen)
            return Photos(grey.cpu(), colours.cpu(), stretch)

        camera = adapted(sampling.camera, recordings, draw_photos, random, device)
        if self._preprocessing.normalise or self._preprocessing.binary or not len(recordings):
            return camera
        return camera.levelled(recordings, draw_photos(_LEVELLED), random)


def _some_recordings(data: PairedData, random: np.random.Generator) -> tuple[Tensor, np.ndarray]:
    """Return frames that are not normalised, and the classes of those that have a label."""
    train, values = data.train, math.prod(data.train.source.values.shape[1:])
    most = min(_FITTED_RECORDINGS, math.ceil(_FITTED_VALUES / values))
    order = random.permutation(len(train) + len(data.unlabelled or ()))[:most]
    labelled, others = order[order < len(train)], order[order >= len(train)] - len(train)
    frames = [train.take(labelled), *([data.unlabelled.take(others)] if data.unlabelled else [])]
    return torch.cat(frames).cpu(), train.labels[labelled]
