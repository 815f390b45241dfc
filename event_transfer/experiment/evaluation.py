"""Score a saved run."""

import os
from typing import Any

import torch

from event_transfer.config import Config, read_settings, validate
from event_transfer.data.cache import Loaded
from event_transfer.data.collection import class_names, name_key
from event_transfer.data.examples import Examples
from event_transfer.engine.runtime import choose_device
from event_transfer.engine.scoring import accuracy, few_shot_accuracy
from event_transfer.errors import InputError, some
from event_transfer.experiment.data import load_frames
from event_transfer.experiment.saved_model import load_model
from event_transfer.experiment.sources import is_simulated, open_sources, request
from event_transfer.progress import say
from event_transfer.runs import Run


def evaluate(
    run: str | os.PathLike[str], events: Any = None, *, device: str = "auto"
) -> dict[str, Any]:
    """Score a run's test recordings, or those of `events`: a folder or a tonic dataset.

    Of `events`, the test part is scored if there is one. Recordings of the run's training and
    validation parts are never scored. Returns `accuracy` in 0..1, the number of `recordings`,
    whether they are `simulated`, and the run's `twins`.
    """
    folder, target = Run.open(run), choose_device(device)
    classes = load_model(folder).class_names
    config = validate(read_settings(folder.path / "config.json"), {})
    if events is None and config.events is None and config.recipe != "demo":
        raise InputError(
            f"{folder.path} was trained on a dataset object: give the recordings to score"
        )
    # The demo has no reader of its own for other recordings.
    recipe = "folder" if config.recipe == "demo" and events is not None else config.recipe
    settings = (
        config.model_dump() | {"recipe": recipe} | ({} if events is None else {"events": events})
    )
    asked = request(recipe, None, settings)
    collection, _ = open_sources(asked, with_static=False)
    frames = load_frames(asked.config, collection)
    rows = (
        _own_test_rows(folder, frames) if events is None else _unseen_rows(folder, frames, config)
    )

    present = class_names(collection.samples[row] for row in rows)
    known = set(map(name_key, classes))
    if config.split == "classes":
        classes = present
    elif strangers := [name for name in present if name_key(name) not in known]:
        raise InputError(f"the model has no class {some(strangers)}; it knows {some(classes)}")
    examples = Examples(frames, rows, classes)
    examples.to(target)
    return {
        "accuracy": score(folder, config, examples, target),
        "recordings": len(examples),
        "simulated": is_simulated(asked.config, collection),
        "twins": folder.summary["twins"],
    }


def score(run: Run, config: Config, examples: Examples, device: torch.device) -> float:
    """Always from the saved weights, in fp32 and unfused, so that `train` and `evaluate` agree."""
    model = load_model(run).to(device)
    if config.split == "classes":
        say(f"scoring {config.ways}-way {config.shots}-shot episodes of unseen classes")
        return few_shot_accuracy(model, examples, config.ways, config.shots)
    return accuracy(model, examples)


def _own_test_rows(run: Run, frames: Loaded) -> list[int]:
    wanted = run.read("splits.json")["events"]["test"]
    rows = {sample.id: row for row, sample in enumerate(frames.collection.samples)}
    if gone := [name for name in wanted if name not in rows]:
        raise InputError(f"{frames.collection.root}: test recordings are missing: {some(gone, 3)}")
    return [rows[name] for name in wanted]


def _unseen_rows(run: Run, frames: Loaded, config: Config) -> list[int]:
    samples, digests = frames.collection.samples, frames.digests.tolist()
    rows = list(range(len(samples)))
    if config.split == "samples":
        rows = [row for row in rows if samples[row].part == "test"] or rows
    seen = set(run.read("seen.json"))
    unseen = [row for row in rows if digests[row] not in seen]
    if not unseen:
        raise InputError("all of these recordings are in the run's training or validation part")
    if len(unseen) < len(rows):
        say(f"note: left out {len(rows) - len(unseen):,} training and validation recordings")
    return unseen
