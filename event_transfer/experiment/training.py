"""One run, from its settings to its folder."""

import copy
import os
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from event_transfer.atomic import replacing
from event_transfer.data.loader import Loader
from event_transfer.engine.loop import fit
from event_transfer.engine.memory import fitting
from event_transfer.engine.optimiser import OPTIMISERS, Schedule
from event_transfer.engine.runtime import Runtime, choose_device
from event_transfer.engine.scoring import episode_classes
from event_transfer.engine.step import GraphedStep, Step
from event_transfer.engine.task import Task
from event_transfer.errors import InputError
from event_transfer.experiment.building import build_task, check_request, choose_path, seeded
from event_transfer.experiment.data import RunData, load_data, make_loader
from event_transfer.experiment.evaluation import measure, score
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.narration import EpochLines, introduce
from event_transfer.experiment.networks import is_own
from event_transfer.experiment.saved_model import load_model, save_model
from event_transfer.experiment.sources import open_sources, request
from event_transfer.models import MODELS
from event_transfer.runs import FORMAT_VERSION, Run
from event_transfer.runs.board import Board
from event_transfer.runs.folder import check_free, summary_key

_CHECKPOINT_SECONDS = 60
_PROBE = 2  # samples


def train(
    recipe: str,
    *,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Run:
    """Train a recipe, score the test recordings once, and return the run's folder.

    `settings` override those of the file `config`, which override the recipe's. `events` and
    `static` are folders, or tonic and torchvision datasets. `model` and `teacher` may be modules.
    `out` must be new or empty, and defaults to a new folder under `runs/`.
    """
    started = time.perf_counter()
    asked = request(recipe, config, settings)
    # The quick checks come first, and the folder last, so that a mistake leaves nothing behind.
    check_request(asked)
    method, device = method_of(asked.config), choose_device(asked.config.device)
    if out is not None:
        check_free(Path(out))
    data = load_data(asked.config, *open_sources(asked, method.uses_static))
    if data.config.split == "classes":
        episode_classes(data.pairs.test, data.config.ways, data.config.shots)
    with seeded(data.config.seed, device):
        task, pictures = build_task(asked, data, device, train)
        loader = make_loader(data, device, pictures)
        runtime = choose_path(data.config, task, loader.batch_size, loader.steps, device)
        with fitting(task, loader.probe(_PROBE), _PROBE, loader.batch_size, runtime):
            default = Path("runs", f"{recipe}-{data.config.label}")
            run = Run.create_numbered(default) if out is None else Run.create(Path(out))
            _record_inputs(run, data)
            introduce(run, data, loader, runtime)
            chosen = _fit_and_choose(run, data, task, loader, runtime)
    part, name = data.config.score_on, data.config.measure
    saved = load_model(run, model=asked.model)
    measures = score(saved, data.config, getattr(data.pairs, part), device)
    scores = {summary_key("test", name): None, f"val_{name}": chosen.get(f"val_{name}")}
    scores |= {summary_key(part, name): value for name, value in measures.items()}
    run.write(
        "summary.json",
        {
            "format_version": FORMAT_VERSION,
            **scores,
            "test_recordings": len(data.pairs.test),
            "val_recordings": len(data.pairs.val),
            "epoch": chosen["epoch"],
            "steps": loader.steps,
            "input": data.config.input,
            "simulated": data.simulated,
            "twins": data.pairs.twins,
            "path": runtime.path,
            "precision": runtime.precision,
            "int8": runtime.int8,
            "device": str(device),
            "seconds": round(time.perf_counter() - started, 1),
            "versions": {name: version(name) for name in ("event-transfer", "torch")},
            "notes": data.pairs.notes,
        },
    )
    return run


def distill(recipe: str, *, student: Any = None, **arguments: Any) -> Run:
    """`train` with a teacher, which by default is the student's own architecture as an ANN.

    SpikeYOLO's is YOLOv8 at its scale. `student` is the `model`. The recipe `demo` stands for
    `digits` here.
    """
    recipe = "digits" if recipe == "demo" else recipe
    if student is not None:
        if "model" in arguments:
            raise InputError("student and model are the same setting: give one")
        arguments["model"] = student
    settings = {name: arguments[name] for name in arguments.keys() - {"out", "config"}}
    asked = request(recipe, arguments.get("config"), settings)
    if asked.config.teacher is None and "teacher" not in arguments:
        if is_own(asked.model):
            raise InputError("a student of your own needs a teacher: give --teacher")
        usual = MODELS[asked.config.model].teacher if asked.config.model in MODELS else None
        arguments["teacher"] = usual or asked.model
    return train(recipe, **arguments)


def _fit_and_choose(
    run: Run, data: RunData, task: Task, loader: Loader, runtime: Runtime
) -> dict[str, Any]:
    """Save the model of the best epoch on validation data, or else the last. Return its record."""
    model, config, key = task.model, data.config, f"val_{data.config.measure}"
    # What is scored at the end chooses nothing before.
    val = loader.data.val if config.score_on == "test" else None
    optimiser = OPTIMISERS[config.optimiser](task, config.lr, config.weight_decay)
    schedule = Schedule(config.lr, config.warmup, config.schedule)
    graphed = config.cuda_graph and runtime.device.type == "cuda"
    step = (GraphedStep if graphed else Step)(task, optimiser, runtime)

    chosen: dict[str, Any] = {}
    state, saved_at, lines = model.state_dict(), time.monotonic(), EpochLines(loader)
    board = Board(run.path / "tensorboard") if config.tensorboard else None
    for record in fit(step, loader, schedule):
        if val:
            with runtime.autocast():
                record[key] = measure(model, val)[config.measure]
        if record.get(key, 0) >= chosen.get(key, 0):
            chosen, state = record, copy.deepcopy(model.state_dict())
        run.log(record)
        lines.report(record)
        if board:
            board.log(record)
        if record["step"] == loader.steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            checkpoint = {
                "format_version": FORMAT_VERSION,
                "step": record["step"],
                "task": task.state_dict(),
                "optimiser": optimiser.state_dict(),
                "chosen": {"record": chosen, "model": state},
            }
            with replacing(run.path / "checkpoint.pt") as partial, partial.open("wb") as file:
                torch.save(checkpoint, file)
            saved_at = time.monotonic()
    if board:
        board.close()
    save_model(run, state, config, data.classes)
    return chosen


def _record_inputs(run: Run, data: RunData) -> None:
    pairs = data.pairs
    parts = {"train": pairs.train, "val": pairs.val, "test": pairs.test}
    ids = {part: examples.ids for part, examples in parts.items()}
    run.write("config.json", data.config.model_dump(mode="json"))
    splits = {"events": {part: list[str | int]() for part in parts}}
    splits["static"] = {"train": pairs.static.ids if pairs.static else []}
    run.write("splits.json", splits | {data.config.side: ids})
    run.write("seen.json", pairs.seen)
