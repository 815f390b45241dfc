"""Errors that the user can put right. The command prints them without a traceback."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """A file, setting or tensor is wrong. The message names it."""


def unknown(kind: str, name: object, valid: Collection[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid names or else all of them."""
    if nearest := get_close_matches(str(name).lower(), valid):
        return InputError(f"unknown {kind} {name!r}; did you mean {' or '.join(nearest)}?")
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(valid)}")


def check_choice(kind: str, name: object, valid: Collection[str]) -> None:
    if name not in valid:
        raise unknown(kind, name, valid)
