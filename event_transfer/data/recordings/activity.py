"""Tell frames that show something from those of an empty view or of noise alone.

Frames show something if their mean is above a level, and their structure above a limit. The
structure is the correlation between neighbouring cells, less what comes from cells that share a
pixel. Noise has none, however heavy it is. It is taken of the square roots of the time-summed
counts, so that a hot pixel does not drown the rest.
"""

import math

import numpy as np

from event_transfer.data.recordings.frames import shared_by_neighbours

Limits = tuple[float, float]  # the level and the structure

_USUAL_STRUCTURE, _MOST_STRUCTURE = 0.1, 0.15
_FEWEST_EVENTS = 1e-3  # for each pixel
_SURE = 4  # standard deviations of the structure of noise


def shows_something(frames: np.ndarray, view: tuple[int, int], limits: Limits | None) -> np.ndarray:
    """Judge each of the frames `[N, T, 2, H, W]`, from a view of that width and height."""
    level, structure = limits or (0.0, usual_limits(frames.shape[1], frames.shape[-1])[1])
    return (frames.mean((1, 2, 3, 4)) > level) & (_structure(frames, view) > structure)


def limits_below(frames: np.ndarray, view: tuple[int, int]) -> Limits:
    """Return limits well below those of training frames, which all show something.

    Where these have no more structure than noise can have by chance, only the level counts.
    """
    levels, structures, chance = (
        frames.mean((1, 2, 3, 4)),
        _structure(frames, view),
        _chance(frames.shape[-1]),
    )
    level = float(max(min(np.median(levels) / 20, np.percentile(levels, 2) / 2), 0))
    if (usual := float(np.median(structures))) <= chance:
        return level, -1e9
    below_most = min(float(np.percentile(structures, 5)) / 2, _MOST_STRUCTURE)
    return level, max(below_most, min(chance, usual / 2))


def usual_limits(time_steps: int, size: int) -> Limits:
    """Return the limits for a run that has no labelled frames to take them from."""
    return _FEWEST_EVENTS / (2 * time_steps), max(_USUAL_STRUCTURE, _chance(size))


def _chance(size: int) -> float:
    return _SURE / (math.sqrt(2) * size)


def _structure(frames: np.ndarray, view: tuple[int, int]) -> np.ndarray:
    maps = np.sqrt(np.abs(frames).sum((1, 2)))
    maps -= maps.mean((1, 2), keepdims=True)
    products = sum((m[:, 1:] * m[:, :-1]).sum((1, 2)) for m in (maps, maps.swapaxes(1, 2)))
    correlation = products / (2 * np.square(maps).sum((1, 2))).clip(1e-20)
    shared = sum(shared_by_neighbours(side, frames.shape[-1]) for side in view) / 2
    return (correlation - shared) / (1 - shared)
