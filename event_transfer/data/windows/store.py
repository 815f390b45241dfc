"""Keep the events of long recordings in one cached file, from which any window can be read."""

import threading
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from event_transfer.data.cache import cached, each
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.formats import read_pieces
from event_transfer.data.recordings.events import EVENT, Recording
from event_transfer.errors import InputError

# The file is all events, and then one of these for each recording.
_INDEX = np.dtype([("start", "<i8"), ("stop", "<i8"), ("sensor", "<i4", 2), ("strays", "<i8")])


def pieces_of(recordings: Collection, sample: Sample) -> Iterator[Recording | np.ndarray]:
    """Yield a recording in pieces if it is a file, and otherwise whole."""
    path = Path(recordings.root or "", str(sample.id))
    is_file = isinstance(sample.id, str) and path.is_file()
    yield from read_pieces(path) if is_file else [recordings.read(sample)]


def mark_of(events: np.ndarray) -> str:
    """Return a checksum of a recording's start, which tells it again under any name or format."""
    start = events[:1000]
    columns = np.stack([start["t"] - start["t"][0], start["x"], start["y"]])
    return f"{zlib.crc32(columns.tobytes()):08x}"


def stored(recordings: Collection) -> Collection:
    """Return the same recordings, with their events mapped from the cache."""
    if not recordings.samples:
        return recordings
    tail = len(recordings.samples) * _INDEX.itemsize

    def index_of(file: IO[bytes]) -> np.ndarray:
        file.seek(-tail, 2)
        return np.frombuffer(file.read(tail), _INDEX)

    def is_whole(file: IO[bytes], size: int) -> bool:
        return size > tail and int(index_of(file)["stop"].max()) * EVENT.itemsize + tail == size

    with cached(recordings, "events", lambda file: _write(file, recordings), is_whole) as file:
        index = index_of(file)
        events = np.asarray(np.memmap(file, EVENT, "r", shape=int(index["stop"].max())))
    entries = dict(zip((sample.id for sample in recordings.samples), index, strict=True))

    def read(sample: Sample) -> Recording:
        start, stop, (width, height), strays = entries[sample.id].tolist()
        sensor = (int(width), int(height)) if width else None
        source = Path(sample.id).suffix.lower() if isinstance(sample.id, str) else "array"
        return Recording(events[start:stop], sensor, strays, source)

    return replace(recordings, read=read)


def _write(file: IO[bytes], recordings: Collection) -> None:
    lock = threading.Lock()

    def write(sample: Sample) -> tuple[Any, ...]:
        with lock:
            start, strays, latest = file.tell() // EVENT.itemsize, 0, np.iinfo(np.int64).min
            for piece in pieces_of(recordings, sample):
                if not isinstance(piece, Recording):
                    raise InputError(
                        "ready frames have no times, so they cannot be cut into windows"
                    )
                # Events may jitter across the border of two pieces.
                piece.events["t"] = times = np.maximum(piece.events["t"], latest)
                file.write(np.ascontiguousarray(piece.events).view(np.uint8).data)
                strays, latest = strays + piece.strays, times[-1]
            assert isinstance(piece, Recording)
            return start, file.tell() // EVENT.itemsize, piece.sensor or (0, 0), strays

    file.write(np.array(list(each(write, recordings, "reading recordings")), _INDEX).tobytes())
