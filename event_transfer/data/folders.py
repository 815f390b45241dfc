"""List `<class>/<file>` folders, with or without `train/`, `val/` and `test/` above them."""

import os
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any

from event_transfer.data.collection import Collection, Sample, name_key, picture_key
from event_transfer.data.formats import READERS, read_recording
from event_transfer.data.images import IMAGE_SUFFIXES, read_image
from event_transfer.errors import InputError, some

PARTS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")
_DOCUMENTS = ("readme", "license", "licence")


def recording_folders(root: Path) -> Collection | None:
    return class_folders(root, READERS, read_recording)


def image_folders(root: Path) -> Collection | None:
    return class_folders(root, IMAGE_SUFFIXES, read_image)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _entries(folder) if entry.is_dir()]


def files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
    """The paths of all files, relative to `folder`, through links but not round in circles."""
    if (real := folder.resolve()) in above:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from (f"{entry.name}/{name}" for name in files_below(Path(entry), (*above, real)))
        elif entry.name.partition(".")[0].lower() not in _DOCUMENTS:
            yield entry.name


def class_folders(
    root: Path, suffixes: Container[str], read: Callable[[str], Any]
) -> Collection | None:
    """The files of the given kinds in the class folders of `root`, or None if there are none."""
    while len(inside := subfolders(root)) == 1 and subfolders(inside[0]) and not _parts(root):
        root = inside[0]  # a wrapping folder
    samples: list[Sample] = []
    skipped, empty = [], []
    for folder, part in _parts(root) or [(root, None)]:
        spellings: dict[str, Path] = {}
        for class_folder in subfolders(folder):
            if (
                other := spellings.setdefault(name_key(class_folder.name), class_folder)
            ) != class_folder:
                raise InputError(f"{other} and {class_folder} name the same class: rename one")
            prefix, before = class_folder.relative_to(root).as_posix(), len(samples)
            for name in files_below(class_folder):
                stem, dot, suffix = name.rpartition(".")
                if dot + suffix.lower() in suffixes:
                    picture = picture_key(class_folder.name, stem)
                    samples.append(Sample(f"{prefix}/{name}", class_folder.name, part, picture))
                else:
                    skipped.append(f"{prefix}/{name}")
            if len(samples) == before:
                empty.append(prefix)
    if not samples:
        return None
    notes = [f"{root}: skipped files of unknown kinds: {some(skipped, 3)}"] if skipped else []
    notes += [f"{root}: skipped folders with nothing to read: {some(empty)}"] if empty else []
    files = [f"{root}/{sample.id}" for sample in samples]
    return Collection(samples, lambda sample: read(f"{root}/{sample.id}"), root, files, notes)


def _parts(root: Path) -> list[tuple[Path, str | None]]:
    # A class can be called "train" too, but then it holds files, not classes.
    named = [folder for folder in subfolders(root) if folder.name.lower() in PARTS]
    return [(folder, PARTS[folder.name.lower()]) for folder in named if subfolders(folder)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """In name order, and without what operating systems leave behind."""
    with os.scandir(folder) as entries:
        kept = [e for e in entries if e.name[0] != "." and e.name.lower() not in _CLUTTER]
    return sorted(kept, key=lambda entry: entry.name)
