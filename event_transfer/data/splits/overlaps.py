"""Find recordings that hold some of the same events, however each was cut or saved."""

from collections.abc import Sequence

import numba
import numpy as np

from event_transfer.data.cache import each
from event_transfer.data.collection import Sample
from event_transfer.data.examples import Examples
from event_transfer.data.recordings.events import Recording

_RUN = 24  # events in a row, whose pixels no two stretches of recording share by chance
_SPARSE = 32  # runs for each one that is compared
_SAVED = 50_000  # marks, about
_NONE = np.zeros(0, np.uint64)


def marks_of(examples: Examples) -> list[np.ndarray]:
    """Return hashes of short runs of each example's events, as its file has them.

    Examples that share a few hundred events nearly always share a mark. Ready frames have none.
    """
    collection = examples.collection

    def marks(sample: Sample) -> np.ndarray:
        if window := collection.windows.get(sample.id):
            return _marks(window.tape.events_between(window.start, window.end))
        found = collection.read(sample)
        return _marks(found.events) if isinstance(found, Recording) else _NONE

    if not examples.facts["seconds"].any():
        return [_NONE] * len(examples)
    return list(each(marks, collection, "comparing recordings"))


def having_any(marks: list[np.ndarray], known: Sequence[np.ndarray]) -> np.ndarray:
    """Return whether each example has one of the `known` marks."""
    # The largest number is added so that every search ends on a value.
    ordered = np.unique(np.concatenate([*known, [np.uint64(2**64 - 1)]]))
    return np.array([(ordered[ordered.searchsorted(own)] == own).any() for own in marks], bool)


def thinned(marks: list[np.ndarray]) -> list[int]:
    """Return a few of each example's marks, to save. The least are spread evenly over it."""
    most = min(max(_SAVED // len(marks), 4), 64)
    return [mark for own in marks for mark in np.sort(own)[:most].tolist()]


@numba.njit(cache=True, nogil=True)
def _marks(events: np.ndarray) -> np.ndarray:
    """Hash the pixels of some runs of events.

    Its last pixels decide whether a run is taken, so the same ones are wherever a recording begins.
    A run within one pixel or one row would turn up anywhere, and is passed over.
    """
    kept = []
    for end in range(_RUN, len(events) + 1):
        last = events[end - 1]
        if (last.x * 7 + last.y * 13 + events[end - 2].x * 3) % _SPARSE:
            continue
        mark, jumps = np.uint64(0), 0
        for index in range(end - _RUN + 1, end):
            event = events[index]
            jumps += event.x != events[index - 1].x and event.y != events[index - 1].y
            mark = mark * np.uint64(0x9E3779B97F4A7C15) + np.uint64(event.x * 32768 + event.y)
        if jumps >= 2:
            kept.append(mark)
    return np.array(kept, np.uint64)
