"""From a recording to the network's input. A run saves these settings with its weights."""

import os
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.formats import read_recording
from event_transfer.data.formats.arrays import interpret
from event_transfer.data.limits import check_limit
from event_transfer.data.recordings.events import Recording
from event_transfer.data.recordings.frames import count_events, resample
from event_transfer.data.recordings.normalising import normalised
from event_transfer.data.recordings.sensors import square_around, view_of_events
from event_transfer.data.recordings.strays import count_outside, strays_outside
from event_transfer.data.recordings.view import Box, Pixels, View
from event_transfer.errors import InputError, reading

# The `transform` of a run whose ready frames were made in some way that it cannot know.
UNKNOWN_FRAMING = "a framing of your own, which gave values other than counts of events"
# The `clip_seconds` of a run that has seen no labelled recording.
UNKNOWN_CLIPS = 0.1, 2.0


@dataclass(frozen=True)
class Preprocessing:
    """This maps a file, events or frames to `[T, 2, size, size]`, in events per sensor pixel.

    `sensor` is the (width, height) of recordings that do not state theirs. `"extent"` crops each
    recording to its events instead, as N-Caltech101 needs. With `"auto"`, the run knows no
    camera, and each recording is shown in a square that holds it. `framing="published"` is tonic's
    `ToFrame` and bilinear resizing, which both lose events. With `normalise`, frames are centred,
    magnified and scaled last of all.

    `window` is the seconds that one input lasts, where long recordings are cut. `roi` is the part
    of the `sensor` that is shown, as a left, a top, a width and a height, and `hot_pixels` are the
    x and y of those that are left out. `transposed` lists the sources whose x and y are swapped: a
    file's suffix, or `"array"`. Recordings from a sensor of the size `crop_from` are cut to `crop`.

    `transform` names what was done to the training samples before the run saw them, which it
    cannot repeat, so that events are refused. `clip_seconds` are the usual duration of a clip and
    the longest. `activity` is the level and the structure below which a window is background.
    """

    time_steps: int
    size: int
    sensor: tuple[int, int] | Literal["extent", "auto"]
    framing: Literal["area", "published"] = "area"
    binary: bool = False
    window: float | None = None
    roi: Box | None = None
    hot_pixels: Pixels = ()
    transposed: tuple[str, ...] = ()
    crop_from: tuple[int, int] | None = None
    crop: Box | None = None
    transform: str | None = None
    normalise: bool = field(default=False, repr=False)  # the cache has the frames from before it
    clip_seconds: tuple[float, float] | None = field(default=None, repr=False, compare=False)
    activity: tuple[float, float] | None = field(default=None, repr=False, compare=False)

    def __call__(self, recording: Recording | np.ndarray | str | os.PathLike[str]) -> np.ndarray:
        if isinstance(recording, str | os.PathLike):
            with reading(recording):
                return self(read_recording(recording))
        if not isinstance(recording, Recording):
            recording = interpret(np.asarray(recording))
        placed = self.place(recording)
        if self.window and isinstance(placed, Recording) and len(times := placed.events["t"]):
            if (duration := (times[-1] - times[0]) / 1e6) > self.window:
                raise InputError(
                    f"the events last {duration:g} s, and the run's window {self.window:g} s: give "
                    "those of one window, or use predict or Stream"
                )
            placed = placed._replace(span=(times[0], times[0] + round(self.window * 1e6)))
        return self.finished(torch.from_numpy(self.frames(placed)[None]))[0].numpy()

    @property
    def aspect(self) -> float:
        """This is the width over the height of what the square frames show."""
        if isinstance(self.sensor, str):
            return 1.0
        _, _, width, height = self._box(self.sensor)
        return width / height

    def finished(self, frames: Tensor) -> Tensor:
        """Return the network's input for a batch of what `frames` gives."""
        return normalised(frames) if self.normalise else frames

    def view(self, recording: Recording) -> View:
        """Return what the frames show of a recording, or of a stream that begins with it."""
        if self.transform:
            raise InputError(
                f"the run's samples went through {self.transform}, which it cannot repeat. Give "
                "it ready frames that were made in the same way, or a dataset with that transform"
            )
        transposed = recording.source in self.transposed
        if self.sensor == "extent" and len(recording.events):
            return replace(view_of_events(recording.events), transposed=transposed)
        if self.sensor == "auto":
            square, events = square_around(recording), recording.events
            outside = (
                strays_outside(events, square)
                if recording.sensor
                else count_outside(events, *square)
            )
            return View(square, (0, 0, *square), strays=outside)
        if (sensor := recording.sensor or self.sensor) == "extent":
            raise InputError("the run crops each recording to its events: give the camera's sensor")
        hot = self.hot_pixels if sensor == self.sensor else ()
        return View(
            sensor, self._box(sensor), hot, transposed, strays_outside(recording.events, sensor)
        )

    def place(self, recording: Recording | np.ndarray) -> Recording | np.ndarray:
        """Return what the frames show, with the size of that as its sensor. Strays are counted."""
        if not isinstance(recording, Recording):
            left, top, width, height = self._region(*recording.shape[:1:-1])
            return recording[..., top : top + height, left : left + width]
        if recording.span:
            return recording
        view, events = self.view(recording), recording.events
        shown = events if view.is_whole and not view.strays else view(events)
        strays = len(events) - len(shown) if self.sensor == "extent" else view.strays
        return recording._replace(events=shown, sensor=view.size, strays=recording.strays + strays)

    def frames(self, placed: Recording | np.ndarray, weight: float = 1) -> np.ndarray:
        """Count or resample what `place` gave. Each event stands for `weight` of them."""
        shape = (self.time_steps, self.size, self.size)
        if isinstance(placed, Recording):
            assert placed.sensor is not None
            side = placed.sensor
            if self.framing == "published":
                return self._published(_tonic_frames(placed.events, side, shape[0]))
            counts = count_events(placed.events, side, shape, placed.span)
            return self.scaled(counts if weight == 1 else weight * counts, side)
        height, width = placed.shape[2:]
        if self.framing == "published":
            return self._published(resample(placed, (shape[0], height, width)))
        return self.scaled(resample(placed, shape), (width, height))

    def scaled(self, counts: np.ndarray, side: tuple[int, int]) -> np.ndarray:
        """Turn the counts in each cell into events per pixel, for a view of that size."""
        frames = counts * (self.size**2 / (side[0] * side[1]))
        return (frames > 0 if self.binary else frames).astype(np.float32)

    def longest_clip(self, window: float | None) -> float | None:
        """Return the seconds above which a recording is read in windows, or None if it never is."""
        if self.window:
            return -1.0  # however short it is, its bins must be the window's
        can_roll = self.clip_seconds and self.framing == "area" and not self.transform
        return window or (self.clip_seconds[1] if can_roll and self.clip_seconds else None)

    def window_for(self, asked: float | None) -> float:
        """Return the seconds of the windows in which long recordings and streams are read."""
        if self.framing == "published":
            raise InputError("the published framing is for whole clips, and cannot make windows")
        if window := asked or self.window or (self.clip_seconds and self.clip_seconds[0]):
            return window
        raise InputError("the run does not know how long its clips were: give the window")

    def _box(self, sensor: tuple[int, int]) -> Box:
        return self.crop if self.crop and sensor == self.crop_from else self._region(*sensor)

    def _region(self, width: int, height: int) -> Box:
        """Return the `roi` on a sensor of that size, to which it is scaled."""
        if self.roi is None or isinstance(self.sensor, str):
            return 0, 0, width, height
        scale = np.array([width, height]) / self.sensor
        left, top = (self.roi[:2] * scale).astype(int).tolist()
        right, bottom = (
            np.ceil(np.add(self.roi[:2], self.roi[2:]) * scale - 1e-9).astype(int).tolist()
        )
        return left, top, right - left, bottom - top

    def _published(self, counts: np.ndarray) -> np.ndarray:
        frames = _bilinear(counts, self.size)
        return (frames > 0 if self.binary else frames).astype(np.float32)


def are_counts(frames: np.ndarray) -> bool:
    return bool(frames.min() >= 0 and (frames.dtype.kind != "f" or (frames % 1 == 0).all()))


def _tonic_frames(events: np.ndarray, sensor: tuple[int, int], time_steps: int) -> np.ndarray:
    """Apply tonic's `ToFrame`, and refuse the inputs that it silently gets wrong."""
    from tonic.transforms import ToFrame

    check_limit(time_steps * 2 * sensor[0] * sensor[1], "values")
    t = events["t"]
    span = t[-1] - t[0] if len(t) else 0
    if not (window := span // time_steps):
        raise InputError(f"the published framing cannot cut {span} µs into {time_steps} bins")
    frames = ToFrame((*sensor, 2), n_time_bins=time_steps)(events)
    if frames.sum() != t.searchsorted(t[0] + window * time_steps):
        raise InputError("the published framing overflows at more than 32,767 events on a pixel")
    return frames


def _bilinear(frames: np.ndarray, size: int) -> np.ndarray:
    tensor = torch.from_numpy(frames.astype(np.float32))
    return torch.nn.functional.interpolate(
        tensor, size, mode="bilinear", align_corners=True
    ).numpy()
