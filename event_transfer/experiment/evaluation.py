"""Score a saved run."""

import os
from typing import Any

import torch

from event_transfer.config import IMAGE_RECIPES, Config, read_settings
from event_transfer.data.cache import Loaded
from event_transfer.data.collection import Collection, class_names, name_key
from event_transfer.data.examples import Examples
from event_transfer.data.preprocessing import check_camera
from event_transfer.engine.detections import detection_scores
from event_transfer.engine.runtime import choose_device
from event_transfer.engine.scoring import accuracy, few_shot_accuracy, ready_to_score
from event_transfer.errors import InputError, some
from event_transfer.experiment.data import load_frames, measure_sensors
from event_transfer.experiment.networks import Model
from event_transfer.experiment.saved_model import load_model
from event_transfer.experiment.sources import is_simulated, open_sources, request
from event_transfer.models import Detector, Network
from event_transfer.progress import say
from event_transfer.runs import Run


def evaluate(
    run: str | os.PathLike[str],
    events: Any = None,
    *,
    sensor: tuple[int, int] | None = None,
    binary: bool = False,
    device: str = "auto",
    model: Model | None = None,
) -> dict[str, Any]:
    """Score a run's test recordings, or those of `events`: a folder or a tonic dataset.

    Of `events`, the test part is scored if there is one, less whatever training has seen. `sensor`
    is their camera's (width, height), where it is not the run's and the files do not state it.
    `model` is the run's network, if it is your own. `binary` is as for `load_model`.

    Returns `accuracy` in 0..1, the number of `recordings`, whether they are `simulated`, and the
    run's `twins`. A detector has `map`, `map50`, `precision50`, `recall50`, the number of `boxes`
    and `by_snr` in place of `accuracy`.
    """
    folder, target = Run.open(run), choose_device(device)
    loaded = load_model(folder, model=model, binary=binary)
    config, collection, examples = held_out_examples(
        folder, loaded.class_names, "test", events, sensor
    )
    examples.to(target)
    return {
        **score(loaded, config, examples, target),
        "recordings": len(examples),
        "simulated": is_simulated(config, collection),
        "twins": folder.summary["twins"],
        "input": config.input,
    }


def score(
    model: Network, config: Config, examples: Examples, device: torch.device
) -> dict[str, Any]:
    """For a model from `load_model`, in fp32, so that `train` and `evaluate` agree."""
    ready_to_score(model, len(examples) * config.time_steps * (config.fused is not False), device)
    if config.split == "classes":
        say(f"scoring {config.ways}-way {config.shots}-shot episodes of unseen classes")
        return {"accuracy": few_shot_accuracy(model, examples, config.ways, config.shots)}
    return measure(model, examples)


def measure(model: Network, examples: Examples) -> dict[str, Any]:
    if isinstance(model, Detector):
        return detection_scores(model, examples)
    return {"accuracy": accuracy(model, examples)}


def held_out_examples(
    run: Run,
    classes: list[str],
    part: str,
    events: Any = None,
    sensor: tuple[int, int] | None = None,
) -> tuple[Config, Collection, Examples]:
    """That part of the run's own data, or else what training has not seen of `events`."""
    config, collection = _open_recordings(run, events, sensor)
    frames = load_frames(config, collection)
    rows = (
        _own_rows(run, frames, config, part)
        if events is None
        else _unseen_rows(run, frames, config)
    )
    present = class_names(collection.samples[row] for row in rows)
    known = set(map(name_key, classes))
    if config.detects:
        _check_box_classes(collection, classes)
        if not any(len(collection.boxes[collection.samples[row].id]) for row in rows):
            raise InputError(f"{collection.root}: no image to be scored has a box")
    if config.split == "classes" or config.detects:
        classes = present
    elif strangers := [name for name in present if name_key(name) not in known]:
        raise InputError(f"the model has no class {some(strangers)}; it knows {some(classes)}")
    return config, collection, Examples(frames, rows, classes)


def _check_box_classes(collection: Collection, classes: list[str]) -> None:
    """Boxes give their classes by number, so any names must be the model's, in its order."""
    numbers = list(map(str, range(len(classes))))
    names = list(map(name_key, collection.names))
    unnamed = classes == numbers and len(names) <= len(classes)
    if not unnamed and names not in (numbers[: len(names)], list(map(name_key, classes))):
        raise InputError(
            f"{collection.root} has the classes {some(collection.names)}; "
            f"the model knows {some(classes)}"
        )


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
    if sensor and settings["sensor"] != "extent":
        settings["sensor"] = sensor
    asked = request(settings["recipe"], None, settings)
    collection, _ = open_sources(asked, with_static=False)
    if events is not None:
        for note in collection.notes:
            say(f"note: {note}")
        if sensor is None and not isinstance(asked.config.sensor, str):
            check_camera(asked.config.sensor, measure_sensors(asked.config, collection))
    return asked.config, collection


def _own_rows(run: Run, frames: Loaded, config: Config, part: str) -> list[int]:
    wanted = run.read("splits.json")[config.side][part]
    rows = {sample.id: row for row, sample in enumerate(frames.collection.samples)}
    if gone := [name for name in wanted if name not in rows]:
        raise InputError(
            f"{frames.collection.root}: {part} {config.input} are missing: {some(gone, 3)}"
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
