"""Find recordings that hold some of the same events, however each was cut or saved."""

import numba
import numpy as np

from event_transfer.data.cache import each
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.recordings.events import Recording

_RUN = 24  # events in a row, whose pixels no two stretches of recording share by chance
_SPARSE = 32  # runs for each one that is compared


def sharing_events(candidates: Collection, others: Collection) -> np.ndarray:
    """Return whether each candidate has events of any of the others.

    An overlap of a few hundred events is nearly always found.
    """
    known = np.unique(np.concatenate([np.zeros(0, "u8"), *_marks_of(others)]))
    known = np.append(known, np.uint64(2**64 - 1))  # so that every search ends on a value
    return np.array([(known[known.searchsorted(m)] == m).any() for m in _marks_of(candidates)])


def _marks_of(recordings: Collection) -> list[np.ndarray]:
    def marks(sample: Sample) -> np.ndarray:
        found = recordings.read(sample)
        return _marks(found.events) if isinstance(found, Recording) else np.zeros(0, "u8")

    return list(each(marks, recordings, "comparing recordings"))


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
