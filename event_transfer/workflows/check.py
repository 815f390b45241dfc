"""Look at a recipe's data without training on it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from event_transfer.data.cache import BadFiles
from event_transfer.data.collection import Collection
from event_transfer.datasets import Listed
from event_transfer.errors import InputError
from event_transfer.inputs.images import load_channel
from event_transfer.inputs.measuring import longest_duration
from event_transfer.job import resolve
from event_transfer.training.data import RunData, load_data
from event_transfer.workflows.own_loop import load_pairs


@dataclass(frozen=True)
class Findings:
    """This is what a check found. `data` is None unless the readable files suffice for a run."""

    data: RunData | None
    notes: list[str]
    problems: list[str]
    survey: list[str] = field(default_factory=list)


def check_data(
    recipe: str, *, config: str | os.PathLike[str] | None = None, **settings: Any
) -> Findings:
    """Read every file of both sides, and continue past the bad ones."""
    job = resolve(recipe, config, settings)
    job.check_method()
    try:
        samples, static, unlabelled = job.open()
    except BadFiles as bad:  # labels, without which there is nothing to count
        return Findings(None, [], list(bad.problems.values()))
    notes = samples.notes + (static.notes if static else [])
    problems: list[str] = []
    has_samples = bool(samples.samples)

    def readable(collection: Collection, read: Callable[[Collection], object]) -> Collection:
        try:
            if collection.samples:
                read(collection)
        except BadFiles as bad:
            problems.extend(bad.problems.values())
            faulty = bad.problems
            return collection.where(lambda sample: sample not in faulty)
        return collection

    def load(samples: Collection) -> None:
        kind = job.updated(**job.input.measure(samples)).input
        kind.load(kind.preprocessing(samples), samples)

    try:
        # Measuring the sensor and framing can each find faults.
        samples = readable(readable(samples, load), load)
        static = static and readable(
            static, lambda images: load_channel(images, job.config.size, job.config.channel)
        )
        if unlabelled:
            unlabelled = readable(unlabelled, longest_duration)
        sides = (samples if has_samples else None), static, unlabelled
        if any(side and not side.samples for side in sides):
            return Findings(None, notes, problems)
        data = load_data(job, Listed(samples, static, unlabelled))
    except InputError as error:
        return Findings(None, notes, [*problems, str(error)])
    surveyed = samples if samples.samples else unlabelled or samples
    survey = data.job.input.survey(surveyed, data.preprocessing)
    return Findings(data, data.pairs.notes, problems, survey)


def show_data(recipe: str, out: Path, rows: int, **settings: Any) -> None:
    """Draw some training samples into a new file."""
    if out.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
        raise InputError(f"--out must end in .png, .pdf, .svg or .jpg; got {out}")
    if out.exists():
        raise InputError(f"{out} already exists: choose another --out")
    loader = load_pairs(recipe, **settings | {"device": "cpu"})
    loader.origin.job.problem.draw_data(loader, rows, out)
