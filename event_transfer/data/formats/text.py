"""Events as text, one to a line, with or without a header."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from event_transfer.data.events import Recording, from_array, from_columns, match_columns
from event_transfer.errors import InputError

_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|true|false", re.IGNORECASE)
_TRUTH = {"true": 1.0, "false": 0.0}


class _Lines:
    """The lines that hold something, and the last one's place, for an error to name."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.numbered = enumerate(lines, 1)
        self.number, self.text = 0, ""

    def __iter__(self) -> Iterator[str]:
        for self.number, self.text in self.numbered:  # noqa: B020
            if self.text.strip(' \t\n,;|"'):
                yield self.text


def read(path: Path) -> Recording:
    with path.open(encoding="utf-8-sig") as file:
        lines = _Lines(file)
        above: list[str] = []
        for first in lines:
            if len(fields := _split(first)) >= 4 and sum(map(_is_number, fields)) >= 3:
                break
            above.append(first.lstrip("#% "))
        else:
            raise InputError("no line holds the four numbers of an event: t, x, y, p")

        header = _header(above, len(fields))
        wanted = list(match_columns(header)[0].values())
        columns = [header.index(name) for name in wanted] or None
        words: Any = {i: _truth for i, field in enumerate(fields) if field.lower() in _TRUTH}
        try:
            table = np.loadtxt(
                chain([first], lines),
                delimiter=_separator(first),
                usecols=columns,
                converters=words,
                quotechar='"',
                ndmin=2,
            )
        except UnicodeError:
            raise
        except ValueError as error:
            cause = re.sub(r" at row \d+.*", "", str(error))
            hint = " (write numbers with a decimal point only)" if "," in cause else ""
            raise InputError(
                f"line {lines.number}, {lines.text.strip()!r}: {cause}{hint}"
            ) from None
    if header:
        return Recording(from_columns(dict(zip(wanted, table.T, strict=True))))
    return Recording(from_array(table))


def _header(above: list[str], width: int) -> list[str]:
    """The column names among the lines above the data. Titles and comments are passed over."""
    for line in reversed(above):
        names = _split(line)
        found, _ = match_columns(names)
        if len(found) == 4:
            if len(names) != width:
                raise InputError(f"the header has {len(names)} columns and the data {width}")
            return names
        if len(names) == width and (found or _separator(line)):
            missing = ", ".join(field for field in "txyp" if field not in found)
            raise InputError(f"no column for {missing} in the header {line.strip()!r}")
    return []


def _separator(line: str) -> str | None:
    return next((separator for separator in ";\t|," if separator in line), None)


def _split(line: str) -> list[str]:
    fields = [field.strip().strip('"') for field in line.split(_separator(line))]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _truth(field: str) -> float:
    return _TRUTH[field.strip().lower()]
