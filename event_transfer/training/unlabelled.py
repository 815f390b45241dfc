"""Load a run's unlabelled recordings, and leave out those that it is scored on."""

from dataclasses import replace
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from event_transfer.data.cache import Loaded
from event_transfer.data.collection import Collection
from event_transfer.data.examples import Examples, in_batches
from event_transfer.data.recordings.activity import shows_something
from event_transfer.data.splits.likeness import repeated_recordings
from event_transfer.data.splits.overlaps import having_any, marks_of, thinned
from event_transfer.errors import InputError, some
from event_transfer.inputs import Recordings
from event_transfer.inputs.measuring import longest_duration, stray_notes


class Unlabelled(NamedTuple):
    """`preprocessing` is the run's own, with a window if these recordings had to be cut.

    `marks` tell their events again, however those are cut or saved.
    """

    examples: Examples
    preprocessing: Any
    marks: list[int]
    notes: list[str]


def load_unlabelled(recordings: Collection, preprocessing: Any, scored: Examples) -> Unlabelled:
    """If any recording is longer than the run's clips, all are cut into windows of that length."""
    notes, clip_seconds = list[str](), preprocessing.clip_seconds
    if clip_seconds and longest_duration(recordings) > clip_seconds[1]:
        preprocessing = replace(preprocessing, window=preprocessing.window_for(None))
        notes.append(f"cut the unlabelled recordings into windows of {preprocessing.window:g} s")
    loaded = Recordings.load(preprocessing, recordings)
    marks = marks_of(examples := Examples.of(loaded))
    is_scored = _is_scored(loaded, marks, scored)
    if is_scored.any():
        notes.append(
            f"left out {is_scored.sum():,} unlabelled {examples.noun} that show validation or "
            f"test {scored.noun}: {some(examples.where(is_scored).ids, 3)}"
        )
    if not (is_kept := ~is_scored & _shows_something(loaded, preprocessing)).any():
        cause = "are validation or test recordings" if is_scored.any() else "show nothing but noise"
        raise InputError(f"{recordings.root}: all unlabelled recordings {cause}: give others")
    saved = thinned([*compress(marks, is_kept)])
    return Unlabelled(examples.where(is_kept), preprocessing, saved, stray_notes(loaded) + notes)


def _is_scored(loaded: Loaded, marks: list[np.ndarray], scored: Examples) -> np.ndarray:
    if not scored:
        return np.zeros(len(loaded.values), bool)
    found = repeated_recordings(loaded.values, scored.source.values[scored.rows])
    found |= having_any(marks, marks_of(scored))
    if windows := list(loaded.collection.windows.values()):
        # A window shows nearly the same as its neighbours.
        joined = np.array([a.tape is b.tape for a, b in pairwise(windows)], bool)
        found = found | np.r_[found[1:] & joined, False] | np.r_[False, found[:-1] & joined]
    return found


def _shows_something(loaded: Loaded, preprocessing: Any) -> np.ndarray:
    """Somebody cut each clip for what it shows, but most windows of a long one may be empty."""
    if not (windows := list(loaded.collection.windows.values())):
        return np.ones(len(loaded.values), bool)
    view, batches = windows[0].tape.view.size, in_batches(np.arange(len(windows)), 256)
    return np.concatenate(
        [shows_something(loaded.values[rows], view, preprocessing.activity) for rows in batches]
    )
