"""Keep whatever would give away a validation or test recording out of training."""

from collections.abc import Sequence

import numpy as np

from event_transfer.data.cache import Loaded

# Two copies of a picture, resized and compressed differently, correlate above this.
_SAME_PICTURE = 0.97


def repeats(events: Loaded, candidates: Sequence[int], held_out: Sequence[int]) -> set[int]:
    """The candidates with a held-out recording's frames, or its name under another suffix."""
    samples, digests = events.collection.samples, events.digests.tolist()
    frames = {digests[index] for index in held_out}
    # A dataset's own parts may each number their files from 1.
    names = {(samples[index].part, samples[index].picture) for index in held_out}
    return {
        index
        for index in candidates
        if digests[index] in frames
        or (samples[index].picture and (samples[index].part, samples[index].picture) in names)
    }


def twins(static: Loaded, pictures: set[str | None], originals: Loaded | None) -> set[int]:
    """The static images that show one of `pictures`: by name, as an exact copy, or by looks."""
    named = _showing(static, pictures)
    found = set(np.flatnonzero(np.isin(static.digests, static.digests[named])).tolist())
    if originals is not None and (shown := _showing(originals, pictures)):
        wanted = _directions(originals.values[shown])
        for start in range(0, len(static.values), 4096):
            likeness = _directions(static.values[start : start + 4096]) @ wanted.T
            found.update((start + np.flatnonzero(likeness.max(1) > _SAME_PICTURE)).tolist())
    return found


def _showing(images: Loaded, pictures: set[str | None]) -> list[int]:
    samples = images.collection.samples
    return [i for i, sample in enumerate(samples) if sample.picture and sample.picture in pictures]


def _directions(images: np.ndarray) -> np.ndarray:
    """Unit vectors whose inner products are the images' correlations, at half their resolution."""
    side = images.shape[-1] // 2 * 2
    blocks = images[:, 0, :side, :side].reshape(len(images), side // 2, 2, side // 2, 2)
    vectors = blocks.sum((2, 4), np.float32).reshape(len(images), -1)
    vectors -= vectors.mean(1, keepdims=True)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
