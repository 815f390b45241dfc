"""Images with boxes, in YOLO's layout: RanFH, or your own."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from event_transfer.data.boxes import read_boxes, read_names
from event_transfer.data.cache import each
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.datasets.source import Source
from event_transfer.data.folders import PARTS, files_below
from event_transfer.data.images import IMAGE_SUFFIXES, read_image
from event_transfer.errors import InputError, some

_NAME_FILES = re.compile(r"(.*/)?classes\.txt|[^/]*\.(names|ya?ml)", re.I)


def open_boxes(root: Path) -> Collection | None:
    """A label lies in `labels` as its image lies in `images`, or else beside the image.

    Without a `test` part, `val` is the test part: it is scored once, and chooses nothing.
    """
    files = list(files_below(root))
    images = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
    images = [name for name in images if "images" in _folders(name)] or images
    texts = [name for name in files if name.lower().endswith(".txt")]
    label_files = {name.lower(): name for name in texts if not _NAME_FILES.fullmatch(name)}
    labels = {name: _label_of(name, label_files) for name in images}
    if not any(labels.values()):
        return None

    notes = []
    # A published test part often comes without its labels.
    if not any(labels[name] for name in images if _part(name) == "test"):
        if unlabelled := [name for name in images if _part(name) == "test"]:
            notes.append(f"{root}: left out {len(unlabelled):,} test images, as none has labels")
        images = [name for name in images if _part(name) != "test"]
    parts = {_part(name) for name in images}
    renamed = {} if "test" in parts else {"val": "test"}
    samples = [
        Sample(name, "images", renamed.get(_part(name) or "", _part(name))) for name in images
    ]
    if bare := [name for name in images if not labels[name]]:
        notes.append(f"{root}: images with no label file hold no objects: {some(bare, 3)}")
    used = {labels[name] for name in images}
    if spare := [n for n in label_files.values() if "labels" in _folders(n) and n not in used]:
        notes.append(f"{root}: skipped label files with no image: {some(spare, 3)}")

    found = Collection.of_files(root, samples, read_image)
    assert found is not None
    names = _class_names(root, [name for name in files if _NAME_FILES.fullmatch(name)])

    def read(sample: Sample) -> np.ndarray:
        return read_boxes(root / str(sample.id), len(names) or None)

    present = [Sample(name, "") for name in sorted(filter(None, used))]
    read_all = each(read, replace(found, samples=present), "reading labels")
    by_file = {sample.id: boxes for sample, boxes in zip(present, read_all, strict=True)}
    boxes = {s.id: by_file.get(labels[str(s.id)] or "", np.zeros((0, 5), "f")) for s in samples}
    highest = max(int(rows[:, 0].max(initial=0)) for rows in boxes.values())
    names = names or list(map(str, range(highest + 1)))
    return replace(found, notes=notes, boxes=boxes, names=names)


def _folders(name: str) -> list[str]:
    return name.lower().split("/")[:-1]


def _part(name: str) -> str | None:
    """That of the first folder with a name such as `train`, `valid` or `val2017`."""
    parts = (PARTS.get(folder.rstrip("0123456789_-")) for folder in _folders(name))
    return next(filter(None, parts), None)


def _label_of(image: str, label_files: dict[str, str]) -> str | None:
    beside = str(PurePosixPath(image.lower()).with_suffix(".txt"))
    apart = re.sub(r"^(.*/)?images/", r"\1labels/", beside)
    return label_files.get(apart) or label_files.get(beside)


def _class_names(root: Path, files: list[str]) -> list[str]:
    given = {name: names for name in files if (names := read_names(root / name))}
    if len(set(map(tuple, given.values()))) > 1:
        raise InputError(f"{root}: {some(given)} name different classes: keep one")
    return next(iter(given.values()), [])


_LAYOUT = "images/{train,val}/<name>.png, with labels/{train,val}/<name>.txt"
OWN = Source(
    "Images with boxes",
    _LAYOUT,
    open_boxes,
    names=("detection",),
    marks=("images", "labels", "train"),
)
RANFH = replace(
    OWN,
    title="RanFH",
    names=("ranfh",),
    marks=("labels",),
    home="https://github.com/fyzs1412/SAD-SNN",
    made_by="event-transfer data ranfh data/ranfh",
)
