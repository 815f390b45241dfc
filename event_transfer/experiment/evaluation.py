"""Score a saved run."""

import os
from typing import Any

import numpy as np
import torch

from event_transfer.analysis import Energy, measure_energy
from event_transfer.config import IMAGE_RECIPES, Config, read_settings
from event_transfer.data.cache import Loaded
from event_transfer.data.collection import Collection, class_names, name_key
from event_transfer.data.examples import Examples, in_batches
from event_transfer.engine.runtime import choose_device, repays_compiling
from event_transfer.engine.scoring import accuracy, few_shot_accuracy
from event_transfer.errors import InputError, some
from event_transfer.experiment.data import load_frames, measure
from event_transfer.experiment.networks import Model
from event_transfer.experiment.saved_model import load_model
from event_transfer.experiment.sources import is_simulated, open_sources, request
from event_transfer.models import Classifier
from event_transfer.progress import say
from event_transfer.runs import Run


def evaluate(
    run: str | os.PathLike[str],
    events: Any = None,
    *,
    sensor: tuple[int, int] | None = None,
    device: str = "auto",
    model: Model | None = None,
) -> dict[str, Any]:
    """Score a run's test recordings, or those of `events`: a folder or a tonic dataset.

    Of `events`, the test part is scored if there is one, less whatever training has seen. `sensor`
    is their camera's (width, height), where it is not the run's and the files do not state it.
    `model` is the run's network, if it is your own.

    Returns `accuracy` in 0..1, the number of `recordings`, whether they are `simulated`, and the
    run's `twins`.
    """
    folder, target = Run.open(run), choose_device(device)
    loaded = load_model(folder, model=model)
    config, collection, examples = _test_examples(folder, loaded.class_names, events, sensor)
    examples.to(target)
    return {
        "accuracy": score(loaded, config, examples, target),
        "recordings": len(examples),
        "simulated": is_simulated(config, collection),
        "twins": folder.summary["twins"],
        "input": config.input,
    }


def energy(run: str | os.PathLike[str], *, model: Model | None = None) -> Energy:
    """The cost of one sample, as a mean over up to 256 of the run's test samples."""
    loaded = load_model(run, model=model)
    _, _, examples = _test_examples(Run.open(run), loaded.class_names, None, None)
    chosen = np.random.default_rng(0).permutation(len(examples))[:256]
    batches = in_batches(chosen, 32)
    return measure_energy(loaded, (examples.scaled(batch).transpose(0, 1) for batch in batches))


def score(model: Classifier, config: Config, examples: Examples, device: torch.device) -> float:
    """For a model from `load_model`, in fp32, so that `train` and `evaluate` agree."""
    model.to(device)
    # A forward pass is about a third of a training step.
    updates = len(examples) * config.time_steps * model.count_neurons() // 3
    model.fuse(config.fused is not False and repays_compiling(updates))
    if config.split == "classes":
        say(f"scoring {config.ways}-way {config.shots}-shot episodes of unseen classes")
        return few_shot_accuracy(model, examples, config.ways, config.shots)
    return accuracy(model, examples)


def _test_examples(
    run: Run, classes: list[str], events: Any, sensor: tuple[int, int] | None
) -> tuple[Config, Collection, Examples]:
    config, collection = _open_recordings(run, events, sensor)
    frames = load_frames(config, collection)
    rows = (_own_test_rows if events is None else _unseen_rows)(run, frames, config)
    present = class_names(collection.samples[row] for row in rows)
    known = set(map(name_key, classes))
    if config.split == "classes":
        classes = present
    elif strangers := [name for name in present if name_key(name) not in known]:
        raise InputError(f"the model has no class {some(strangers)}; it knows {some(classes)}")
    return config, collection, Examples(frames, rows, classes)


def _open_recordings(
    run: Run, events: Any, sensor: tuple[int, int] | None
) -> tuple[Config, Collection]:
    settings = read_settings(run.path / "config.json")
    side = "static" if settings["recipe"] in IMAGE_RECIPES else "events"
    general = {"demo": "folder", "digits": "images"}
    if events is not None:
        settings |= {side: events, "recipe": general.get(settings["recipe"], settings["recipe"])}
    elif settings[side] is None and settings["recipe"] not in general:
        raise InputError(
            f"{run.path} was trained on a dataset object, so its test part is not on disk"
        )
    asked = request(settings["recipe"], None, settings | ({"sensor": sensor} if sensor else {}))
    collection, _ = open_sources(asked, with_static=False)
    if events is not None:
        for note in collection.notes:
            say(f"note: {note}")
        if sensor is None:
            _check_same_camera(asked.config, collection)
    return asked.config, collection


def _check_same_camera(config: Config, collection: Collection) -> None:
    """Files that state no sensor are taken to be from the run's, unless they plainly are not."""
    if isinstance(config.sensor, str):
        return
    sizes = measure(config, collection)
    if len(unstated := sizes[sizes[:, 2] == 0, :2]):
        width, height = unstated.max(0)
        if not 0.75 <= max(width / config.sensor[0], height / config.sensor[1]) <= 1:
            raise InputError(
                f"these recordings span {width} x {height} pixels, but the run's camera has "
                f"{config.sensor[0]} x {config.sensor[1]}: give theirs with --sensor W H"
            )


def _own_test_rows(run: Run, frames: Loaded, config: Config) -> list[int]:
    wanted = run.read("splits.json")[config.side]["test"]
    rows = {sample.id: row for row, sample in enumerate(frames.collection.samples)}
    if gone := [name for name in wanted if name not in rows]:
        raise InputError(
            f"{frames.collection.root}: test {config.input} are missing: {some(gone, 3)}"
        )
    return [rows[name] for name in wanted]


def _unseen_rows(run: Run, frames: Loaded, config: Config) -> list[int]:
    samples, digests = frames.collection.samples, frames.digests.tolist()
    rows = list(range(len(samples)))
    if config.split == "samples":
        rows = [row for row in rows if samples[row].part == "test"] or rows
    seen = {kind: set(marks) for kind, marks in run.read("seen.json").items()}
    pictures = seen["pictures"] if config.protocol == "held-out" else set()
    unseen = [
        row
        for row in rows
        if digests[row] in seen["test"]
        or not (digests[row] in seen["frames"] or samples[row].picture in pictures)
    ]
    cause = (
        f"are training or validation {config.input}, or have the class and name of a training image"
    )
    if not unseen:
        raise InputError(f"nothing to score: all of these {config.input} {cause}")
    if len(unseen) < len(rows):
        say(f"note: left out {len(rows) - len(unseen):,} {config.input} that {cause}")
    return unseen
