"""Work out the camera behind recordings that do not state its size, whatever strays they hold."""

from collections.abc import Callable

import numba
import numpy as np

from event_transfer.data.recordings.events import Recording
from event_transfer.data.recordings.strays import allowance
from event_transfer.data.recordings.view import View
from event_transfer.errors import InputError, some

# Each pair is a width and a height. `core` holds all but the few events that could be strays,
# `reach` adds those that follow on without a gap, and `full` holds every event.
SPAN = np.dtype(
    [("stated", "?"), ("filled", "?"), ("core", "i4", 2), ("reach", "i4", 2), ("full", "i4", 2)]
)
_GAP = 0.25  # the share of the span so far by which a stray lies beyond it
_RIM = 1.1  # times the usual span: events up to there may be a quiet rim of the sensor
_SAME_CAMERA = 0.75  # the least share of a sensor's width or height that its recordings span
_GRID, _FILLED = 4, 14  # a recording fills its span if it has events in 14 of 4 x 4 cells


def span_of(recording: Recording | np.ndarray) -> np.ndarray:
    """Measure how far a recording's events reach, as a `SPAN`. Frames state their size."""
    stated = recording.sensor if isinstance(recording, Recording) else recording.shape[:1:-1]
    if stated or not isinstance(recording, Recording):
        return np.array((True, True, stated, stated, stated), SPAN)
    events = recording.events
    counts, few = _profiles(events), allowance(len(events))
    core, reach = zip(*(_far_edges(line, few, 0) for line in counts), strict=True)
    filled = _cells_lit(events, *reach) >= _FILLED
    return np.array((False, filled, core, reach, [*map(len, counts)]), SPAN)


def common_sensor(spans: np.ndarray, name: Callable[[int], str]) -> tuple[int, int]:
    """Return the smallest sensor that holds all recordings but for their strays.

    Events beyond the core of every recording count only if most recordings reach that far, as a
    sensor's noise does. `name` gives the file of a row, to refuse a mixture of cameras with.
    """
    usual = np.maximum(spans["core"].max(0), np.median(spans["reach"], 0))
    spanned = _spanned(spans, _RIM * usual)
    _check_one_camera(spans, spanned, name, "use --set sensor=extent", "--set sensor={}x{}")
    width, height = spanned.max(0).tolist()
    return width, height


def check_camera(sensor: tuple[int, int], spans: np.ndarray, name: Callable[[int], str]) -> None:
    """Refuse recordings that state no sensor and plainly come from another one than `sensor`."""
    if not len(rows := np.flatnonzero(~spans["stated"])):
        return
    spanned = _spanned(spans[rows], np.array(sensor))
    if not _SAME_CAMERA <= (spanned.max(0) / sensor).max() <= 1:
        width, height = spanned.max(0) if (spanned <= sensor).all() else spans[rows]["reach"].max(0)
        raise InputError(
            f"these recordings span {width} x {height} pixels, but the run's camera has "
            f"{sensor[0]} x {sensor[1]}: give theirs with --sensor W H, even if it is the same"
        )
    way = "give each camera's files in a call of their own, with --sensor W H"
    _check_one_camera(spans[rows], spanned, lambda row: name(rows[row]), way, "--sensor {} {}")


def square_around(recording: Recording) -> tuple[int, int]:
    """Return the least square sensor that holds a recording, so that no shape is stretched."""
    side = max(recording.sensor or (Reach().add(recording.events),))
    return side, side


class Reach:
    """It follows how far events reach in x or y, but for their strays."""

    def __init__(self) -> None:
        self._counts, self._events, self._side = np.zeros((2, 2**15), np.int64), 0, 1

    def add(self, events: np.ndarray) -> int:
        """Count these events too, and return the side of the square that holds all so far."""
        if len(events):
            self._events += len(events)
            for counts, line in zip(self._counts, _profiles(events), strict=True):
                counts[: len(line)] += line
            few = allowance(self._events)
            self._side = max(_far_edges(counts, few, 0)[1] for counts in self._counts)
        return self._side


def view_of_events(events: np.ndarray) -> View:
    """Return the view of the box around the events, which leaves out their strays."""
    box, few, profiles = [], allowance(len(events)), _profiles(events)
    for line in profiles:
        start = len(line) - _far_edges(line[::-1], few, 0)[0]
        core, end = _far_edges(line, few, start)
        box.append((len(line) - _far_edges(line[::-1], few, len(line) - core)[1], end))
    (left, right), (top, bottom) = box
    return View((len(profiles[0]), len(profiles[1])), (left, top, right - left, bottom - top))


def _spanned(spans: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Return each recording's widest span within `limit`, or else its core: `[N, 2]`."""
    fallback = np.where(spans["reach"] <= limit, spans["reach"], spans["core"])
    return np.where(spans["full"] <= limit, spans["full"], fallback)


def _check_one_camera(
    spans: np.ndarray, spanned: np.ndarray, name: Callable[[int], str], each: str, one: str
) -> None:
    """Refuse recordings that fill a small corner of the sensor, and have no event outside it.

    Unless they are most, or another fills the sensor, that is merely where something moved.
    """
    sensor = spanned.max(0)
    is_small = (spanned / sensor).max(1) < _SAME_CAMERA
    smaller = np.flatnonzero(~spans["stated"] & spans["filled"] & is_small)
    if len(smaller) > (0 if spans["filled"][~is_small].any() else len(spans) / 2):
        large, small = int(spanned.prod(1).argmax()), spanned[smaller].max(0)
        raise InputError(
            f"these recordings seem to come from cameras of different sizes: {name(large)} spans "
            f"{spanned[large][0]} x {spanned[large][1]} pixels, but {small[0]} x {small[1]} hold "
            f"{some([*map(name, smaller.tolist())], 3)}. To scale each to its own size, {each}. "
            f"If they share one camera, say so with {one.format(*sensor)}"
        )


@numba.njit(cache=True, nogil=True)
def _profiles(events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the events in each column and in each row, up to the last that has any."""
    columns, rows = np.zeros(2**15, np.int32), np.zeros(2**15, np.int32)
    right = bottom = 0
    for event in events:
        columns[np.uintp(event.x)] += 1
        rows[np.uintp(event.y)] += 1
        right, bottom = max(right, event.x), max(bottom, event.y)
    return columns[: right + 1], rows[: bottom + 1]


@numba.njit(cache=True, nogil=True)
def _far_edges(counts: np.ndarray, few: int, start: int) -> tuple[int, int]:
    """Return where the core and the reach end, on a line whose span begins at `start`."""
    core = len(counts)
    while counts[core - 1] <= few:
        few -= counts[core - 1]
        core -= 1
    reach = core
    for place in range(core, len(counts)):
        if counts[place] and place - reach <= max(_GAP * (reach - start), 2):
            reach = place + 1
    return core, reach


@numba.njit(cache=True, nogil=True)
def _cells_lit(events: np.ndarray, width: int, height: int) -> int:
    lit = np.zeros((_GRID, _GRID), np.bool_)
    for event in events[:: len(events) // 1000 + 1]:
        if event.x < width and event.y < height:
            lit[event.y * _GRID // height, event.x * _GRID // width] = True
    return lit.sum()
