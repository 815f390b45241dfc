"""The formats that faery decodes: AEDAT 4, Event Stream, and Prophesee's DAT and RAW."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from event_transfer.data.events import EVENT, Recording, as_events
from event_transfer.data.limits import check_limit
from event_transfer.errors import InputError

# What faery is told to assume, and so reports back, where a header gives no sensor size.
_UNSTATED = (2048, 2048)
_RAW_WORD_BYTES = {"evt2": 4, "evt2.1": 8, "evt3": 2}


@contextmanager
def _calmly() -> Iterator[None]:
    """At some damage faery's Rust panics, which is no `Exception` and has no class to import."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise InputError(f"the file is damaged ({error})") from None


def read_aedat4(path: Path) -> Recording:
    return _read_stream(path, "aedat")


def read_es(path: Path) -> Recording:
    return _read_stream(path, "es")


@_calmly()
def read_raw(path: Path) -> Recording:
    """EVT 2 or 3. expelliarmus is no alternative: it adds 4,096 µs at each step back in EVT 3."""
    from faery.extension import evt

    body = _bytes_after_header(path)
    with evt.Decoder(path, _UNSTATED, None) as decoder:
        if body % _RAW_WORD_BYTES[decoder.version]:
            raise InputError("truncated: the last event is incomplete")
    return _read_stream(path, "evt")


@_calmly()
def read_dat(path: Path) -> Recording:
    # faery's stream refuses the older event type that N-CARS has; its decoder reads it.
    from faery.extension import dat

    if (_bytes_after_header(path) - 2) % 8:
        raise InputError("truncated: the last event is incomplete")
    with dat.Decoder(path, _UNSTATED, "dat2") as decoder:
        if decoder.event_type not in ("cd", "2d"):
            raise InputError(f"the file holds {decoder.event_type} events, not a camera's")
        return _join(decoder, decoder.dimensions)


@_calmly()
def _read_stream(path: Path, file_type: Any) -> Recording:
    import faery

    stream = faery.events_stream_from_file(path, dimensions_fallback=_UNSTATED, file_type=file_type)
    return _join(stream, stream.dimensions())


def _join(packets: Iterable[np.ndarray], sensor: tuple[int, int] | None) -> Recording:
    """All of faery's packets have the fields time, x, y and polarity, in that order."""
    parts, count = [], 0
    for packet in packets:
        check_limit(count := count + len(packet), "events")
        parts.append(packet)
    if not parts:
        return Recording(np.zeros(0, EVENT))
    t, x, y, p = (
        np.concatenate([part[name] for part in parts]) for name in parts[0].dtype.names or ()
    )
    parts.clear()
    return Recording(as_events(t, x, y, p), None if sensor == _UNSTATED else sensor)


def _bytes_after_header(path: Path) -> int:
    remaining = path.stat().st_size
    with path.open("rb") as file:
        for line in file:
            if not (line.startswith(b"% ") and line.isascii()):
                break
            remaining -= len(line)
            if line.strip() == b"% end":
                break
    if remaining == path.stat().st_size:
        raise InputError("not a Prophesee recording: it has no header")
    return remaining
