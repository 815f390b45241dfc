"""List `<class>/<file>` folders, with or without `train/`, `val/` and `test/` above them."""

import os
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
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
_CLUTTER = re.compile(
    r"\..*|__macosx|thumbs\.db|desktop\.ini|(readme|licen[sc]e)(\.(md|txt|rst))?", re.I
)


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
        else:
            yield entry.name


def class_folders(
    root: Path, suffixes: Container[str], read: Callable[[str], Any]
) -> Collection | None:
    """The files of the given kinds in the class folders of `root`, or None if there are none."""
    while len(inside := subfolders(root)) == 1 and subfolders(inside[0]) and not _parts(root):
        root = inside[0]  # a wrapping folder
    parts = _parts(root) or {root: None}
    if root not in parts:
        for other in subfolders(root):
            if other not in parts and any(_suffix(name) in suffixes for name in files_below(other)):
                raise InputError(
                    f"{other} lies beside the part {next(iter(parts)).name}, but is not called "
                    "train, val or test: rename one, or move it"
                )

    samples: list[Sample] = []
    skipped, empty = [], []
    for folder, part in parts.items():
        skipped += [e.name for e in _entries(folder) if e.is_file() and _suffix(e.name) in suffixes]
        for class_folder in _classes(folder):
            label, prefix = class_folder.name, class_folder.relative_to(root).as_posix()
            before = len(samples)
            for name in files_below(class_folder):
                if _suffix(name) in suffixes:
                    stem = name.rpartition("/")[2].rpartition(".")[0]
                    samples.append(
                        Sample(f"{prefix}/{name}", label, part, picture_key(label, stem))
                    )
                else:
                    skipped.append(f"{prefix}/{name}")
            if len(samples) == before:
                empty.append(prefix)
    notes = (
        [f"{root}: skipped files of other kinds or in no class: {some(skipped, 3)}"]
        if skipped
        else []
    )
    notes += [f"{root}: skipped folders with nothing to read: {some(empty)}"] if empty else []
    found = Collection.of_files(root, samples, read)
    return found and replace(found, notes=notes)


def _parts(root: Path) -> dict[Path, str | None]:
    # A class can be called "train" too, but then it holds files, not classes.
    named = [folder for folder in subfolders(root) if folder.name.lower() in PARTS]
    return {folder: PARTS[folder.name.lower()] for folder in named if subfolders(folder)}


def _classes(folder: Path) -> list[Path]:
    classes: dict[str, Path] = {}
    for child in subfolders(folder):
        if (other := classes.setdefault(name_key(child.name), child)) != child:
            raise InputError(f"{other} and {child} name the same class: rename one")
    return list(classes.values())


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """In name order, and without READMEs or what operating systems leave behind."""
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not _CLUTTER.fullmatch(entry.name)]
    return sorted(kept, key=lambda entry: entry.name)
