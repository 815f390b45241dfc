"""iniVation's AEDAT files. faery reads version 4; versions 2.0 and 3.1 are unpacked here.

tonic's readers for those two mistake a first event that starts with "#" for the header, and take
image and IMU packets for events.
"""

import re
import struct
from pathlib import Path

import numpy as np

from event_transfer.data.events import Recording, as_events
from event_transfer.data.formats import streams
from event_transfer.errors import InputError

_HEADER = re.compile(rb"(?:#[^\x00-\x08\n]*\n)*")
_SENSORS = {
    "dvs128": (128, 128),
    "tmpdiff128": (128, 128),
    "davis240": (240, 180),
    "davis346": (346, 260),
    "davis640": (640, 480),
}
# Type, source, event size, time offset, time overflows, capacity, events, valid events.
_PACKET = struct.Struct("<2h6I")
_POLARITY_PACKET = 1


def read(path: Path) -> Recording:
    with path.open("rb") as file:
        version = file.readline(32).strip()
    if version == b"#!AER-DAT4.0":
        return streams.read_aedat4(path)
    if version not in (b"#!AER-DAT2.0", b"#!AER-DAT3.1"):
        raise InputError(f"not AEDAT 2.0, 3.1 or 4: the file starts with {version!r}")
    data = path.read_bytes()
    header = data[: _HEADER.match(data).end()]  # type: ignore[union-attr]
    if end := re.search(rb"#(End Of ASCII Header|!END-HEADER)\r?\n", header):
        header = header[: end.end()]
    named = re.search(rb"(?:AEChip|#Source \d+): *(\S+)", header)
    chip = named[1].decode().rpartition(".")[2] if named else ""
    sensor = next((size for name, size in _SENSORS.items() if name in chip.lower()), None)
    body = memoryview(data)[len(header) :]
    if version.endswith(b"3.1"):
        return Recording(_packets(body), sensor)
    if chip and not sensor:
        raise InputError(f"AEDAT 2.0 is read for DVS128 and DAVIS cameras, but this is a {chip}")
    return _records(body, sensor or _SENSORS["dvs128"])


def _records(body: memoryview, sensor: tuple[int, int]) -> Recording:
    """Version 2.0: big-endian pairs of address and time, counted from the lower right corner."""
    if len(body) % 8:
        raise InputError("truncated: the last event is incomplete")
    address, time = np.frombuffer(body, ">u4").astype(np.uint32).reshape(-1, 2).T
    if sensor == _SENSORS["dvs128"]:
        if (address >> 16).any():
            raise InputError("the header names no DAVIS camera, and the events are not a DVS128's")
        is_event = address & 0x8000 == 0  # the rest are trigger pulses
        x, y, p = address >> 1 & 0x7F, address >> 8 & 0x7F, address & 1 == 0
    else:
        is_event = address & 0x80000400 == 0  # the rest are image, IMU and trigger samples
        x, y, p = address >> 12 & 0x3FF, address >> 22 & 0x1FF, address >> 11 & 1
    x, y = (
        side - 1 - at[is_event].astype(np.int16) for side, at in zip(sensor, (x, y), strict=True)
    )
    time = np.unwrap(time[is_event].astype(np.int64), period=2**32)
    return Recording(as_events(time, x, y, p[is_event]), sensor)


def _packets(body: memoryview) -> np.ndarray:
    """Version 3.1: packets of little-endian pairs of address and time."""
    addresses, times = [np.zeros(0, np.uint32)], [np.zeros(0, np.int64)]
    while len(body) >= _PACKET.size:
        kind, _, size, _, overflows, capacity, count, _ = _PACKET.unpack_from(body)
        if (end := _PACKET.size + size * capacity) > len(body):
            break
        if kind == _POLARITY_PACKET:
            pairs = np.frombuffer(body[_PACKET.size : end], "<u4").reshape(-1, 2)[:count]
            address, time = pairs[pairs[:, 0] & 1 == 1].T  # bit 0 marks a valid event
            addresses.append(address)
            times.append(time.astype(np.int64) | overflows << 31)
        body = body[end:]
    if len(body):
        raise InputError("truncated: the last packet is incomplete")
    address = np.concatenate(addresses)
    return as_events(np.concatenate(times), address >> 17, address >> 2 & 0x7FFF, address >> 1 & 1)
