"""Load event recordings, or their ready frames, as a network's input."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from event_transfer.data.cache import Conversion, Converted, Loaded, load
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.examples import Examples
from event_transfer.data.formats import READERS, read_recording
from event_transfer.data.recordings.activity import limits_below, usual_limits
from event_transfer.data.recordings.events import Recording
from event_transfer.data.recordings.preprocessing import (
    UNKNOWN_CLIPS,
    UNKNOWN_FRAMING,
    Preprocessing,
    are_counts,
)
from event_transfer.data.recordings.sensors import check_camera, span_of
from event_transfer.data.windows.cutting import cut_windows, usual_window
from event_transfer.data.windows.intervals import BACKGROUND
from event_transfer.data.windows.parts import with_parts
from event_transfer.data.windows.store import stored
from event_transfer.errors import InputError
from event_transfer.inputs.base import Input
from event_transfer.inputs.measuring import (
    duration_of,
    find_hot_pixels,
    longest_duration,
    measure_sensor,
    name_of,
    survey_lines,
)
from event_transfer.inputs.objects import as_recording_or_frames, from_tonic
from event_transfer.settings import Need, seconds, setting


def _as_numbers(value: object) -> object:
    """Read `[346, 260]`, `346,260` or `346x260` from text."""
    is_listed = isinstance(value, str) and re.fullmatch(r"\[? *\d+( *[,x ] *\d+)+ *\]?", value)
    return re.findall(r"\d+", str(value)) if is_listed else value


Place = Annotated[int, Field(ge=0, lt=2**15)]
Pixels = Annotated[int, Field(gt=0, le=2**15)]
Sensor = Annotated[tuple[Pixels, Pixels] | Literal["auto", "extent"], BeforeValidator(_as_numbers)]
Region = Annotated[tuple[Place, Place, Pixels, Pixels] | None, BeforeValidator(_as_numbers)]
Seconds = Annotated[float | None, BeforeValidator(lambda value: seconds(value))]

WINDOWS = Need(
    "runs with framing = area and split = samples",
    lambda job: (job.config.framing, job.config.split) == ("area", "samples"),
)
_ON_A_SENSOR = Need("runs whose sensor is not extent", lambda job: job.config.sensor != "extent")
_AREA_FRAMING = Need("runs with framing = area", lambda job: job.config.framing == "area")
_FRAMES_TRIED = 256  # to find the limits of activity


class Recordings(Input):
    """The network sees T frames of OFF and ON events."""

    title = "runs on recordings"
    noun, side, channels, general_recipe = "recordings", "events", 2, "folder"
    can_pair = True
    suffixes, Preprocessing = READERS, Preprocessing
    read, convert = staticmethod(read_recording), staticmethod(as_recording_or_frames)
    listed = staticmethod(from_tonic)

    class Settings(Input.Settings):
        sensor: Sensor = setting(
            "auto",
            "The width and height of recordings that state none. `auto` measures it, and `extent` "
            "crops each recording to its events.",
        )
        framing: Literal["area", "published"] = setting(
            "area", "`published` makes frames as He et al. do, which loses events."
        )
        binary: bool = setting(False, "Sets a cell of a frame to 1 if it has any event.")
        normalise: bool = setting(
            False,
            "Centres and magnifies each sample's activity, and divides by its level, so that "
            "place, distance and event rate hardly matter.",
        )
        window: Seconds = setting(
            None,
            "Cuts long recordings into windows of this duration, such as `200ms`. With `labels`, "
            "it is two thirds of their usual length by default, and at most half a second.",
            WINDOWS,
        )
        roi: Region = setting(
            None, "Crops the sensor to a region: its left, top, width and height.", _ON_A_SENSOR
        )
        mask_hot_pixels: bool = setting(
            True,
            "Finds the pixels that fire all the time, and leaves them out.",
            _ON_A_SENSOR,
            _AREA_FRAMING,
        )

    def fixed(self) -> dict[str, tuple[Any, str]]:
        whole = (False, "binary frames have no values but 0 and 1")
        return {"normalise": whole} if self.settings.binary else {}

    def unmeasured(self) -> set[str]:
        settings = self.settings
        left = {
            "sensor": settings.sensor == "auto",
            "window": settings.labels and not settings.window,
        }
        return {name for name in left if left[name]}

    def measure(self, samples: Collection) -> dict[str, Any]:
        measures = {
            "sensor": lambda: measure_sensor(self._readable(samples)),
            "window": lambda: usual_window(samples),
        }
        return {name: measures[name]() for name in self.unmeasured() if samples.samples}

    def preprocessing(self, samples: Collection | None) -> Any:
        settings, needed = self.settings, dict(samples.preprocessing if samples else {})
        if (roi := settings.roi) and settings.sensor == "auto":
            raise InputError("roi is a region of the sensor: give that too, as --set sensor=WxH")
        if roi and settings.sensor != "extent":
            if (np.add(roi[:2], roi[2:]) > settings.sensor).any():
                raise InputError(
                    f"roi = {list(roi)} is a left, a top, a width and a height, and does not fit "
                    "on the {} x {} sensor".format(*settings.sensor)
                )
            needed["roi"] = roi
        can_mask = settings.sensor != "extent" and settings.framing == "area"
        if samples and samples.samples and settings.mask_hot_pixels and can_mask:
            needed["hot_pixels"] = find_hot_pixels(self._readable(samples), settings.sensor)
        names = "time_steps", "size", "sensor", "framing", "binary", "normalise", "window"
        return Preprocessing(**{name: getattr(settings, name) for name in names}, **needed)

    def with_parts(self, inputs: Loaded) -> Loaded:
        if not inputs.collection.windows:
            return inputs
        cuts = self.settings.test_share, self.settings.val_share, self.settings.split_seed
        return replace(inputs, collection=with_parts(inputs.collection, *cuts))

    def fitted(self, preprocessing: Any, train: Examples) -> Any:
        if train.source.facts["uncounted"].any():
            return replace(preprocessing, transform=preprocessing.transform or UNKNOWN_FRAMING)
        if not train:
            activity = usual_limits(preprocessing.time_steps, preprocessing.size)
            clip_seconds = None if preprocessing.window else UNKNOWN_CLIPS
            return replace(preprocessing, activity=activity, clip_seconds=clip_seconds)
        shown = np.flatnonzero(np.array(train.classes)[train.labels] != BACKGROUND)
        frames = train.source.values[train.rows[shown[:: len(shown) // _FRAMES_TRIED + 1]]]
        sensor = preprocessing.roi[2:] if preprocessing.roi else preprocessing.sensor
        activity = limits_below(frames, frames.shape[-2:] if sensor == "extent" else sensor)
        clip_seconds, durations = None, train.facts["seconds"]
        if not preprocessing.window and (usual := float(np.median(durations))):
            longest = max(1.5 * usual, 1.25 * float(np.percentile(durations, 99)))
            clip_seconds = usual, round(longest, 6)
        return replace(preprocessing, activity=activity, clip_seconds=clip_seconds)

    def survey(self, samples: Collection, preprocessing: Any) -> list[str]:
        return survey_lines(self._readable(samples), preprocessing.hot_pixels)

    @classmethod
    def load(cls, preprocessing: Any, samples: Collection) -> Loaded:
        return super().load(preprocessing, stored(samples) if preprocessing.window else samples)

    def _readable(self, samples: Collection) -> Collection:
        """Recordings that are to be cut may be too long to be read whole."""
        is_cut = self.settings.window or samples.intervals
        is_unlabelled = samples.samples and not samples.samples[0].label
        if is_cut or (is_unlabelled and longest_duration(samples) > UNKNOWN_CLIPS[1]):
            return stored(samples)
        return samples

    @staticmethod
    def _load(preprocessing: Any, samples: Collection) -> Loaded:
        def convert(recording: Recording | np.ndarray) -> Converted:
            frames = preprocessing.frames(placed := preprocessing.place(recording))
            if isinstance(placed, Recording):
                return Converted(frames, placed.strays, seconds=duration_of(placed))
            return Converted(frames, uncounted=not are_counts(placed))

        if preprocessing.window and samples.samples:
            samples = cut_windows(samples, preprocessing)
        shape = (preprocessing.time_steps, 2, preprocessing.size, preprocessing.size)
        conversion = Conversion(convert, shape, "float32", repr(preprocessing))
        loaded = load(samples, conversion, "framing recordings")
        return replace(loaded, finish=preprocessing.finished)

    @classmethod
    def _load_new(
        cls, preprocessing: Any, samples: Collection, sensor: tuple[int, int] | None
    ) -> Loaded:
        samples = stored(samples) if preprocessing.window else samples
        if preprocessing.sensor == "extent" or preprocessing.transform:
            return cls._load(preprocessing, samples)

        # The camera is checked in the same pass, which the cache would skip.
        spans: dict[Sample, np.ndarray] = {}

        def read(sample: Sample) -> Recording | np.ndarray:
            recording = samples.read(sample)
            if sensor and isinstance(recording, Recording):
                recording = recording._replace(sensor=recording.sensor or (sensor[0], sensor[1]))
            spans[sample] = span_of(recording)
            return recording

        try:
            return cls._load(preprocessing, replace(samples, read=read, files=[]))
        finally:
            # Another camera is also the cause of events that lie outside the sensor.
            if len(spans) == len(samples.samples) and preprocessing.sensor != "auto":
                found = np.array([spans[sample] for sample in samples.samples])
                check_camera(preprocessing.sensor, found, partial(name_of, samples))
