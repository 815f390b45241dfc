"""List what a user gives without labels: files, folders, arrays, images or a dataset."""

import os
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from event_transfer.data.collection import Collection, Sample
from event_transfer.data.folders.classes import files_below
from event_transfer.data.formats import READERS, read_recording, text
from event_transfer.data.images.reading import developed
from event_transfer.errors import InputError, reading, some
from event_transfer.inputs.base import Input
from event_transfer.progress import say

_VALUES = np.ndarray | Tensor | Image.Image


def unlabelled(given: Any, kind: type[Input], check_file: Callable[[str], None]) -> Collection:
    """List the samples. A file's id is its path, and any other sample's is its position."""
    if isinstance(given, Mapping):
        raise InputError("expected an array of events, not a dict: join its columns t, x, y, p")
    if isinstance(given, str | os.PathLike | _VALUES):
        given = [given]
    elif hasattr(given, "__getitem__") and not isinstance(given, list | tuple):
        return kind.listed(given)
    values: dict[str | int, Any] = {}
    for position, item in enumerate(given if isinstance(given, Iterable) else [given]):
        if isinstance(item, str | os.PathLike):
            values |= dict.fromkeys(map(str, _files(Path(item), kind.suffixes)))
        elif isinstance(item, _VALUES):
            values[position] = item
        else:
            raise InputError(
                "expected paths, arrays, PIL images or a dataset to predict; "
                f"got a {type(item).__name__}"
            )
    if not values:
        raise InputError("there is no file to predict")

    for name in (name for name in values if isinstance(name, str)):
        with reading(name):
            check_file(name)

    def read(sample: Sample) -> Any:
        if isinstance(sample.id, int):
            return kind.convert(values[sample.id])
        return kind.read(sample.id)

    return Collection([Sample(name, "") for name in values], read)


def unlabelled_recordings(path: Path) -> Collection:
    """List a file, or all recordings below a folder. The names of its folders mean nothing."""
    if not path.exists():
        raise InputError(f"{path}: the unlabelled recordings are not there")
    root = path if path.is_dir() else path.parent
    samples = [Sample(file.relative_to(root).as_posix(), "") for file in _files(path, READERS)]
    found = Collection.of_files(root, samples, read_recording)
    assert found is not None
    return found


def _files(path: Path, suffixes: Container[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = [name for name in files_below(path) if Path(name).suffix.lower() in suffixes]
    masters = developed(names)
    files = [path / name for name in names if name not in masters]
    if not files:
        raise InputError(f"{path} holds no file of the kinds that this model reads")
    # Text beside recordings of other formats may be labels or notes.
    texts = [file for file in files if READERS.get(file.suffix.lower()) is text.read]
    skipped = [file for file in texts if len(texts) < len(files) and not _holds_events(file)]
    if skipped:
        say(f"note: skipped text files that hold no events: {some(skipped, 3)}")
    return [file for file in files if file not in skipped]


def _holds_events(file: Path) -> bool:
    try:
        read_recording(file)
    except InputError:
        return False
    return True
