"""The one form that events take inside the package, and the way into it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from event_transfer.data.limits import check_limit
from event_transfer.errors import InputError

EVENT = np.dtype([("t", np.int64), ("x", np.int16), ("y", np.int16), ("p", np.int8)], align=True)
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "μs": 1.0, "ns": 1e-3}
_NAMES = {
    "t": r"(?:t|ts|times?|time_?stamps?)(?:_(?P<unit>[mμun]?s))?",
    "x": r"xs?|x_?(?:pos|addr|coord)",
    "y": r"ys?|y_?(?:pos|addr|coord)",
    "p": r"ps?|pol|polarity|polarities|on",
}


class Recording(NamedTuple):
    """Events, and the sensor's (width, height) where the file states it."""

    events: np.ndarray
    sensor: tuple[int, int] | None = None


def as_events(t: Any, x: Any, y: Any, p: Any, unit: str | None = None) -> np.ndarray:
    """Check four columns and pack them as `EVENT`s: in time order, `t` in µs, `p` 0 or 1.

    Without a `unit`, times that are all whole numbers are microseconds, and others are seconds.
    """
    t, x, y, p = (np.asarray(column).reshape(-1) for column in (t, x, y, p))
    if not len(t) == len(x) == len(y) == len(p):
        raise InputError(f"t, x, y and p differ in length: {len(t)}, {len(x)}, {len(y)}, {len(p)}")
    check_limit(len(t), "events")
    events = np.zeros(len(t), EVENT)
    if not len(events):
        return events
    for name, column in (("x", x), ("y", y)):
        if not (column.min() >= 0 and column.max() < 2**15 and _whole(column)):
            raise InputError(
                f"{name} must be whole pixels inside the sensor, "
                f"but runs from {column.min():g} to {column.max():g}"
            )
    if not is_polarity(p):
        raise InputError(f"polarity must be 0/1 or -1/+1, but has the values {np.unique(p)[:5]}")
    t = _microseconds(t, unit)
    events["t"], events["x"], events["y"], events["p"] = t, x, y, p > 0
    return events if _rises(t) else events[np.argsort(t, kind="stable")]


def _rises(column: np.ndarray) -> bool:
    return bool((column[1:] >= column[:-1]).all())


def _whole(column: np.ndarray) -> bool:
    return column.dtype.kind != "f" or bool((column == np.floor(column)).all())


def _microseconds(t: np.ndarray, unit: str | None) -> np.ndarray:
    scale = MICROSECONDS[unit or ("us" if _whole(t) else "s")]
    if scale != 1 or t.dtype.kind == "f":
        t = np.rint(t.astype(np.float64) * scale)
    if not -(2**62) < float(t.min()) <= float(t.max()) < 2**62:
        raise InputError("times must be finite, in whole microseconds or in fractional seconds")
    return t


def is_polarity(column: np.ndarray) -> bool:
    off = -1 if column.min() < 0 else 0
    return bool(((column == 1) | (column == off)).all())


def match_columns(names: Iterable[str]) -> tuple[dict[str, str], str | None]:
    """Which of `names` stands for each of t, x, y and p, and the unit that t's name gives."""
    found: dict[str, str] = {}
    unit = None
    for name in names:
        plain = re.sub(r"\W+", "_", name.casefold()).strip("_")
        for field, pattern in _NAMES.items():
            if match := re.fullmatch(pattern, plain):
                if field in found:
                    raise InputError(f"both {found[field]!r} and {name!r} could be {field}")
                found[field] = name
                unit = match.groupdict().get("unit", unit)
    return found, unit


def from_columns(columns: Mapping[str, Any]) -> np.ndarray:
    """Events from named columns, such as `t`, `ts` or `Time (ms)`."""
    found, unit = match_columns(columns)
    if missing := [field for field in "txyp" if field not in found]:
        raise InputError(f"no column for {', '.join(missing)} among {list(columns)}")
    t, x, y, p = (columns[found[field]] for field in "txyp")
    return as_events(t, x, y, p, unit)


def from_array(array: np.ndarray) -> np.ndarray:
    """Events from a structured array, or from an `[N, 4]` array whose columns have no names.

    Unnamed columns are t, x, y, p if they can be. Otherwise their content tells them apart: time
    is fractional or the largest, polarity has two values, and x comes before y.
    """
    if array.dtype.names:
        return from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim != 2 or array.shape[1] != 4:
        raise InputError(f"expected columns t, x, y, p; got an array of shape {list(array.shape)}")
    if not len(array):
        return np.zeros(0, EVENT)
    columns = array.T
    t, p = 0, 3
    if not (_rises(columns[t]) and is_polarity(columns[p])):
        t = max(range(4), key=lambda i: (not _whole(columns[i]), columns[i].max()))
        binary = [i for i in range(4) if i != t and is_polarity(columns[i])]
        could_be_pixels = _whole(columns[t]) and columns[t].max() < 2048
        if len(binary) != 1 or (could_be_pixels and not _rises(columns[t])):
            raise InputError(
                "cannot tell which columns are time and polarity: name them t, x, y, p"
            )
        (p,) = binary
    x, y = (i for i in range(4) if i not in (t, p))
    return as_events(columns[t], columns[x], columns[y], columns[p])
