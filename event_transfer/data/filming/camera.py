"""The camera that films static images during training, and how it adapts to recordings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.filming import wide
from event_transfer.data.filming.fitted import FittedCamera, fit_camera
from event_transfer.data.filming.narrowing import likely_shots
from event_transfer.data.filming.shots import DIMENSIONS, Shots
from event_transfer.data.filming.wide import Photos
from event_transfer.data.warps import warped

Kind = Literal["adaptive", "wide", "fitted", "off"]

# One motion explains up to 80% of recordings that share none, and 95% of a picture on one path.
_EXPLAINED, _MOST_FITTED = (0.8, 0.95), 0.9
# So that a network survives another day: the shots, and the settings of others, drawn anew.
_UNLIKE, _REDRAWN = 0.15, 0.1


@dataclass(frozen=True)
class Camera:
    """The `fitted` camera films `fitted_share` of each batch, and the wide camera the rest.

    The wide one takes shots near those that are `likely`, or any if there are none. Its counts are
    multiplied by `gain`.
    """

    time_steps: int
    likely: np.ndarray | None = None
    fitted: FittedCamera | None = None
    fitted_share: float = 0.0
    gain: float = 1.0

    def __call__(
        self, photos: Photos, random: np.random.Generator, pictures: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return frames `[B, T, 2, H, W]`, and any `pictures` as each film frames them."""
        count = len(photos.grey)
        split, films, shown = math.floor(self.fitted_share * count + 0.5), [], []
        if self.fitted and split:
            films.append(self.fitted(photos.grey[:split], random))
            if pictures is not None:
                shown.append(self.fitted.framed(pictures[:split]))
        if split < count:
            shots = Shots.of(self._luck(count - split, random))
            frames, maps = wide.film(photos.cut(slice(split, None)), shots, self.time_steps, random)
            films.append(frames if self.gain == 1 else frames.mul_(self.gain))
            if pictures is not None:
                shown.append(warped(pictures[split:], maps, padding="border"))
        return torch.cat(films) if films[1:] else films[0], torch.cat(shown) if shown else None

    def levelled(self, recordings: Tensor, photos: Photos, random: np.random.Generator) -> Self:
        """Return the camera whose wide films have the recordings' mean, for frames that keep it."""
        films = Camera(self.time_steps, self.likely)(photos, random)[0]
        return replace(self, gain=float(recordings.mean() / films.mean().clamp_min(1e-9)))

    def __str__(self) -> str:
        if self.fitted is None:
            return "camera: wide, fitted to no recording"
        return (
            f"camera fitted: one motion explains {self.fitted.explained:.0%} of the recordings, "
            f"and {self.fitted_share:.0%} of the films follow it"
        )

    def _luck(self, count: int, random: np.random.Generator) -> np.ndarray:
        luck = random.random((count, DIMENSIONS))
        if self.likely is None:
            return luck
        is_free = (random.random(luck.shape) < _REDRAWN) | (random.random((count, 1)) < _UNLIKE)
        return np.where(is_free, luck, random.choice(self.likely, count))


def adapted(
    kind: Kind,
    recordings: Tensor,
    draw_photos: Callable[[int], Photos],
    random: np.random.Generator,
    device: torch.device,
) -> Camera:
    """Return a camera of that kind for recordings `[N, T, 2, H, W]` on the CPU, of any number."""
    time_steps = recordings.shape[1]
    if kind == "wide" or not len(recordings):
        return Camera(time_steps)
    fitted = fit_camera(recordings, lambda count: draw_photos(count).grey, random).to(device)
    if kind == "fitted":
        return Camera(time_steps, None, fitted, 1.0)

    def film(luck: np.ndarray) -> Tensor:
        return wide.film(draw_photos(len(luck)), Shots.of(luck), time_steps, random)[0]

    share = float(np.interp(fitted.explained, _EXPLAINED, (0, _MOST_FITTED)))
    return Camera(time_steps, likely_shots(recordings, film, random), fitted, share)
