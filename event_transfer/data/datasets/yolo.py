"""Images with boxes, in YOLO's layout: RanFH, or your own."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from event_transfer.data.boxes import read_boxes, read_names
from event_transfer.data.cache import each
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.datasets.source import Source
from event_transfer.data.datasets.yolo_split import parts_of
from event_transfer.data.folders import files_below
from event_transfer.data.images import IMAGE_SUFFIXES, read_image
from event_transfer.errors import InputError, some


def open_boxes(root: Path) -> Collection | None:
    """A label lies in `labels` as its image lies in `images`, or else beside the image."""
    files = list(files_below(root))
    labels = _pair_labels(files)
    if not any(labels.values()):
        return None
    notes: list[str] = []
    spare = sorted({name for name in files if name.lower().endswith(".txt")} - {*labels.values()})
    samples = _samples(root, labels, spare, notes)
    if bare := [sample.id for sample in samples if not labels[str(sample.id)]]:
        notes.append(f"{root}: images with no label file hold no objects: {some(bare, 3)}")
    if lost := [name for name in spare if "labels" in _folders(name) and not _is_class_list(name)]:
        notes.append(f"{root}: skipped label files with no image: {some(lost, 3)}")
    found = Collection.of_files(root, samples, read_image)
    assert found is not None
    names = _class_names(root, files, str(samples[0].id))

    def read(sample: Sample) -> np.ndarray:
        return read_boxes(root / str(sample.id), len(names) or None)

    present = [Sample(name, "") for sample in samples if (name := labels[str(sample.id)])]
    read_all = each(read, replace(found, samples=present), "reading labels")
    by_file = {sample.id: boxes for sample, boxes in zip(present, read_all, strict=True)}
    boxes = {s.id: by_file.get(labels[str(s.id)] or "", np.zeros((0, 5), "f")) for s in samples}
    highest = max(int(rows[:, 0].max(initial=0)) for rows in boxes.values())
    names = names or list(map(str, range(highest + 1)))
    return replace(found, notes=notes, boxes=boxes, names=names)


def _pair_labels(files: list[str]) -> dict[str, str | None]:
    """Each image's label file. Where there is a folder `images`, strays need one to count."""
    texts = [name for name in files if name.lower().endswith(".txt") and not _is_class_list(name)]
    # A name that differs in case serves where the exact one is missing.
    known = {name.lower(): name for name in texts} | {name: name for name in texts}
    labels = {}
    for image in (name for name in files if name.lower().endswith(IMAGE_SUFFIXES)):
        beside = f"{image.rpartition('.')[0]}.txt"
        apart = re.sub(r"^(.*/)?images/", r"\1labels/", beside, flags=re.I)
        spellings = apart, beside, apart.lower(), beside.lower()
        labels[image] = next((known[name] for name in spellings if name in known), None)
    if any("images" in _folders(image) for image in labels):
        return {
            image: text for image, text in labels.items() if text or "images" in _folders(image)
        }
    return labels


def _samples(
    root: Path, labels: dict[str, str | None], texts: list[str], notes: list[str]
) -> list[Sample]:
    """Without a `test` part, `val` is the test part: it is scored once, and chooses nothing."""
    parts = parts_of(root, list(labels), texts)
    labelled = {parts[image] for image, text in labels.items() if text}
    if None in labelled and any(parts.values()):
        strays = [image for image, text in labels.items() if text and not parts[image]]
        raise InputError(
            f"{root}: some images are in a part, but these are not in train, val or test: "
            f"{some(strays, 3)}"
        )
    # A published test part often comes without its labels.
    unused = {None, "test"} - labelled
    if left_out := [image for image, part in parts.items() if part in unused]:
        notes.append(
            f"{root}: left out unlabelled images of no part or of test: {some(left_out, 3)}"
        )
    renamed: dict[str | None, str] = {} if "test" in labelled else {"val": "test"}
    return [
        Sample(image, "images", renamed.get(part, part), _original(image))
        for image, part in parts.items()
        if part not in unused
    ]


def _original(image: str) -> str | None:
    """Roboflow names its altered copies of a picture `NAME.rf.HASH.jpg`."""
    return image.rpartition("/")[2].rpartition(".rf.")[0] or None


def _folders(name: str) -> list[str]:
    return name.lower().split("/")[:-1]


def _is_class_list(name: str) -> bool:
    return name.lower().rpartition("/")[2] == "classes.txt"


def _class_names(root: Path, files: list[str], image: str) -> list[str]:
    """From any `classes.txt`, and from `.names` and YAML files in the folders above an image."""
    lists = [
        name
        for name in files
        if _is_class_list(name)
        or (
            name.lower().endswith((".names", ".yaml", ".yml"))
            and image.startswith(name[: name.rfind("/") + 1])
        )
    ]
    given = {name: names for name in lists if (names := read_names(root / name))}
    if len(set(map(tuple, given.values()))) > 1:
        raise InputError(f"{root}: {some(given)} name different classes: keep one")
    return next(iter(given.values()), [])


_LAYOUT = "images/{train,val}/<name>.png, with labels/{train,val}/<name>.txt"
OWN = Source(
    "Images with boxes",
    _LAYOUT,
    open_boxes,
    names=("detection",),
    marks=("images", "labels", "train", "objnames"),
)
RANFH = replace(
    OWN,
    title="RanFH",
    names=("ranfh",),
    marks=("labels",),
    home="https://github.com/fyzs1412/SAD-SNN",
    made_by="event-transfer data ranfh data/ranfh",
)
