"""From the `teacher` that a user names to a frozen network that has seen no test picture."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock

from event_transfer import ranks
from event_transfer.config import Config, resolve
from event_transfer.data.cache import short_hash
from event_transfer.data.collection import Collection, name_key
from event_transfer.data.examples import Examples, in_batches, send
from event_transfer.errors import InputError, some, unknown
from event_transfer.experiment.data import RunData
from event_transfer.experiment.networks import Model, check_network, kind_of, network_of
from event_transfer.experiment.saved_model import WEIGHTS, load_model
from event_transfer.models import MODELS, Detector, Network, create_model
from event_transfer.models.pretrained import fit_head, load_pretrained
from event_transfer.models.teacher import Teacher
from event_transfer.progress import bar, say
from event_transfer.runs import Run

_CLASSIFIER = {
    "optimiser": "sgd",
    "lr": 0.025,
    "weight_decay": 5e-4,
    "schedule": "half",
    "warmup": 0,
}
_DETECTOR = {"lr": 0.01, "warmup": 0.03}
_HELD_OUT = 0.02
_PROBE_PICTURES, _PROBE_BATCH = 5000, 50


def check_teacher(source: Model, config: Config) -> None:
    """What can be checked without reading any data."""
    if isinstance(source, Network):
        raise InputError("give the teacher's run folder, which tells what it was trained on")
    if kind_of(source) == "named":
        check_network(source, config.teacher_size or config.size, config)
    elif kind_of(source) == "run":
        _run_at(Path(str(source)))
        if config.teacher_size:
            raise InputError(f"teacher_size does not apply to {source}: a run has its own size")
    elif config.detects:
        raise InputError("a detector's teacher is a detector: give its name or its run")


def open_teacher(source: Model, data: RunData) -> Teacher:
    """The teacher as it is now. One that is still to be trained or fitted has its final maps."""
    config, classes = data.config, data.classes
    size = config.teacher_size or config.size
    match kind_of(source):
        case "pretrained":
            return load_pretrained(str(source), config.teacher_size)
        case "named":
            ann = {"size": size, "channels": 3, "width": config.teacher_width, "spiking": False}
            return Teacher(create_model(str(source), len(classes), **ann, fused=False), size)  # type: ignore[arg-type]
        case "run":
            teacher = _from_run(run := _run_at(Path(str(source))), data)
            _check_unseen(run, data, teacher.size)
            return teacher
    network = network_of(source)
    assert not isinstance(network, str)
    teacher = Teacher(network, size)
    if (found := teacher.try_out()[0]) != len(classes):
        raise InputError(f"the teacher has {found} classes, but the data has {len(classes)}")
    return teacher


def train_teacher(
    data: RunData, pictures: Examples, size: int, train: Callable[..., Run]
) -> Teacher:
    """The ANN that the config names, by SAD-SNN's recipe. It is trained only once."""
    config, hidden = data.config, data.held_out(pictures[0][0].shape[-1], "val", "test").values()
    pictures = _with_every_class(
        pictures.where(~np.isin(pictures.digests, np.fromiter(hidden, "u8")))
    )
    recipe, usual = (config.recipe, _DETECTOR) if config.detects else ("images", _CLASSIFIER)
    settings = usual | {
        "model": config.teacher,
        "spiking": False,
        "size": size,
        "width": config.teacher_width,
        "epochs": config.teacher_epochs or config.epochs,
        "max_steps": None if config.teacher_epochs else config.max_steps,
        "batch_size": config.batch_size,
        "shift": round(config.shift * size / config.size),
        "flip": config.flip,
    }
    learned = pictures.digests.tolist(), pictures.labels.tolist(), pictures.classes
    if config.detects:
        settings |= {"crop": config.crop, "zoom": config.zoom, "rotate": config.rotate}
        learned = learned[0], [boxes.tolist() for boxes in pictures.boxes], data.classes
    mark = short_hash([resolve(recipe, None, settings).model_dump(exclude_defaults=True), learned])
    path = config.teacher_folder / f"{config.teacher}-{mark[:8]}"
    with FileLock(path.with_name(f".{path.name}.lock")) if ranks.rank == 0 else nullcontext():
        if not ranks.on_first(path.exists):
            say(f"training the teacher {config.teacher} first")
            hardware = {"device", "precision", "fused", "recompute", "checkpoint_seconds"}
            settings |= config.model_dump(include=hardware)
            trained = train(path, recipe, static=_hold_out(pictures), **settings)
            ranks.on_first(lambda: trained.path.rename(path))
    score = Run(path).score
    say(
        f"teacher: {path}, {score.name} {score.accuracy:.1%} on {score.scored} "
        "held out of the training part"
    )
    return _from_run(Run(path), data)


def fit_to_classes(teacher: Teacher, pictures: Examples, device: torch.device) -> None:
    order = np.random.default_rng(0).permutation(len(_with_every_class(pictures)))[:_PROBE_PICTURES]
    batches = in_batches(order, _PROBE_BATCH)
    with bar("fitting the teacher to the classes", len(batches)) as advance:

        def batch(chosen: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
            advance()
            return pictures.scaled(chosen).to(device), send(pictures.labels[chosen], device)

        fit_head(teacher, map(batch, batches), len(pictures.classes))


def _run_at(path: Path) -> Run:
    if not path.exists():
        is_word = path.name == str(path) and not path.suffix
        raise (
            unknown("teacher", path.name, MODELS)
            if is_word
            else InputError(f"the teacher {path} does not exist")
        )
    if path.is_file() and path.name != WEIGHTS:
        raise InputError(f"the teacher {path} is no run: load other weights in a FILE.py:FUNCTION")
    return Run.open(path.parent if path.is_file() else path)


def _from_run(run: Run, data: RunData) -> Teacher:
    model, config, classes = load_model(run), data.config, data.classes
    channels, size, _ = model.frame
    if channels != 3:
        raise InputError(f"the teacher {run.path} was trained on recordings, not on images")
    if isinstance(model, Detector) != config.detects:
        raise InputError(
            f"the teacher {run.path} is no {'detector' if config.detects else 'classifier'}"
        )
    if config.detects and size != config.size:
        raise InputError(f"the teacher {run.path} was trained at {size} px, not {config.size}")
    if list(map(name_key, model.class_names)) != list(map(name_key, classes)):
        raise InputError(
            f"the teacher {run.path} has other classes: {some(model.class_names, 4)}; "
            f"the data has {some(classes, 4)}"
        )
    return Teacher(model, size, time_steps=run.read("config.json")["time_steps"])


def _check_unseen(run: Run, data: RunData, size: int) -> None:
    """Two runs may share validation pictures. No other held-out picture may have shaped it."""
    seen = run.read("seen.json")
    shaped = {"val": set(seen["train"]), "test": set(seen["train"] + seen["val"])}
    for part, digests in shaped.items():
        if leaked := [name for name, mark in data.held_out(size, part).items() if mark in digests]:
            raise InputError(
                f"the teacher {run.path} has seen pictures of this run's {part} part: "
                f"{some(leaked, 3)}. Name a network as the teacher, and it is trained without them"
            )


def _with_every_class(pictures: Examples) -> Examples:
    if missing := np.delete(pictures.classes, pictures.labels).tolist():
        raise InputError(f"a teacher cannot learn classes that have no image: {some(missing)}")
    return pictures


def _hold_out(pictures: Examples) -> Collection:
    """A few pictures to score the teacher on, but never the first of a class."""
    spare = np.arange(len(pictures))
    if pictures.collection.boxes:
        spare = np.flatnonzero(list(map(len, pictures.boxes)))
    spare = np.delete(spare, np.unique(pictures.labels[spare], return_index=True)[1])
    if not len(spare):
        raise InputError("a teacher cannot be trained on one image of each class")
    chosen = np.random.default_rng(0).permutation(spare)[: max(int(_HELD_OUT * len(pictures)), 1)]
    parts = np.where(np.isin(np.arange(len(pictures)), chosen), "test", "train").tolist()
    whole = pictures.collection
    samples = [
        sample._replace(part=part) for sample, part in zip(whole.samples, parts, strict=True)
    ]
    return replace(whole, samples=samples)
