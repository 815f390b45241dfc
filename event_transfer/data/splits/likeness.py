"""Tell by their content which images, or which recordings, are the same one saved twice."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.spatial import KDTree

_SIDE = 16
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# How far a copy may differ, as shares of the image's contrast: over all, and at any one place.
_MEAN_ERROR, _PEAK_ERROR = 0.1, 0.5
_COLOUR_ERROR = 0.4  # JPEG keeps colour less well than brightness
_ALIKE = 0.14  # the distance between unit vectors that correlate at 0.99
_ROUGHLY_ALIKE = 0.24  # at 0.97, where a miss is a leak and a false match costs one image
_SAME_EVENTS = 0.05  # the share of its events that a copy may have lost
_NEIGHBOURS = 6
_CHUNK = 2**22  # values


def alike_images(images: np.ndarray, labels: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Yield the pairs of one label that look alike, among uint8 images `[N, 1 or 3, H, W]`.

    With each comes its `difference` at 16 x 16 pixels.
    """
    small = _in_chunks(shrunk, images)
    grey = _in_chunks(_looks, small)
    some = grey[:: len(grey) // 2000 + 1]
    points = grey @ np.linalg.eigh(some.T @ some)[1][:, -12:]
    for pairs in np.array_split(_near(points, labels, _ALIKE), 16):
        distances = np.linalg.norm(grey[pairs[:, 0]] - grey[pairs[:, 1]], axis=1)
        first, second = pairs[distances < _ALIKE].T
        errors = difference(small[first], small[second])
        yield from zip(first.tolist(), second.tolist(), errors.tolist(), strict=True)


def lookalikes(images: np.ndarray, wanted: np.ndarray) -> list[int]:
    """Return the rows of the images that look like any of those `wanted`, whatever their labels."""
    if not len(wanted):
        return []
    looks = _in_chunks(_looks, wanted)
    correlations = _in_chunks(lambda chunk: (_looks(chunk) @ looks.T).max(1), images)
    return np.flatnonzero(correlations > 1 - _ROUGHLY_ALIKE**2 / 2).tolist()


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the largest difference in grey levels of each pair of images `[N, 1 or 3, H, W]`.

    It is infinite where they differ by more than copies do. Blank images are no copies.
    """
    a, b = _grey(first), _grey(second)
    error, contrast = np.abs(a - b), np.minimum(a.std(1), b.std(1))
    same = (contrast > 1) & (np.sqrt(np.mean(error**2, 1)) < _MEAN_ERROR * contrast)
    same &= error.max(1) < _PEAK_ERROR * contrast
    same &= np.abs(first - second).mean((1, 2, 3)) < _COLOUR_ERROR * contrast
    return np.where(same, error.max(1), np.inf)


def shrunk(images: np.ndarray, side: int = _SIDE) -> np.ndarray:
    """Average square images `[N, C, H, H]` down to float32 `[N, C, side, side]`."""
    stride = max(images.shape[-1] // (10 * side), 1)
    pixels = torch.from_numpy(images[..., ::stride, ::stride].astype(np.float32))
    across = torch.nn.functional.adaptive_avg_pool1d(torch.eye(pixels.shape[-1]), side)
    return ((pixels @ across).mT @ across).mT.numpy()


def alike_recordings(frames: np.ndarray, labels: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the pairs of one label with the same events, among frames `[N, T, 2, H, W]`.

    Their times may have been rounded, which moves a few events to the next frame.
    """
    for first, second in _near(_sketches(frames), labels, 1e-4).tolist():
        a, b = frames[first], frames[second]
        if np.allclose(a.sum(0), b.sum(0), 1e-4, 0) and np.abs(a - b).sum() < 0.3 * np.abs(a).sum():
            yield first, second


def repeated_recordings(frames: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return whether each of `frames` has nearly the events of one of `others`, however binned."""
    found = np.zeros(len(frames), bool)
    nearest = KDTree(_sketches(others)).query_ball_point(_sketches(frames), _SAME_EVENTS)
    for row, candidates in enumerate(nearest):
        if candidates:
            mine, theirs = frames[row].sum(0), others[candidates].sum(1)
            errors = np.abs(theirs - mine).sum((1, 2, 3))
            found[row] = errors.min() <= _SAME_EVENTS * np.abs(mine).sum()
    return found


def _sketches(frames: np.ndarray) -> np.ndarray:
    """Return unit vectors `[N, 8]` that depend on where a recording's events lie, and not when."""
    rows = frames[..., :: max(frames.shape[-2] // 4, 1), :]
    weights = np.random.default_rng(0).normal(size=(rows[0, 0].size, 8)).astype(np.float32)
    points = _in_chunks(lambda chunk: chunk.sum(1).reshape(len(chunk), -1) @ weights, rows)
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)


def _near(points: np.ndarray, labels: np.ndarray, radius: float) -> np.ndarray:
    """Return `[n, 2]`: each point with its nearest few of the same label within `radius`."""
    pairs = [np.zeros((0, 2), int)]
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        found = KDTree(points[rows]).query(points[rows], _NEIGHBOURS, 1, 2, radius)[1]
        near = (found < len(rows)) & (found != np.arange(len(rows))[:, None])
        pairs.append(rows[np.stack([near.nonzero()[0], found[near]], 1)])
    return np.unique(np.sort(np.concatenate(pairs)), axis=0)


def _looks(images: np.ndarray) -> np.ndarray:
    """Return unit vectors of 8 x 8 brightnesses. Images look alike if theirs are `_ALIKE`."""
    grey = _grey(shrunk(images, _SIDE // 2))
    grey -= grey.mean(1, keepdims=True)
    return grey / np.linalg.norm(grey, axis=1, keepdims=True).clip(1e-2)


def _grey(images: np.ndarray) -> np.ndarray:
    """Return each image's brightness as a row."""
    count, channels, height, width = images.shape
    weights = _LUMA if channels == 3 else np.ones(1, np.float32)
    return weights @ images.reshape(count, channels, height * width)


def _in_chunks(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    step = max(_CHUNK // values[0].size, 1)
    return np.concatenate([function(values[i : i + step]) for i in range(0, len(values), step)])
