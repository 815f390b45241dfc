"""Frame overlapping windows of events that come in chunks, without keeping the events."""

from collections import deque
from collections.abc import Iterator

import numba
import numpy as np

from event_transfer.data.recordings.events import EVENT
from event_transfer.data.recordings.frames import add_events, bin_starts, resample
from event_transfer.data.recordings.sensors import Reach
from event_transfer.data.recordings.strays import count_outside, too_many_outside
from event_transfer.data.recordings.view import View
from event_transfer.errors import InputError

_LEAP = 60_000_000  # µs. A time further ahead than this needs the next event to confirm it.
_LATE = 1_000_000  # µs. An event from longer ago is dropped, and a later one counts as coming now.
_FEW, _MANY = 8, 1000  # events
# The places in the state of `_in_order`.
_NOW, _ORIGIN, _KEPT, _DROPPED_IN_A_ROW, _IS_WAITING = range(5)


class RollingWindows:
    """Window k lasts from `k * stride` to `k * stride + length`, in µs from the first event.

    Time is cut at the borders of all bins of all windows. Each slice is counted once, in the
    events' order, and added to the bins that it lies in. So each event costs the same whatever the
    overlap, and the frames do not depend on the chunks, to the last bit.
    """

    def __init__(self, view: View, shape: tuple[int, int, int], length: int, stride: int) -> None:
        self.view, self.shape, self.length, self.stride = view, shape, length, stride
        self._borders = [*bin_starts(0, length, shape[0]).tolist(), length]
        self._open: deque[tuple[int, np.ndarray]] = deque()
        self._opened = self._reached = self._events = self._outside = 0
        self._slice = np.zeros((1, 2, *shape[1:]))
        self._state, self._waiting = np.zeros(5, np.int64), np.zeros(1, EVENT)

    @property
    def elapsed(self) -> int:
        """This is the time of the latest event."""
        return int(self._state[_NOW] - self._state[_ORIGIN])

    def push(self, events: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the start and the counts `[T, 2, H, W]` of each window that the events complete."""
        events = self._checked(events)
        if not self._state[_KEPT]:
            return
        times = events["t"].copy()
        while True:
            if self._opened * self.stride == self._reached:
                self._open.append((self._reached, np.zeros((self.shape[0], 2, *self.shape[1:]))))
                self._opened += 1
            border = self._next_border()
            count = times.searchsorted(self._state[_ORIGIN] + border)
            if count and self._open:
                self._count(events[:count])
            if border > self.elapsed:
                return
            events, times = events[count:], times[count:]
            yield from self._close_slice(border)

    def if_none_was_completed(self) -> Iterator[np.ndarray]:
        """At the end of a recording that is shorter than a window, yield its counts."""
        if self.elapsed < self.length:
            yield from (counts for _, counts in self._close_slice(self.length))

    def _checked(self, events: np.ndarray) -> np.ndarray:
        """Return the events that the view shows, without stray times, and in time order."""
        self._events += len(events)
        self._outside += count_outside(events, *self.view.sensor)
        if len(events) and self._outside > max(self._events // 50, _MANY // 10):
            raise too_many_outside(events, self.view.sensor, self._outside, self._events)
        ordered = self._ordered(events)
        return ordered if self.view.is_whole and not self._outside else self.view(ordered)

    def _ordered(self, events: np.ndarray) -> np.ndarray:
        ordered = _in_order(events, self._state, self._waiting)
        if self._state[_DROPPED_IN_A_ROW] >= _MANY:
            raise InputError(
                "the clock has fallen back, as when a camera restarts: start a new Stream"
            )
        return ordered

    def _count(self, events: np.ndarray) -> None:
        add_events(self._slice, events, self.view.size, np.zeros(1, np.int64))

    def _next_border(self) -> int:
        ahead = (start + border for start, _ in self._open for border in self._borders)
        return min([self._opened * self.stride, *(time for time in ahead if time > self._reached)])

    def _close_slice(self, border: int) -> Iterator[tuple[int, np.ndarray]]:
        for start, frames in self._open:
            step = np.searchsorted(self._borders, self._reached - start, "right") - 1
            frames[step] += self._slice[0]
        self._slice[:], self._reached = 0, border
        if self._open and self._open[0][0] + self.length == border:
            yield self._open.popleft()


class GrowingWindows(RollingWindows):
    """The camera is not known, so the view is the square that holds the events so far.

    It is measured anew at the end of each slice, until which the slice's events are kept.
    """

    def __init__(self, view: View, shape: tuple[int, int, int], length: int, stride: int) -> None:
        super().__init__(view, shape, length, stride)
        self._reach, self._held = Reach(), [np.zeros(0, EVENT)]

    def _checked(self, events: np.ndarray) -> np.ndarray:
        return self._ordered(events)

    def _count(self, events: np.ndarray) -> None:
        self._held.append(events)

    def _close_slice(self, border: int) -> Iterator[tuple[int, np.ndarray]]:
        events, self._held = np.concatenate(self._held, dtype=EVENT), self._held[:1]
        if (side := self._reach.add(events)) != (before := self.view.size[0]):
            self.view = View((side, side), (0, 0, side, side))
            for _, frames in self._open:
                _shrink(frames, before / side)
        super()._count(self.view(events))
        yield from super()._close_slice(border)


def _shrink(frames: np.ndarray, share: float) -> None:
    """Move frames into that share of their side. Above 1, a stray set the scale: drop them."""
    cells, before = max(round(share * frames.shape[-1]), 1), frames.copy()
    frames[:] = 0
    if cells <= frames.shape[-1]:
        frames[..., :cells, :cells] = resample(before, (len(frames), cells, cells))


@numba.njit(cache=True, nogil=True)
def _in_order(events: np.ndarray, state: np.ndarray, waiting: np.ndarray) -> np.ndarray:
    """Return the events with times that never fall. `state` and `waiting` span the chunks."""
    ordered, count = np.empty(len(events) + 1, events.dtype), 0
    now, kept = state[_NOW], state[_KEPT]
    for event in events:
        if state[_IS_WAITING] or abs(event.t - now) > _LATE or not kept:
            has_leapt = abs(event.t - now) > _LEAP
            confirms = state[_IS_WAITING] and has_leapt and abs(event.t - waiting[0].t) <= _LEAP
            state[_IS_WAITING] = False
            if not kept:
                now = state[_ORIGIN] = event.t
            elif confirms:
                if kept < _FEW:  # the first times were stale, so the stream starts here
                    state[_ORIGIN] += waiting[0].t - now
                now = waiting[0].t
                ordered[count] = waiting[0]
                count += 1
            elif has_leapt and (event.t > now or kept < _FEW):
                waiting[0], state[_IS_WAITING] = event, True
                continue
            elif event.t < now - _LATE:
                state[_DROPPED_IN_A_ROW] += 1
                continue
        now = max(now, event.t)
        ordered[count] = event
        ordered[count].t = now
        count, kept, state[_DROPPED_IN_A_ROW] = count + 1, kept + 1, 0
    state[_NOW], state[_KEPT] = now, kept
    return ordered[:count]
