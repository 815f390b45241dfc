"""Shift, rotate, zoom and flip whole batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from event_transfer.data.examples import send
from event_transfer.data.warps import warped

_NDA_PIXELS, _NDA_DEGREES = 3, 15


@dataclass(frozen=True)
class Augmentation:
    """Each sample gets one random transform, the same for all its frames and polarities.

    `shift` pixels each way is a random crop after that much zero padding. `rotate` is in degrees
    each way, `zoom` is a share of the size each way, and `flip` mirrors half of the samples.
    `nda` adds one of a shift by up to 3 pixels, a rotation and a shear by up to 15 degrees.
    """

    shift: int = 0
    rotate: float = 0.0
    zoom: float = 0.0
    flip: bool = False
    nda: bool = False

    def draw(self, like: Tensor, random: np.random.Generator) -> Callable[[Tensor], Tensor]:
        """Return a function that transforms a batch `[B, ..., H, W]` at any resolution."""
        if self == Augmentation():
            return lambda x: x
        return warp(self.sources(len(like), random), like)

    def sources(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Return maps `[count, 2, 3]` from an output pixel to its source, around the centre."""
        shift = random.integers(-self.shift, self.shift, (count, 2), endpoint=True)
        angle = random.uniform(-self.rotate, self.rotate, count)
        scale = random.uniform(1 - self.zoom, 1 + self.zoom, (count, 1)).repeat(2, 1)
        if self.flip:
            scale[:, 0] *= random.choice([-1, 1], count)
        shear = np.zeros(count)
        if self.nda:
            shifts, turns, shears = np.eye(3, dtype=int)[:, random.integers(3, size=count)]
            pixels = random.integers(-_NDA_PIXELS, _NDA_PIXELS, (count, 2), endpoint=True)
            degrees = random.uniform(-_NDA_DEGREES, _NDA_DEGREES, count)
            shift, angle = shift + shifts[:, None] * pixels, angle + turns * degrees
            shear = np.tan(np.radians(shears * degrees))
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        linear = np.array([[cos + shear * sin, shear * cos - sin], [sin, cos]]).transpose(2, 0, 1)
        inverse = np.linalg.inv(linear * scale[:, None])
        return np.concatenate([inverse, -inverse @ shift[..., None]], 2)


def warp(sources: np.ndarray, like: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function that applies `Augmentation.sources` to a batch at any resolution."""
    half = np.array([like.shape[-1] / 2, like.shape[-2] / 2, 1])
    maps = send((sources * half / half[:2, None]).astype(np.float32), like.device)
    return partial(warped, sources=maps, mode="nearest")


def move_boxes(boxes: np.ndarray, source: np.ndarray, side: int) -> np.ndarray:
    """Move boxes `[n, 4]` of a square image by one of `sources`, and return their new hulls."""
    corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] - side / 2
    moved = (corners - source[:, 2]) @ np.linalg.inv(source[:, :2]).T + side / 2
    return np.concatenate([moved.min(1), moved.max(1)], 1)
