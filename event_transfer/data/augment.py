"""Spatial augmentation of whole batches."""

from dataclasses import dataclass

import numpy as np
from kornia.geometry.transform import get_affine_matrix2d, warp_affine
from torch import Tensor

from event_transfer.data.examples import send


@dataclass(frozen=True)
class Augmentation:
    """One random transform for each sample, the same for all of its frames and polarities.

    `shift` pixels each way is a random crop after that much zero padding. `rotate` is in degrees
    each way, `zoom` is a share of the size each way, and `flip` mirrors half of the samples.
    """

    shift: int = 0
    rotate: float = 0.0
    zoom: float = 0.0
    flip: bool = False

    def __call__(self, x: Tensor, random: np.random.Generator) -> Tensor:
        """`[B, ..., H, W]` to the same shape."""
        if self == Augmentation():
            return x
        count, (height, width) = len(x), x.shape[-2:]
        shift = random.integers(-self.shift, self.shift, (count, 2), endpoint=True)
        angle = random.uniform(-self.rotate, self.rotate, count)
        scale = random.uniform(1 - self.zoom, 1 + self.zoom, (count, 1)).repeat(2, 1)
        if self.flip:
            scale[:, 0] *= random.choice([-1, 1], count)
        centre = np.tile([(width - 1) / 2, (height - 1) / 2], (count, 1))
        parameters = (send(p.astype(np.float32), x.device) for p in (shift, centre, scale, angle))
        matrices = get_affine_matrix2d(*parameters)[:, :2]
        # Frames become channels, so that one warp moves them together.
        channels = x.reshape(count, -1, height, width)
        return warp_affine(channels, matrices, (height, width), mode="nearest").view_as(x)
