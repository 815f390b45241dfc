"""From listed collections to cached frames, splits and batches."""

import os
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from event_transfer.config import Config
from event_transfer.data.augment import Augmentation
from event_transfer.data.cache import Conversion, Loaded, load
from event_transfer.data.collection import Collection
from event_transfer.data.events import Recording
from event_transfer.data.images import one_channel
from event_transfer.data.loader import Drawing, PairedLoader
from event_transfer.data.prepare import PairedData, Selection, prepare
from event_transfer.data.preprocessing import Preprocessing, extent
from event_transfer.data.sliding import Sliding, TimeMix
from event_transfer.engine.runtime import choose_device
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.sources import is_simulated, open_sources, request
from event_transfer.progress import say

T = TypeVar("T")


@dataclass(frozen=True)
class RunData:
    """`config` is the one asked for, with the folders that were found and the sensor's size."""

    config: Config
    pairs: PairedData
    simulated: bool


def load_pairs(
    recipe: str, *, config: str | os.PathLike[str] | None = None, **settings: Any
) -> PairedLoader:
    """The batches that `train` would take with the same arguments, for a loop of your own.

    `loader.data` has the `classes`, and the `val` and `test` examples.
    """
    asked = request(recipe, config, settings)
    device = choose_device(asked.config.device)
    data = load_data(asked.config, *open_sources(asked, method_of(asked.config).uses_static))
    for note in data.pairs.notes:
        say(f"note: {note}")
    return make_loader(data, device)


def load_data(config: Config, events: Collection, static: Collection | None) -> RunData:
    folders = {"events": events.root, "static": static and static.root}
    config = with_sensor(config, events).model_copy(update=folders)
    frames = load_frames(config, events)
    images = load_images(config, static) if static else None
    elsewhere = static and events.originals and events.originals.root != static.root
    originals = load_images(config, events.originals) if elsewhere and events.originals else None
    pairs = prepare(frames, images, originals, from_config(Selection, config))
    notes = [*events.notes, *(static.notes if static else []), *pairs.notes]
    return RunData(config, replace(pairs, notes=notes), is_simulated(config, events))


def make_loader(data: RunData, device: torch.device) -> PairedLoader:
    config = data.config
    sliding = (
        TimeMix(config.time_steps)
        if config.sliding == "time-mix"
        else Sliding(config.sliding, config.sliding_end)
    )
    drawing, augmentation = from_config(Drawing, config), from_config(Augmentation, config)
    return PairedLoader(data.pairs, drawing, augmentation, sliding, device)


def from_config(kind: type[T], config: Config) -> T:
    """A dataclass whose fields are all settings of the same name."""
    return kind(**{f.name: getattr(config, f.name) for f in fields(kind)})  # type: ignore[arg-type]


def with_sensor(config: Config, events: Collection) -> Config:
    """Replace `sensor = "auto"` by the smallest sensor that holds every recording."""
    if config.sensor != "auto":
        return config
    width, height, _ = measure(config, events).max(0).tolist()
    return config.model_copy(update={"sensor": (width, height)})


def measure(config: Config, events: Collection) -> np.ndarray:
    """For each recording: width, height, and whether they are stated or only its extent."""
    conversion = Conversion(_sensor, (3,), "int32", config.recipe)
    return load(events, conversion, "measuring recordings").values


def load_frames(config: Config, events: Collection) -> Loaded:
    preprocessing = from_config(Preprocessing, config)
    shape = (config.time_steps, 2, config.size, config.size)
    key = f"{config.recipe} {preprocessing}"
    return load(events, Conversion(preprocessing, shape, "float32", key), "framing recordings")


def load_images(config: Config, images: Collection) -> Loaded:
    convert = partial(one_channel, size=config.size, channel=config.channel)
    shape = (1, config.size, config.size)
    return load(images, Conversion(convert, shape, "uint8", config.channel), "reading images")


def _sensor(recording: Recording | np.ndarray) -> tuple[int, int, bool]:
    if isinstance(recording, Recording):
        return *(recording.sensor or extent(recording.events)), bool(recording.sensor)
    return recording.shape[3], recording.shape[2], True
