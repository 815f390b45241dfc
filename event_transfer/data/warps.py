"""Affine warps of whole batches, by maps from each output pixel to its source."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.examples import send


def warped(x: Tensor, sources: Tensor, mode: str = "bilinear", padding: str = "zeros") -> Tensor:
    """Warp each of `x` `[B, ..., H, W]` by its map in `sources` `[B, 2, 3]`.

    A map takes (x, y, 1) of an output pixel to its source. Both run from -1 to 1 across the frame,
    so a map suits any resolution.
    """
    # Frames become channels, so that one warp moves them together.
    channels = x.reshape(len(x), -1, *x.shape[-2:])
    return views(channels, sources[:, None], mode, padding).view_as(x)


def views(images: Tensor, sources: Tensor, mode: str, padding: str) -> Tensor:
    """Return V views `[B, C, V, H, W]` of images `[B, C, H, W]`, by maps `[B, V, 2, 3]`."""
    from kornia.geometry.transform import remap

    height, width = images.shape[-2:]
    pixels = _pixels(height, width, images.device)
    x, y = ((row @ pixels).view(len(images), -1, width) for row in sources.unbind(2))
    tall = remap(images, x, y, mode, padding, normalized_coordinates=True)
    return tall.unflatten(2, (-1, height))


def centres(cells: int, device: torch.device) -> Tensor:
    """Return the places of a line's cells, between -1 and 1."""
    return _pixels(1, cells, device)[0]


@cache
def _pixels(height: int, width: int, device: torch.device) -> Tensor:
    """Return (x, y, 1) of each pixel as `[3, H W]`."""
    y, x = np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in (height, width)), indexing="ij")
    with torch.inference_mode(False):
        return send(np.stack([x, y, np.ones_like(x)], dtype=np.float32).reshape(3, -1), device)
