"""From listed collections to cached frames, splits and batches."""

import os
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from event_transfer.config import Config
from event_transfer.data.augment import Augmentation
from event_transfer.data.box_loader import BoxLoader
from event_transfer.data.cache import Conversion, Loaded, load
from event_transfer.data.collection import Collection
from event_transfer.data.examples import Examples
from event_transfer.data.images import ImagePreprocessing, colours, one_channel
from event_transfer.data.loader import Drawing, Loader
from event_transfer.data.paired_loader import PairedLoader
from event_transfer.data.prepare import PairedData, Selection, prepare
from event_transfer.data.preprocessing import Preprocessing, sensor_of
from event_transfer.data.sliding import Sliding, TimeMix
from event_transfer.engine.runtime import choose_device
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.sources import is_simulated, open_sources, pinned, request
from event_transfer.progress import say

T = TypeVar("T")


@dataclass(frozen=True)
class RunData:
    """`config` is the one asked for, with the folders that were found and the sensor's size.

    `images` are the run's: those that it classifies, or else the static ones.
    """

    config: Config
    pairs: PairedData
    simulated: bool
    images: Collection

    @property
    def classes(self) -> list[str]:
        return self.images.names or self.pairs.classes

    def pictures(self, size: int) -> Examples:
        """The training images in colour, in the run's order. They are not enlarged to `size`."""
        if self.config.detects:
            return self.pairs.train
        rows = (self.pairs.static or self.pairs.train).rows
        some = (self.images.samples[row] for row in rows[:: -(-len(rows) // 50)])
        side = min(size, max(max(self.images.read(sample).size) for sample in some))
        return Examples(load_colours(self.images, side), rows.tolist(), self.pairs.classes)

    def held_out(self, size: int, *parts: str) -> dict[str | int, int]:
        """The digest in colour of each image that shows a sample of those parts."""
        samples = [self.images.samples[row] for part in parts for row in self.pairs.held_out[part]]
        if not samples:
            return {}
        digests = load_colours(replace(self.images, samples=samples, files=[]), size).digests
        return {s.id: digest for s, digest in zip(samples, digests.tolist(), strict=True)}


def load_pairs(
    recipe: str, *, config: str | os.PathLike[str] | None = None, **settings: Any
) -> Loader:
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
    config = pinned(with_sensor(config, events), events, static)
    frames = load_frames(config, events)
    images = load_images(config, static) if static else None
    elsewhere = static and events.originals and events.originals.root != static.root
    originals = load_images(config, events.originals) if elsewhere and events.originals else None
    pairs = prepare(frames, images, originals, from_config(Selection, config))
    notes = [*events.notes, *(static.notes if static else []), *pairs.notes]
    return RunData(
        config, replace(pairs, notes=notes), is_simulated(config, events), static or events
    )


def make_loader(data: RunData, device: torch.device, pictures: Examples | None = None) -> Loader:
    config = data.config
    drawing, augmentation = from_config(Drawing, config), from_config(Augmentation, config)
    if config.detects:
        taught = pictures is not None
        return BoxLoader(data.pairs, drawing, augmentation, device, config.crop, taught)
    sliding = (
        TimeMix(config.time_steps)
        if config.sliding == "time-mix"
        else Sliding(config.sliding, config.sliding_end)
    )
    return PairedLoader(data.pairs, drawing, augmentation, sliding, device, pictures)


def from_config(kind: type[T], config: Config) -> T:
    """A dataclass whose fields are all settings of the same name."""
    return kind(**{f.name: getattr(config, f.name) for f in fields(kind)})  # type: ignore[arg-type]


def with_sensor(config: Config, events: Collection) -> Config:
    """Replace `sensor = "auto"` by the smallest sensor that holds every recording."""
    if config.sensor != "auto" or config.of_images:
        return config
    width, height, _ = measure_sensors(config, events).max(0).tolist()
    return config.model_copy(update={"sensor": (width, height)})


def measure_sensors(config: Config, events: Collection) -> np.ndarray:
    """For each recording: width, height, and whether they are stated or only its extent."""
    conversion = Conversion(sensor_of, (3,), "int32", config.recipe)
    return load(events, conversion, "measuring recordings").values


def preprocessing_of(config: Config) -> Preprocessing | ImagePreprocessing:
    if config.of_images:
        return from_config(ImagePreprocessing, config)
    return from_config(Preprocessing, config)


def load_frames(config: Config, events: Collection) -> Loaded:
    return load_inputs(preprocessing_of(config), events, config.recipe)


def load_inputs(
    preprocessing: Preprocessing | ImagePreprocessing, samples: Collection, reader: str = ""
) -> Loaded:
    """`[N, T, C, size, size]`. `reader` tells apart ways to read the same files."""
    steps, size = preprocessing.time_steps, preprocessing.size
    if isinstance(preprocessing, ImagePreprocessing):
        loaded = load_colours(samples, size)
        shape = (len(loaded.values), steps, 3, size, size)
        return replace(loaded, values=np.broadcast_to(loaded.values[:, None], shape))
    key = f"{reader} {preprocessing}"
    conversion = Conversion(preprocessing, (steps, 2, size, size), "float32", key)
    return load(samples, conversion, "framing recordings")


def load_images(config: Config, images: Collection) -> Loaded:
    convert = partial(one_channel, size=config.size, channel=config.channel)
    shape = (1, config.size, config.size)
    return load(images, Conversion(convert, shape, "uint8", config.channel), "reading images")


def load_colours(images: Collection, size: int) -> Loaded:
    conversion = Conversion(partial(colours, size=size), (3, size, size), "uint8", "colours")
    return load(images, conversion, "reading images")
