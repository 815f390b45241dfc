"""Decide which recordings and images a run trains on, and which it is scored on."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from event_transfer.data.cache import Loaded
from event_transfer.data.collection import class_names, name_key
from event_transfer.data.examples import Examples
from event_transfer.data.splits import copies
from event_transfer.data.splits.cutting import Split, split, subset
from event_transfer.data.splits.likeness import lookalikes
from event_transfer.data.twins.findings import Finding, find_twins
from event_transfer.data.twins.names import namesakes, rows_by_class
from event_transfer.data.twins.pairing import is_training
from event_transfer.data.windows.intervals import BACKGROUND
from event_transfer.errors import InputError, some

# How the static pool stands to the validation and test recordings.
Twins = Literal["held out", "searched", "overlapping", "unknown", "no static images"]


@dataclass(frozen=True)
class Selection:
    """`split_seed` cuts the parts, and `seed` draws the subsets of the training part.

    `filmed` says that the recordings show static images, though no name tells which.
    `from_images` says which classes may train on static images alone: none, those that have
    recordings in any part, or all.
    """

    split: Literal["samples", "classes"]
    test_share: float
    val_share: float
    split_seed: int
    events_per_class: int | None
    event_share: float
    static_share: float
    protocol: Literal["held-out", "overlapping"]
    score_on: Literal["test", "val"]
    seed: int
    filmed: bool
    from_images: Literal["none", "recorded", "all"]


@dataclass(frozen=True)
class PairedData:
    """`full_size` counts the training recordings before any subset is taken.

    `seen` is what tells later whether a recording may be scored: the digests of the `frames` of
    the whole training and validation parts, those of each part as it is used, and the static
    `pictures`. `held_out` has the rows of the images that show the `val` and `test` samples.

    `withheld` are the whole validation and test parts, used or not. `colours` are the static
    images in colour, where a camera films those.
    """

    classes: list[str]
    train: Examples
    val: Examples
    test: Examples
    static: Examples | None
    full_size: int
    seen: dict[str, list[Any]]
    held_out: dict[str, list[int]]
    twins: Twins
    notes: list[str]
    withheld: Examples
    unlabelled: Examples | None = None
    colours: Examples | None = None


def prepare(
    events: Loaded, static: Loaded | None, originals: Loaded | None, selection: Selection
) -> PairedData:
    samples, notes = events.collection.samples, list[str]()
    parts = _split_without_repeats(events, selection, notes)
    per_class = selection.events_per_class
    train = subset(samples, parts.train, selection.event_share, per_class, selection.seed)
    classes = _classes(events, static, parts, train, selection, notes)
    _check_classes(events, parts, classes, selection)
    counts = Counter(name_key(samples[row].label) for row in train)
    if per_class and (short := [c for c in classes if 0 < counts[name_key(c)] < per_class]):
        notes.append(f"fewer than {per_class} training {events.noun}s: {some(short)}")

    twins: Twins = "no static images"
    pool, shown, held_out = None, [], {"val": parts.val, "test": parts.test}
    if static is not None:
        rows, twins = _matching_images(events, static, classes, notes), "unknown"
        if parts.val or parts.test:
            held_out, twins = _hold_out(events, parts, static, originals, rows, selection, notes)
        found = {*held_out["val"], *held_out["test"]}
        if twins != "overlapping":
            rows = [row for row in rows if row not in found]
        rows = subset(static.collection.samples, rows, selection.static_share, None, selection.seed)
        pool = Examples(static, rows, classes)
        shown = sorted({static.collection.samples[row].picture or "" for row in rows} - {""})
        if not pool:
            raise InputError(
                f"{static.collection.root or 'the dataset'}: every image is the twin of a "
                "validation or test recording: add other images, or use --method baseline"
            )
        with_images = set(pool.labels.tolist())
        if lost := [
            c for n, c in enumerate(classes) if n not in with_images and not counts[name_key(c)]
        ]:
            raise InputError(
                f"{some(lost)}: no labelled training recording, and every image is the twin of a "
                "validation or test recording: add other images"
            )
        if bare := [name for number, name in enumerate(classes) if number not in with_images]:
            notes.append(
                f"classes with no static image, paired with their recordings: {some(bare)}"
            )

    # A budget of labels covers the choice of an epoch too.
    val = [] if per_class is not None and selection.score_on == "test" else parts.val
    unseen = selection.split == "classes"
    test_classes = class_names(samples[row] for row in parts.test) if unseen else classes
    return PairedData(
        classes,
        train=Examples(events, train, classes),
        val=Examples(events, val, classes),
        test=Examples(events, parts.test, test_classes),
        static=pool,
        full_size=len(parts.train),
        seen={
            "frames": events.digests[parts.train + parts.val].tolist(),
            "train": events.digests[train].tolist(),
            "val": events.digests[val].tolist(),
            "test": events.digests[parts.test].tolist(),
            "pictures": shown,
        },
        held_out=held_out,
        twins=twins,
        notes=notes,
        withheld=Examples.of(events).where(np.array(parts.val + parts.test, int)),
    )


def _split_without_repeats(events: Loaded, selection: Selection, notes: list[str]) -> Split:
    if not (samples := events.collection.samples):
        return Split([], [], [])
    family = copies.families(events)
    shares = selection.test_share, selection.val_share
    cut = copies.split_with_copies(
        samples, family, lambda kept: split(kept, *shares, selection.split_seed, selection.split)
    )
    if count := len(family) - len(set(family)):
        notes.append(f"{count:,} {events.noun}s are copies of others, and are kept on one side")
    repeats = copies.repeats(family, cut.val, cut.test)
    repeats |= copies.repeats(family, cut.train, cut.val + cut.test)
    if repeats:
        names = some([samples[row].id for row in sorted(repeats)], 3)
        notes.append(f"left out, as copies of validation or test {events.noun}s: {names}")
    train, val = ([row for row in rows if row not in repeats] for rows in (cut.train, cut.val))
    if cut.train and not train:
        raise InputError(f"every training {events.noun} is a copy of a test {events.noun}")
    return Split(train, val, cut.test)


def _classes(
    events: Loaded,
    static: Loaded | None,
    parts: Split,
    train: list[int],
    selection: Selection,
    notes: list[str],
) -> list[str]:
    """Return the classes of the training recordings, and those that images alone can teach."""
    samples = events.collection.samples
    members = [samples[row] for row in train]
    if static is None or selection.from_images == "none":
        return class_names(members)
    images = list(filter(is_training, static.collection.samples))
    pictured, labelled = ({name_key(one.label) for one in side} for side in (images, members))
    # With split = classes, training must not know those of the test part.
    is_few_shot = selection.split == "classes"
    known = [samples[row] for row in parts.train + parts.val + parts.test * (not is_few_shot)]
    recorded = {name_key(sample.label) for sample in known}
    added = [sample for sample in known if name_key(sample.label) in pictured - labelled]
    # Where recordings lack images, other images may be of their class under another name.
    is_open = selection.from_images == "all" and recorded - {BACKGROUND} <= pictured
    if (is_open and not is_few_shot) or not samples:
        added += [image for image in images if name_key(image.label) not in recorded]
    if added and members:
        notes.append(f"classes that train on their images alone: {some(class_names(added))}")
    return class_names(members + added)


def _check_classes(events: Loaded, parts: Split, classes: list[str], selection: Selection) -> None:
    samples, where = events.collection.samples, events.collection.root or "the dataset"
    if selection.score_on == "val" and not parts.val:
        raise InputError("score_on = val needs a validation part: set val_share")
    scored = parts.val + (parts.test if selection.split == "samples" else [])
    trained = set(map(name_key, classes))
    untrained = class_names(
        samples[row] for row in scored if name_key(samples[row].label) not in trained
    )
    if untrained and selection.events_per_class == 0:
        raise InputError(f"with no labelled recording, every class needs images: {some(untrained)}")
    if untrained:
        raise InputError(
            f"{where}: no training {events.noun}s, or only copies of test ones, "
            f"for {some(untrained)}"
        )


def _matching_images(
    events: Loaded, static: Loaded, classes: list[str], notes: list[str]
) -> list[int]:
    images, trained = static.collection.samples, set(map(name_key, classes))
    rows = [row for row, image in enumerate(images) if is_training(image)]
    rows = [row for row in rows if name_key(images[row].label) in trained]
    if not rows:
        raise InputError(
            f"no class name is shared: the recordings have {some(classes, 4)}, "
            f"and the images {some(class_names(images), 4)}"
        )
    recorded = trained | set(map(name_key, class_names(events.collection.samples)))
    if unused := [name for name in class_names(images) if name_key(name) not in recorded]:
        notes.append(f"classes with images but no recordings, left out: {some(unused)}")
    return rows


def _hold_out(
    events: Loaded,
    parts: Split,
    static: Loaded,
    originals: Loaded | None,
    pool: list[int],
    selection: Selection,
    notes: list[str],
) -> tuple[dict[str, list[int]], Twins]:
    """Return the rows of the images that may show each scored part, and how sure that is."""
    samples, images = events.collection.samples, static.collection.samples
    scored = parts.val + parts.test
    if originals is None and events.collection.has_twins:
        findings = find_twins(events, scored, static, range(len(images)), selection.filmed)
    else:
        named = namesakes(samples, images)
        findings = {r: Finding(named[r].images if r in named else (), settled=True) for r in scored}
    family = copies.families(static)
    alike = {family[image] for finding in findings.values() for image in finding.alike}
    # A likeness alone never takes the last image of a class.
    classes = [[family[row] for row in rows] for rows in rows_by_class(images, pool).values()]
    spared = {members[0] for members in classes if alike.issuperset(members)}

    def showing(rows: list[int]) -> list[int]:
        found = {i for row in rows for i in findings[row].alike if family[i] not in spared}
        found.update(
            image for row in rows for image in (*findings[row].twins, *findings[row].named)
        )
        if originals is not None:
            pictures = {samples[row].picture for row in rows}
            filmed = [original.picture in pictures for original in originals.collection.samples]
            found.update(lookalikes(static.values, originals.values[filmed]))
        return sorted(copies.repeats(family, range(len(images)), list(found)))

    held_out = {"val": showing(parts.val), "test": showing(parts.test)}
    count = len({*held_out["val"], *held_out["test"]}.intersection(pool))
    whose = "validation or test recordings"
    if selection.protocol == "overlapping":
        notes.append(f"overlapping protocol: training sees {count} pictures of {whose}")
        return held_out, "overlapping"
    if not (unsettled := sum(not finding.settled for finding in findings.values())):
        if count:
            notes.append(f"held out {count} static images that {whose} were filmed from")
        return held_out, "held out"
    notes.append(
        f"names do not tell the twins of {unsettled:,} {whose}, so the images were searched by "
        f"content; held out {count:,} static images in all"
    )
    return held_out, "searched" if alike else "unknown"
