"""Take a job from its settings to a finished run folder."""

import shutil
import time
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from event_transfer import ranks
from event_transfer.data.windows.parts import is_split_in_time
from event_transfer.datasets import Listed
from event_transfer.engine.memory import within_memory
from event_transfer.engine.runtime import choose_device, seeded
from event_transfer.engine.scoring import ready_to_score
from event_transfer.errors import InputError
from event_transfer.job import Job
from event_transfer.models import Network
from event_transfer.runs import FORMAT_VERSION, Run
from event_transfer.runs.claiming import check_free, claimed, first_free, held
from event_transfer.runs.folder import summary_key
from event_transfer.training.building import build_method, check_job, choose_path, shape_lazy_layers
from event_transfer.training.data import RunData, load_data
from event_transfer.training.fitting import Fitting
from event_transfer.training.lessons import without_seen
from event_transfer.training.narration import introduce
from event_transfer.training.records import Changed, check_settings, record_inputs
from event_transfer.training.saved_model import load_model
from event_transfer.training.starting import start_from
from event_transfer.training.teachers import teacher_of

_PROBE = 2  # samples


def begin(job: Job, out: Path | None, stack: ExitStack) -> tuple[Run, Listed]:
    """Make the quick checks, and then the folder. It exists before any long work, to resume."""
    check_job(job)
    if out is not None:
        ranks.on_first(partial(check_free, out))
    listed = _open(job)
    return claim(
        out, f"{job.config.recipe}-{job.label}", job.pinned(listed).settings(), stack
    ), listed


def claim(out: Path | None, stem: str, settings: dict[str, Any], stack: ExitStack) -> Run:
    """Hold `out`, or else the first free `runs/STEM-N`, for as long as the stack is open."""
    take = partial(claimed, settings=settings)
    folder = partial(first_free, Path("runs", stem), take) if out is None else partial(take, out)
    return ranks.on_first(lambda: stack.enter_context(folder()))


def go_on(run: Run, job: Job) -> Run:
    ranks.on_first(partial(check_settings, run, job))
    check_job(job)
    return complete(run, job, _open(job))


def train_in_place(path: Path, job: Job) -> Run:
    """Train into `path.partial`, or continue there. The caller holds a lock and renames it."""
    run = Run(path.with_name(f"{path.name}.partial"))
    with ExitStack() as stack:
        if not ranks.on_first(partial(_keep_if_begun, run, stack)):
            run, listed = begin(job, run.path, stack)
            return complete(run, job, listed)
        try:
            return go_on(run, job)
        except Changed as change:
            raise Changed(f"{change}. To start it again, delete that folder") from None


def complete(run: Run, job: Job, listed: Listed) -> Run:
    """Train from the run's checkpoint if it has one, then score the saved weights once."""
    started, device = time.perf_counter(), choose_device(job.config.device)
    if not all(ranks.from_each((run.path / "config.json").exists())):
        raise InputError(f"{run.path} must be on a disk that all ranks share")
    data = load_data(job, listed)
    job = data.job
    with seeded(job.config.seed, device):
        task, pictures = build_method(job, len(data.classes)), None
        if job.config.init:
            start_from(job.config.init, task.model, data.classes, job.own_parts.get("model"))
        data = without_seen(data, task.model.learned_from)
        if teacher := teacher_of(job):
            task, pictures = teacher.teach(task, data, device, train_in_place)
        loader = data.loader(device, pictures)
        shape_lazy_layers(task, loader)
        runtime = choose_path(job, task, loader.batch_size, loader.steps, device)
        may_recompute = job.reads("recompute") == "auto"
        with within_memory(task, loader.probe(_PROBE), loader.batch_size, runtime, may_recompute):
            ranks.on_first(partial(record_inputs, run, data, task))
            introduce(run, data, loader, runtime, task)
            fitting = Fitting(run, data, task, runtime)
            started -= fitting.position.seconds
            fitting.finish(loader)
    chosen, validated = fitting.chosen["record"], f"val_{job.problem.measure}"
    saved = load_model(run, model=job.own_parts.get("model"))
    summary = {validated: chosen.get(validated)} | scored(saved, data, device)
    summary |= {
        "epoch": chosen["epoch"],
        "steps": loader.steps,
        "path": runtime.path,
        "precision": runtime.precision,
        "int8": runtime.int8,
        "device": str(device),
        "ranks": ranks.count,
        "seconds": round(time.perf_counter() - started, 1),
    }
    ranks.on_first(partial(write_summary, run, summary))
    return run


def scored(network: Network, data: RunData, device: torch.device) -> dict[str, Any]:
    """Score a model from `load_model`, and return what the summary says of that and of the data."""
    job, pairs, part = data.job, data.pairs, data.job.config.score_on
    measures, counts = {}, {}
    if examples := getattr(pairs, part):
        ready_to_score(network, examples, device, job.config.fused is not False)
        measures = job.problem.score(network, examples)
        counts = {"test_recordings": len(pairs.test), "val_recordings": len(pairs.val)}
    return {
        summary_key("test", job.problem.measure): None,
        **{summary_key(part, name): value for name, value in measures.items()},
        **counts,
        "input": data.noun,
        **({"split_in_time": True} if is_split_in_time(examples.source.collection, part) else {}),
        "simulated": data.simulated,
        "twins": pairs.twins,
        "notes": pairs.notes,
    }


def write_summary(run: Run, summary: dict[str, Any]) -> None:
    versions = {name: version(name) for name in ("event-transfer", "torch")}
    run.write("summary.json", {"format_version": FORMAT_VERSION, **summary, "versions": versions})


def _keep_if_begun(run: Run, stack: ExitStack) -> bool:
    """Hold the run's folder if there is something to continue from, and otherwise remove it."""
    if run.has_begun:
        stack.enter_context(held(run.path))
    elif run.path.exists():
        with held(run.path):
            shutil.rmtree(run.path)
    return run.has_begun


def _open(job: Job) -> Listed:
    if job.config.download and ranks.count > 1:
        ranks.on_first(lambda: bool(job.open()))
    return job.open()
