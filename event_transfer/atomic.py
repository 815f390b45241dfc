"""Files and folders that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from event_transfer.errors import InputError


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """The system's error for a full disk names no file. This one does."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or (error.errno and os.fspath(target))
        raise


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to. It becomes the file `target` only once it is whole."""
    partial = target.with_name(f"{target.name}.partial")
    try:
        with writing(target):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def check_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is in the way: it is not empty")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A hidden folder to fill. It becomes `target`, which must be new or empty, once whole."""
    check_empty(target)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        (partial := Path(scratch, target.name)).mkdir()
        with writing(target):
            yield partial
        if target.exists():
            target.rmdir()
        partial.rename(target)
