"""Files and folders that appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from event_transfer.errors import InputError


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to. It becomes the file `target` only once it is whole."""
    partial = target.with_name(f"{target.name}.partial")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A hidden folder to fill. It becomes `target`, which must be new or empty, once whole."""
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{target} is in the way: it is not empty")
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        (partial := Path(scratch, target.name)).mkdir()
        yield partial
        if target.exists():
            target.rmdir()
        partial.rename(target)
