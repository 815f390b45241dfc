"""Look at a recipe's data without training on it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from event_transfer.data.cache import BadFiles
from event_transfer.data.collection import Collection
from event_transfer.errors import InputError
from event_transfer.experiment.data import RunData, load_data, load_frames, load_images, with_sensor
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.sources import open_sources, request


@dataclass(frozen=True)
class Findings:
    """`data` is what a run would get from the readable files, if they are enough for one."""

    data: RunData | None
    notes: list[str]
    problems: list[str]


def check_data(
    recipe: str, *, config: str | os.PathLike[str] | None = None, **settings: Any
) -> Findings:
    """Read every file of both sides, and go on past the bad ones."""
    asked = request(recipe, config, settings)
    try:
        events, static = open_sources(asked, method_of(asked.config).uses_static)
    except BadFiles as bad:  # labels, without which there is nothing to count
        return Findings(None, [], list(bad.problems.values()))
    notes = events.notes + (static.notes if static else [])
    problems: list[str] = []

    def readable(collection: Collection, read: Callable[[Collection], object]) -> Collection:
        try:
            read(collection)
        except BadFiles as bad:
            problems.extend(bad.problems.values())
            faulty = bad.problems
            return collection.where(lambda sample: sample not in faulty)
        return collection

    def frame(recordings: Collection) -> None:
        if recordings.samples:
            load_frames(with_sensor(asked.config, recordings), recordings)

    # Measuring the sensor and framing can each find faults.
    events = readable(readable(events, frame), frame)
    static = static and readable(static, lambda images: load_images(asked.config, images))
    if not events.samples or (static and not static.samples):
        return Findings(None, notes, problems)
    try:
        data = load_data(asked.config, events, static)
    except InputError as error:
        return Findings(None, notes, [*problems, str(error)])
    return Findings(data, data.pairs.notes, problems)
