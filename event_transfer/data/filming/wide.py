"""Film photos as things that move by themselves, each in its own way and with its own sensor."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from event_transfer.data.examples import send
from event_transfer.data.filming.shots import Shots
from event_transfer.data.warps import views

_VIEWS = 8  # moves between views in a film, at least
_LEAST_ROOM, _ROOM_USED = 0.1, 0.6
_TINTED = 0.7  # the share of the films whose colours are mixed at random
_PATCHES = 4  # a side
_DICE = 2**20


class Photos(NamedTuple):
    """`grey` is `[B, 1, H, W]` and `colours` `[B, 1 or 3, H, W]`, both in 0..1.

    `stretch` `[B]` is how many times wider than in these squares a frame would show each.
    """

    grey: Tensor
    colours: Tensor
    stretch: np.ndarray

    def cut(self, rows: slice) -> "Photos":
        return Photos(self.grey[rows], self.colours[rows], self.stretch[rows])


def film(
    photos: Photos, shots: Shots, time_steps: int, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Return counts of events `[B, T, 2, H, W]`, and the map `[B, 2, 3]` of each middle view."""
    moves = math.ceil(_VIEWS / time_steps)
    poses = _poses(shots, time_steps, moves, random)
    sources = _maps(poses.reshape(len(poses), -1, 4), shots, photos.stretch)
    maps = send(sources.astype(np.float32), photos.colours.device)
    seen = views(_scene(photos.colours, shots, moves, random), maps, "bilinear", "border")
    seen = seen[:, 0].unflatten(1, (time_steps, -1))
    on = seen.diff(dim=2).relu_().sum(2)
    changes = torch.stack([(seen[:, :, 0] - seen[:, :, -1]).add_(on), on], 2)
    return _sensed(_among_things(changes, shots, random), shots, random), maps.mean(1)


def _scene(colours: Tensor, shots: Shots, moves: int, random: np.random.Generator) -> Tensor:
    """Return a brightness `[B, 1, H, W]` that the thing might have in other light and surroundings.

    Which of its edges are strong depends on what lies behind it, so the colours are mixed at
    random, and a random band of the greys gets most of the contrast.
    """
    from kornia.enhance import normalize_min_max
    from kornia.filters import gaussian_blur2d

    count, channels, _, width = colours.shape
    tint = random.normal(0, 2, (count, channels)) * (random.random((count, 1)) < _TINTED)
    mixture = _like(colours, 1 / channels + tint - tint.mean(1, keepdims=True))
    grey = normalize_min_max((colours * mixture).sum(1, keepdim=True))
    middle, slope = random.uniform(0.25, 0.75, count), np.exp(random.uniform(0.5, 2.5, count))
    slope = np.where(shots.is_negative, -slope, slope)
    toned = grey.sub_(_like(grey, middle)).mul_(_like(grey, slope)).sigmoid_()
    # Without blur, a fast edge would show once in each view, and not as a smear.
    blur = np.maximum(shots.blur, 0.35 * _speed(shots) / moves) * width / 2 / shots.zoom
    sigma = send(blur.astype(np.float32), grey.device)[:, None].expand(-1, 2)
    return gaussian_blur2d(toned, 2 * math.ceil(width / 16) + 1, sigma, "replicate")


def _speed(shots: Shots) -> np.ndarray:
    return shots.speed * np.sqrt(shots.zoom)


def _poses(shots: Shots, steps: int, moves: int, random: np.random.Generator) -> np.ndarray:
    """Return x, y, the angle and the logarithm of the zoom in each view, `[B, T, moves + 1, 4]`."""
    turns, paces = random.standard_normal((2, steps, len(shots.zoom)))
    turns[0] = 0
    heading = shots.heading + turns.cumsum(0) * np.where(shots.swerves, 2.2, 0.2)
    speed = _speed(shots) * np.exp(paces * shots.unsteadiness)
    parts = speed * np.cos(heading), speed * np.sin(heading), shots.spin, shots.approach
    motion = np.stack(np.broadcast_arrays(*parts)).T
    middles = motion.cumsum(1) - motion / 2
    middles -= middles.mean(1, keepdims=True)
    # A tracker moves the frame, and not the pixels: the events are still those of the motion.
    middles[shots.is_tracked, :, :2] = 0
    room = _LEAST_ROOM + _ROOM_USED * (1 - shots.zoom).clip(0)
    start = np.stack([shots.across * room, shots.down * room, shots.tilt, np.log(shots.zoom)], 1)
    within = np.linspace(-0.5, 0.5, moves + 1)[:, None]
    return (start[:, None] + middles)[:, :, None] + motion[:, :, None] * within


def _maps(poses: np.ndarray, shots: Shots, stretch: np.ndarray) -> np.ndarray:
    """Return the maps `[B, V, 2, 3]` from the frame to the photo, for poses `[B, V, 4]`."""
    cos, sin = (f(poses[..., 2]) * np.exp(-poses[..., 3]) for f in (np.cos, np.sin))
    linear = np.stack([cos, sin, -sin, cos], -1).reshape(*cos.shape, 2, 2)
    wider = np.exp(shots.aspect) * np.sqrt(stretch)
    linear *= np.stack([1 / wider, wider], 1)[:, None, :, None]
    return np.concatenate([linear, -linear @ poses[..., :2, None]], -1)


def _among_things(changes: Tensor, shots: Shots, random: np.random.Generator) -> Tensor:
    """Add the background. One that is still makes the contrast uneven, and one that moves fires."""
    count, size = len(changes), changes.shape[-2:]
    patches = random.standard_normal((count, 1, _PATCHES, _PATCHES)).T * shots.patchiness
    contrast = _like(changes[:, 0], np.exp(patches.T))
    contrast = functional.interpolate(contrast, size, mode="bilinear")[:, None]
    changes *= contrast / _peak(changes)
    # Another film, mirrored and torn into the corners, is clutter that shows no class.
    rows = np.flatnonzero(shots.background_moves)
    moving, others = (send(x, changes.device) for x in (rows, (rows + 1) % count))
    clutter = changes[others].roll((size[0] // 2, size[1] // 2), (3, 4)).mT
    return changes.index_add_(
        0, moving, clutter * _like(clutter, random.uniform(0.1, 0.7, len(rows)))
    )


def _sensed(changes: Tensor, shots: Shots, random: np.random.Generator) -> Tensor:
    """Turn changes of brightness, whose largest is about 1, into counts of events."""
    from kornia.filters import filter2d_separable

    rates = changes.sub_(_like(changes, shots.threshold)).relu_()
    lags = shots.trail[:, None, None] * random.random((len(rates), 1, 2))
    rates[:, 1:] += rates[:, :-1] * _like(rates, lags)
    rates /= (rates * _like(rates, shots.saturation)).add_(1)

    one, nothing = shots.has_one_polarity, np.zeros(len(rates))
    shares = np.array([[shots.bias * ~one, nothing], [shots.bias * one, 1 / shots.bias]])
    mixture = send(shares.transpose(2, 0, 1).astype(np.float32), rates.device)
    rates = (mixture[:, None] @ rates.flatten(3)).view_as(rates)
    gains = (2 * _dice(rates[:, :1], random) - 1).mul_(_like(rates, shots.mismatch)).add_(1)
    rates *= gains.mul_(_like(rates, shots.peak) / _peak(rates))
    rates += _like(rates, ((shots.noise * shots.peak) * np.array([~one, one | ~one])).T[:, None])
    counts = rates.add_(_dice(rates, random)).floor_()

    spill = shots.spill.clip(0)
    kernel = send(np.stack([spill, 1 - 2 * spill, spill], 1, dtype=np.float32), rates.device)
    return filter2d_separable(counts.flatten(1, 2), kernel, kernel, "constant").view_as(counts)


def _peak(frames: Tensor) -> Tensor:
    return frames.amax((1, 2, 3, 4), keepdim=True).clamp_min_(1e-6)


def _like(other: Tensor, values: np.ndarray) -> Tensor:
    """Send values to the device of `other`, with axes added at the end to broadcast over it."""
    shape = values.shape + (1,) * (other.ndim - values.ndim)
    return send(np.ascontiguousarray(values.reshape(shape), np.float32), other.device)


def _dice(like: Tensor, random: np.random.Generator) -> Tensor:
    """Return uniform numbers of that shape. A stretch of a fixed table costs nothing to draw."""
    start = int(random.integers(_DICE))
    return _table(like.numel(), like.device)[start : start + like.numel()].view(like.shape)


def _table(count: int, device: torch.device) -> Tensor:
    return _thrown(_DICE * (count // _DICE + 2), device)


@cache
def _thrown(count: int, device: torch.device) -> Tensor:
    table = torch.from_numpy(np.random.default_rng(0).random(count, np.float32))
    return table.to(device, non_blocking=device.type == "cuda")
