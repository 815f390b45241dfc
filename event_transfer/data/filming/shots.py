"""What happens in each film of the wide camera: the scene, its motion and the sensor's faults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import ndtri

Quantiles = Callable[[np.ndarray], np.ndarray]


def _even(low: float, high: float) -> Quantiles:
    return lambda luck: low + (high - low) * luck


def _even_in_ratio(low: float, high: float) -> Quantiles:
    return lambda luck: low * (high / low) ** luck


def _chance(chance: float) -> Quantiles:
    return lambda luck: luck < chance


def _normal(deviation: float) -> Quantiles:
    return lambda luck: deviation * ndtri(luck.clip(0.01, 0.99))


@dataclass(frozen=True)
class Shots:
    """Each field has a value for each film. Lengths are in half widths of the frame.

    All follow from `luck`, which has a number between 0 and 1 for each field. So a distribution of
    scenes is one of points in a cube, and can be narrowed without knowing what they stand for.
    """

    # The photo
    is_negative: Annotated[np.ndarray, _chance(0.5)]
    blur: Annotated[np.ndarray, _even(0.004, 0.05)]
    # Where it lies
    zoom: Annotated[np.ndarray, _even(0.5, 1.2)]
    across: Annotated[np.ndarray, _even(-1, 1)]  # of the room that the zoom leaves
    down: Annotated[np.ndarray, _even(-1, 1)]
    tilt: Annotated[np.ndarray, _normal(0.2)]  # radians
    aspect: Annotated[np.ndarray, _normal(0.08)]  # a logarithm
    # How it moves in one step
    speed: Annotated[np.ndarray, _even_in_ratio(0.03, 0.4)]
    heading: Annotated[np.ndarray, _even(0, 2 * np.pi)]
    swerves: Annotated[np.ndarray, _chance(0.5)]
    unsteadiness: Annotated[np.ndarray, _even(0, 0.6)]  # the deviation of the speed's logarithm
    spin: Annotated[np.ndarray, _normal(0.03)]
    approach: Annotated[np.ndarray, _normal(0.02)]
    is_tracked: Annotated[np.ndarray, _chance(0.4)]
    # What is behind it
    patchiness: Annotated[np.ndarray, _even(0, 0.5)]  # the deviation of the contrast's logarithm
    background_moves: Annotated[np.ndarray, _chance(0.2)]
    # The sensor
    threshold: Annotated[np.ndarray, _even(0, 0.3)]  # of the largest change
    trail: Annotated[np.ndarray, _even(0, 0.3)]  # of a step's events that come again in the next
    saturation: Annotated[np.ndarray, _even_in_ratio(0.1, 4)]
    bias: Annotated[np.ndarray, _even_in_ratio(0.6, 1 / 0.6)]  # the gain of OFF, and the loss of ON
    has_one_polarity: Annotated[np.ndarray, _chance(0.25)]
    peak: Annotated[np.ndarray, _even_in_ratio(1, 20)]  # events in the busiest cell
    mismatch: Annotated[np.ndarray, _even(0, 0.8)]  # of the pixels' gains, each way
    noise: Annotated[np.ndarray, _even_in_ratio(3e-4, 0.03)]  # of the peak
    spill: Annotated[
        np.ndarray, _even(-0.1, 0.2)
    ]  # of a cell's events to each neighbour, if above 0

    @classmethod
    def of(cls, luck: np.ndarray) -> Self:
        """Return the shots for points `[B, DIMENSIONS]`."""
        columns = zip(cls.__annotations__.values(), luck.T, strict=True)
        return cls(*(kind.__metadata__[0](column) for kind, column in columns))


DIMENSIONS = len(Shots.__annotations__)
