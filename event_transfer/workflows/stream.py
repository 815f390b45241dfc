"""Label events as they come, window by window."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from event_transfer.analysis.timeline import Segment, segments
from event_transfer.data.recordings.activity import shows_something
from event_transfer.data.recordings.columns import from_chunk
from event_transfer.data.recordings.events import EVENT, Recording, as_chunk
from event_transfer.data.windows.intervals import BACKGROUND
from event_transfer.data.windows.rolling import GrowingWindows, RollingWindows
from event_transfer.engine.runtime import choose_device
from event_transfer.engine.scoring import scoring_batch
from event_transfer.errors import InputError
from event_transfer.models import Network
from event_transfer.settings import seconds
from event_transfer.training.saved_model import load_model

_OVERLAP = 4  # windows that cover each moment, unless a stride is given
_DOUBTFUL = 10  # seconds of a window or a stride, from which a number needs its unit


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold < 1:
        raise InputError(f"threshold must be from 0 to below 1; got {threshold}")


class WindowReader:
    """A network with the `window` and `stride`, in seconds, at which it reads long recordings.

    `labels` are its classes and then None, which stands for background.
    """

    def __init__(self, network: Network, window: Any, stride: Any, threshold: float | None) -> None:
        self.network, self.preprocessing = network, network.preprocessing
        self.window = self.preprocessing.window_for(_duration(window, "window"))
        self.stride = _duration(stride, "stride") or self.window / _OVERLAP
        check_threshold(threshold)
        self.threshold = threshold or 0.0
        self._classes = [i for i, name in enumerate(network.class_names) if name != BACKGROUND]
        self.labels = [*(network.class_names[i] for i in self._classes), None]

    def rolling(self, first: Recording) -> RollingWindows:
        """Return the windows for a recording or a stream that begins with `first`."""
        shape = self.preprocessing.time_steps, self.preprocessing.size, self.preprocessing.size
        times = (max(round(time * 1e6), 1) for time in (self.window, self.stride))
        is_unknown = self.preprocessing.sensor == "auto" and not first.sensor
        kind = GrowingWindows if is_unknown else RollingWindows
        return kind(self.preprocessing.view(first), shape, *times)

    @torch.no_grad()
    def chances(self, counts: np.ndarray, side: tuple[int, int]) -> np.ndarray:
        """Return each label's chance `[N, K + 1]`, for counts from a view of that size."""
        frames = self.preprocessing.scaled(counts, side)
        chances = np.zeros((len(frames), len(self.labels)), np.float32)
        if (active := shows_something(frames, side, self.preprocessing.activity)).any():
            inputs = torch.from_numpy(frames[active]).to(next(self.network.parameters()).device)
            inputs = self.preprocessing.finished(inputs).transpose(0, 1)
            found = self.network.predict(inputs)[0].float().softmax(1)
            chances[active, :-1] = found.cpu().numpy()[:, self._classes]
        chances[:, -1] = (1 - chances.sum(1)).clip(0)
        return chances

    def timeline(self, pieces: Iterator[Recording]) -> list[Segment]:
        """Return the segments of one recording. Only a few windows are in memory at a time."""
        rolling = self.rolling(first := next(pieces))
        windows = (c for piece in chain([first], pieces) for _, c in rolling.push(piece.events))
        batches = _batches(
            chain(windows, rolling.if_none_was_completed()), scoring_batch(self.network)
        )
        chances = np.concatenate([self.chances(batch, rolling.view.size) for batch in batches])
        times = self.window, self.stride, rolling.elapsed / 1e6
        return segments(chances, self.labels, *times, self.threshold)


class Stream:
    """Labels a camera's events as they come. Give each chunk of them to `push`.

    `window` and `stride` are seconds, or text such as `"50ms"`. They default to the run's window
    and a quarter of it. `sensor` is the camera's (width, height), where it is not the run's. A
    label whose confidence is not above `threshold` becomes None, as background is.
    """

    def __init__(
        self,
        run: str | os.PathLike[str],
        *,
        window: float | str | None = None,
        stride: float | str | None = None,
        sensor: tuple[int, int] | None = None,
        threshold: float | None = None,
        device: str = "auto",
        model: Any = None,
    ) -> None:
        network = load_model(run, model=model).to(choose_device(device))
        self._reader = WindowReader(network, window, stride, threshold)
        self.window, self.stride = self._reader.window, self._reader.stride
        camera = Recording(np.zeros(0, EVENT), None if sensor is None else _sensor(sensor))
        self._rolling = self._reader.rolling(camera)
        self._warm_up(camera)

    def push(self, events: Any) -> list[dict[str, Any]]:
        """Return the `start`, `end`, `label` and `confidence` of each window that is now complete.

        Events are a structured array such as faery's or tonic's, or `[N, 4]` columns t, x, y, p.
        Times are whole µs, or seconds if they are floats. A window is complete once an event has
        come after its end, and its times are seconds from the stream's first event.
        """
        reader, rows = self._reader, []
        for start, counts in self._rolling.push(as_chunk(*from_chunk(np.asarray(events)))):
            # One window at a time, since a batch's size can change the last bits of a sum.
            (chances,) = reader.chances(counts[None], self._rolling.view.size)
            label, confidence = reader.labels[chances.argmax()], float(chances.max())
            times = {"start": start / 1e6, "end": (start + self._rolling.length) / 1e6}
            label = label if confidence > reader.threshold else None
            rows.append(times | {"label": label, "confidence": confidence})
        return rows

    def _warm_up(self, camera: Recording) -> None:
        """Load the kernels now, so that the first window is not late."""
        rolling, events = self._reader.rolling(camera), np.zeros(2, EVENT)
        events["t"][1] = rolling.length
        for _, counts in rolling.push(as_chunk(*from_chunk(events))):
            with torch.no_grad():
                frames = torch.from_numpy(counts[:, None]).to(
                    next(self._reader.network.parameters())
                )
                self._reader.preprocessing.finished(frames.transpose(0, 1))
                self._reader.network(frames)


def _duration(given: Any, name: str) -> float | None:
    """Return the seconds, but refuse a bare number that was more likely meant as milliseconds."""
    found = seconds(given, name)
    if found and found >= _DOUBTFUL and "s" not in str(given).lower():
        raise InputError(f"{name} = {given}: give it with its unit, as {found:g}ms or {found:g}s")
    return found


def _sensor(given: Any) -> tuple[int, int]:
    sides = np.asarray(given)
    if sides.shape != (2,) or sides.dtype.kind not in "iuf" or not (sides >= 1).all():
        raise InputError(f"sensor must be a width and a height, such as (640, 480); got {given!r}")
    return int(sides[0]), int(sides[1])


def _batches(frames: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    remaining = iter(frames)
    while batch := list(islice(remaining, size)):
        yield np.stack(batch)
