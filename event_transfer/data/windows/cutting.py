"""Cut long recordings into labelled windows, which take their place as a dataset's samples."""

import bisect
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from event_transfer.data.collection import Collection, Sample
from event_transfer.data.recordings.events import Recording
from event_transfer.data.recordings.preprocessing import Preprocessing
from event_transfer.data.recordings.view import View
from event_transfer.data.windows.intervals import BACKGROUND, Interval
from event_transfer.data.windows.store import mark_of
from event_transfer.errors import InputError, reading, some

# Stretches of time in µs, for each recording by its mark.
Spans = dict[str, list[list[int]]]
FASTEST = 3.0  # times the true speed, in training. The slowest is its inverse.
_SPARSE = 8  # windows of background for each that is taken, since most time may be background
_USUAL_SHARE, _LONGEST_USUAL = 2 / 3, 0.5  # of an interval, and in seconds


@dataclass(frozen=True, eq=False)
class Tape:
    """A whole recording, and the run's `view` of it. Times count from its first event."""

    file: Sample
    events: np.ndarray
    view: View
    mark: str

    @property
    def length(self) -> int:
        return int(self.events["t"][-1] - self.events["t"][0]) + 1

    def between(self, start: int, end: int, most: float = math.inf) -> tuple[Recording, int]:
        """Return that stretch, thinned to every k-th event if it has more than `most`, and k."""
        first, events = int(self.events["t"][0]), self.events_between(start, end)
        step = max(math.ceil(len(events) / most), 1)
        shown = self.view(events[::step])
        return Recording(shown, self.view.size, span=(first + start, first + end)), step

    def events_between(self, start: int, end: int) -> np.ndarray:
        """Return that stretch as the file has it."""
        low, high = (_position(self.events, self.events["t"][0] + time) for time in (start, end))
        return self.events[low:high]


@dataclass(frozen=True)
class Window:
    """It is scored from `start` to `end`. Training moves its centre about within `share`.

    `interval` numbers the stretch of one label that it belongs to. Training reads nothing outside
    `limits`. All are µs from the recording's first event.
    """

    tape: Tape
    start: int
    end: int
    share: tuple[int, int]
    interval: int
    limits: tuple[int, int]

    @property
    def reach(self) -> tuple[int, int]:
        """This is the stretch from which training may draw it."""
        longest = round(FASTEST * (self.end - self.start))
        return max(self.share[0] - longest, self.limits[0]), min(
            self.share[1] + longest, self.limits[1]
        )

    def is_in(self, spans: Spans) -> bool:
        return overlaps(spans.get(self.tape.mark, []), self.start, self.end)


def overlaps(spans: Sequence[Sequence[int]], start: float, end: float) -> bool:
    return any(low < end and start < high for low, high in spans)


def whole_recordings(samples: Collection) -> tuple[Collection, list[int]]:
    """Return the recordings that windows were cut from, and each sample's row among them."""
    if not samples.windows:
        return samples, list(range(len(samples.samples)))
    tapes = [samples.windows[sample.id].tape for sample in samples.samples]
    wholes = {tape.file: Recording(tape.events, tape.view.sensor) for tape in tapes}
    rows = {file: row for row, file in enumerate(wholes)}
    return Collection(list(wholes), wholes.__getitem__), [rows[tape.file] for tape in tapes]


def usual_window(recordings: Collection) -> float:
    """Return the seconds of a window that suits the labelled intervals."""
    intervals = [one for listed in recordings.intervals.values() for one in listed]
    shown = [one for one in intervals if one.label != BACKGROUND] or intervals
    lengths = [one.end - one.start for one in shown]
    return min(max(round(_USUAL_SHARE * statistics.median(lengths) / 1e6, 3), 1e-3), _LONGEST_USUAL)


def cut_windows(recordings: Collection, preprocessing: Preprocessing) -> Collection:
    """Return the windows that hold any event, side by side within each stretch of one label."""
    assert preprocessing.window is not None
    length = round(preprocessing.window * 1e6)
    samples, windows, strays, labels = [], {}, {}, set()
    for file in recordings.samples:
        with reading(recordings.name(file)):
            whole = recordings.read(file)
            view = preprocessing.view(whole)
        strays[file] = whole.strays + view.strays
        tape = Tape(file, whole.events, view, mark_of(whole.events))
        first, last = whole.events["t"][[0, -1]].tolist()
        listed = [one.within(first, last) for one in recordings.intervals.get(file.id, ())]
        for number, (label, window) in enumerate(_tiles(tape, listed, length)):
            labels.add(label)
            if len(tape.between(window.start, window.end, 1000)[0].events):
                samples.append(file._replace(id=f"{file.id}#{number:05}", label=label))
                windows[samples[-1].id] = window
    if lost := sorted(labels - {BACKGROUND, *(sample.label for sample in samples)}):
        raise InputError(
            f"{recordings.root or 'the dataset'}: no window of {some(lost)} holds an event: check "
            "the roi and the times of the labels, or leave that class out"
        )
    if (longest := max((w.tape.length for w in windows.values()), default=0)) < length / 2:
        raise InputError(
            f"the window of {length / 1e6:g} s is far longer than the longest recording, of "
            f"{longest / 1e6:g} s: give it with its unit, such as 200ms"
        )

    def read(sample: Sample) -> Recording:
        window = windows[sample.id]
        # A recording's strays are counted with its first window.
        counted = strays[window.tape.file] * (sample.id == firsts[window.tape.file])
        return window.tape.between(window.start, window.end)[0]._replace(strays=counted)

    firsts = {window.tape.file: name for name, window in reversed(windows.items())}
    cuts = [(window.start, window.end) for window in windows.values()]
    place, state = recordings.origin or (str(recordings.root), 0)
    origin = place, hash((state, *cuts))  # the frames change with the labels' times
    return replace(recordings, samples=samples, read=read, windows=windows, origin=origin)


def _tiles(tape: Tape, intervals: list[Interval], length: int) -> Iterator[tuple[str, Window]]:
    stretches = [(one.start, one.end, one.label) for one in intervals]
    if intervals:
        edges = [0, *(time for one in intervals for time in one[:2]), tape.length]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        stretches += [(start, end, BACKGROUND) for start, end in gaps if end - start >= length]
    for number, (start, end, label) in enumerate(
        sorted(stretches) or [(0, tape.length, tape.file.label)]
    ):
        count = max((end - start) // (length * (_SPARSE if label == BACKGROUND else 1)), 1)
        borders = [start + (end - start) * index // count for index in range(count + 1)]
        for share in pairwise(borders):
            begin = max(min(sum(share) // 2 - length // 2, tape.length - length), 0)
            yield label, Window(tape, begin, begin + length, share, number, (0, tape.length))


def _position(events: np.ndarray, time: int) -> int:
    """`searchsorted` would copy the whole column of times."""
    return bisect.bisect_left(events["t"], time)
