"""What a network has learned from, in its own run and in those that it started from."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from event_transfer.data.cache import BadFiles, each
from event_transfer.data.examples import Examples
from event_transfer.data.recordings.events import Recording
from event_transfer.data.splits.overlaps import having_any, marks_of
from event_transfer.data.windows.cutting import Spans, whole_recordings
from event_transfer.data.windows.store import mark_of
from event_transfer.errors import InputError, some
from event_transfer.job import Job
from event_transfer.runs import Run
from event_transfer.training.data import RunData
from event_transfer.training.saved_model import preprocessing_of, saved_preprocessing

PARTS = ("train", "val", "test")


def record_data(run: Run, data: RunData | None, earlier: Run | None) -> None:
    """Write the splits, and what the network has seen here and in the runs that it came from."""
    splits = {side: {part: list[str | int]() for part in PARTS} for side in ("events", "static")}
    seen: dict[str, Any] = {kind: [] for kind in (*PARTS, "frames", "pictures")}
    if data:
        pairs, seen = data.pairs, dict(data.pairs.seen)
        splits["static"] = {"train": pairs.static.ids if pairs.static else []}
        splits[data.job.input.side] = {part: getattr(pairs, part).ids for part in PARTS}
        seen["spans"] = _spans(pairs.train, pairs.val)
    lessons = lessons_of(earlier) if earlier else []
    if data and data.unlabelled:
        examples, preprocessing, marks, _ = data.unlabelled
        splits["events"]["unlabelled"] = examples.ids
        spans = _spans(examples.where(np.zeros(0, int)), examples)
        lesson = _lesson(run, preprocessing, examples.digests.tolist(), [], spans)
        lessons.append(lesson | {"marks": marks})
    for lesson in lessons:
        seen.setdefault("earlier", []).append(lesson)
        seen["frames"] = [*seen["frames"], *lesson["digests"]]
        seen["pictures"] = [*seen["pictures"], *lesson["pictures"]]
        for mark, spans in lesson["spans"].items():
            seen.setdefault("spans", {}).setdefault(mark, []).extend(spans)
    run.write("splits.json", splits)
    run.write("seen.json", seen)


def without_seen(data: RunData, earlier: Run | None) -> RunData:
    """Return the data without the validation and test samples that earlier runs learned from."""
    if earlier is None:
        return data
    pairs, lessons = data.pairs, lessons_of(earlier)
    for part in ("val", "test"):
        if not (examples := getattr(pairs, part)):
            continue
        is_seen = seen_in(lessons, examples, data.job, data.preprocessing)
        if not is_seen.any():
            continue
        what = f"{part} samples that the model from {earlier.path} has learned from"
        names = some(examples.where(is_seen).ids, 3)
        if is_seen.all() and part == data.job.config.score_on:
            raise InputError(f"all are {what}: {names}. Use that run's split, or other data")
        unseen = examples.where(~is_seen)
        notes = [*pairs.notes, f"left out {is_seen.sum():,} {what}: {names}"]
        seen = pairs.seen | {part: unseen.digests.tolist()}
        pairs = replace(pairs, **{part: unseen}, seen=seen, notes=notes)
    return replace(data, pairs=pairs)


def seen_in(
    lessons: list[dict[str, Any]], examples: Examples, job: Job, preprocessing: Any
) -> np.ndarray:
    """Return whether any of the lessons had each example, which `preprocessing` has prepared."""
    is_seen = np.zeros(len(examples), bool)
    for lesson in lessons:
        is_seen |= _is_seen(examples, job, preprocessing, lesson)
    return is_seen


def _spans(train: Examples, val: Examples) -> Spans:
    """Return the stretches of each long recording that training could draw, or validated on."""
    windows, found = train.source.collection.windows, defaultdict[str, list[list[int]]](list)
    stretches = [(windows[name].tape.mark, *windows[name].reach) for name in train.ids if windows]
    stretches += [(w.tape.mark, w.start, w.end) for name in val.ids if (w := windows.get(name))]
    for mark, start, end in sorted(stretches):
        if found[mark] and start <= found[mark][-1][1]:
            start, before = found[mark].pop()
            end = max(end, before)
        found[mark].append([start, end])
    return dict(found)


def lessons_of(run: Run) -> list[dict[str, Any]]:
    """Return what a run's network learned from, with one entry for each run that shaped it.

    A run's unlabelled recordings have an entry of their own.
    """
    seen = run.read("seen.json")
    digests = seen["train"] + seen["val"] if "train" in seen else seen["frames"]
    learned = digests, seen["pictures"], seen.get("spans", {})
    return [*seen.get("earlier", []), _lesson(run, saved_preprocessing(run), *learned)]


def _lesson(
    run: Run, preprocessing: Any, digests: list[int], pictures: list[str], spans: Spans
) -> dict[str, Any]:
    prepared = {"run": str(run.path), "preprocessing": asdict(preprocessing)}
    return prepared | {"digests": digests, "pictures": pictures, "spans": spans}


def _is_seen(
    examples: Examples, job: Job, preprocessing: Any, lesson: dict[str, Any]
) -> np.ndarray:
    """Return whether the lesson had each example, a stretch of time within it, or its twin."""
    kind, samples = job.input, examples.collection
    pictures = set(lesson["pictures"] if job.config.protocol == "held-out" else ())
    is_twin = np.array([sample.picture in pictures for sample in samples.samples])
    if marks := lesson.get("marks"):
        is_twin |= having_any(marks_of(examples), [np.array(marks, "u8")])
    # A run on clips has spans too, if it started from one on windows.
    spans = lesson["spans"] if lesson["preprocessing"].get("window") else {}
    if spans and samples.windows:
        return is_twin | [samples.windows[name].is_in(spans) for name in examples.ids]
    if spans:

        def is_known(sample: Any) -> bool:
            clip = samples.read(sample)
            return isinstance(clip, Recording) and mark_of(clip.events) in spans

        return is_twin | list(each(is_known, samples, "reading recordings"))
    digests = examples.digests
    # A digest is of the network's input, so the samples are prepared as that run prepared them.
    if (then := preprocessing_of(kind, lesson["preprocessing"])) != preprocessing:
        wholes, rows = whole_recordings(samples)
        with suppress(BadFiles):  # they are of another camera
            digests = kind.load(then, wholes).digests[rows]
    return is_twin | np.isin(digests, np.array(lesson["digests"], "u8"))
