"""Measure a collection of recordings: its sensor, hot pixels, durations, rates and strays."""

from dataclasses import replace
from functools import partial

import numpy as np

from event_transfer.data.cache import BadFiles, Conversion, Loaded, load
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.recordings.events import EVENT, Recording
from event_transfer.data.recordings.hot_pixels import MOST, common_hot_pixels, hot_pixels_of
from event_transfer.data.recordings.sensors import SPAN, common_sensor, span_of
from event_transfer.data.recordings.view import Pixels
from event_transfer.data.windows.store import pieces_of
from event_transfer.errors import OutOfOrder, some

_CLIPS_TRIED = 12  # to find hot pixels


def survey_lines(recordings: Collection, hot_pixels: Pixels) -> list[str]:
    """Return what `data check` says of the durations, the event rates and the hot pixels."""

    def length(recording: Recording | np.ndarray) -> tuple[float, int]:
        has_times = isinstance(recording, Recording)
        return (duration_of(recording), len(recording.events)) if has_times else (0, 0)  # type: ignore[arg-type,union-attr]

    conversion = Conversion(length, (2,), "float64", "lengths")
    found = load(recordings, conversion, "measuring recordings").values
    if not len(found := found[found[:, 0] > 0]):
        return []
    durations, rates = (
        np.percentile(x, [0, 50, 100]) for x in (found[:, 0], found[:, 1] / found[:, 0])
    )
    hot = [f"({x}, {y})" for x, y in hot_pixels]
    return [
        "durations: {:.3g} to {:.3g} s, with a median of {:.3g} s".format(*durations[[0, 2, 1]]),
        "event rates: {:,.0f} to {:,.0f} a second, with a median of {:,.0f}".format(
            *rates[[0, 2, 1]]
        ),
        f"hot pixels: {len(hot)} masked, at x and y {some(hot)}"
        if hot
        else "hot pixels: none masked",
    ]


def duration_of(recording: Recording) -> float:
    times = recording.events["t"]
    return float(times[-1] - times[0]) / 1e6 if len(times) else 0.0


def longest_duration(recordings: Collection) -> float:
    """Return the seconds of the longest recording. Files are read in pieces."""

    def duration(sample: Sample) -> float:
        try:
            pieces = (one for one in pieces_of(recordings, sample) if isinstance(one, Recording))
            ends = [time for piece in pieces for time in piece.events["t"][[0, -1]]]
            return float(ends[-1] - ends[0]) / 1e6 if ends else 0.0
        except OutOfOrder:  # a clip can be sorted whole
            return duration_of(recordings.read(sample))

    conversion = Conversion(float, (), "float64", "durations")
    found = load(replace(recordings, read=duration), conversion, "measuring recordings")
    return float(found.values.max())


def find_hot_pixels(recordings: Collection, sensor: tuple[int, int]) -> Pixels:
    """Return the pixels that are hot in most of a few recordings from that sensor."""

    def convert(recording: Recording | np.ndarray) -> np.ndarray:
        is_from_it = isinstance(recording, Recording) and recording.sensor in (None, sensor)
        return hot_pixels_of(recording.events if is_from_it else np.zeros(0, EVENT))  # type: ignore[union-attr]

    samples = [one for one in recordings.samples if one.part != "test"] or recordings.samples
    rows = np.unique(np.linspace(0, len(samples) - 1, _CLIPS_TRIED).astype(int))
    tried = replace(recordings, samples=[samples[row] for row in rows])
    conversion = Conversion(convert, (MOST, 2), "int32", f"hot pixels of {sensor}")
    try:
        return common_hot_pixels(load(tried, conversion, "finding hot pixels").values)
    except BadFiles:  # framing names all bad files at once
        return ()


def measure_sensor(recordings: Collection) -> tuple[int, int]:
    """Return the smallest sensor that holds every recording but for its strays."""
    spans = load(recordings, Conversion(span_of, (), SPAN, "spans"), "measuring recordings")
    return common_sensor(spans.values, partial(name_of, recordings))


def stray_notes(frames: Loaded) -> list[str]:
    strays = frames.facts["strays"]
    if not len(rows := np.flatnonzero(strays)):
        return []
    worst = rows[np.argsort(-strays[rows], kind="stable")]
    named = some([f"{name_of(frames.collection, row)} ({strays[row]:,})" for row in worst], 3)
    return [
        f"dropped {strays.sum():,} stray event{'s' * int(strays.sum() > 1)} from "
        f"{len(rows):,} recording{'s' * (len(rows) > 1)}: {named}"
    ]


def name_of(collection: Collection, row: int) -> str:
    return collection.name(collection.samples[row])
