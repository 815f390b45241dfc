"""From a request to the task that is trained, and the path that it takes."""

from collections.abc import Callable

import torch

from event_transfer import ranks
from event_transfer.config import Config
from event_transfer.data.examples import Examples
from event_transfer.data.limits import check_limit
from event_transfer.engine.detections import coco_library
from event_transfer.engine.runtime import (
    Runtime,
    choose_device,
    choose_runtime,
    repays_compiling,
    seeded,
)
from event_transfer.engine.task import Task
from event_transfer.errors import InputError, reading
from event_transfer.experiment.data import RunData
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.networks import check_network, is_own, kind_of, network_of
from event_transfer.experiment.sources import Request
from event_transfer.experiment.teachers import (
    check_teacher,
    fit_to_classes,
    open_teacher,
    train_teacher,
)
from event_transfer.losses import DistillationLoss
from event_transfer.losses.distillation import ALPHAS, DETECTION_ALPHAS
from event_transfer.models import Network, create_model
from event_transfer.models.stages import map_sizes, pair_by_name, pair_by_size, stages
from event_transfer.models.teacher import Teacher
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.runs.board import board_library
from event_transfer.tasks import Distill


def check_request(asked: Request) -> None:
    """What can be checked without reading any data."""
    config, method = asked.config, method_of(asked.config)
    choose_device(config.device)
    with reading(f"time_steps = {config.time_steps} and size = {config.size}"):
        check_limit(config.time_steps * config.channels * config.size**2, "values")
    if config.of_images and method.uses_static:
        raise InputError(
            f"{config.recipe} has no recordings to transfer to: its method is baseline"
        )
    if is_own(asked.model) and not config.detects:
        with seeded(0, torch.device("cpu")):
            _create_model(asked, classes=1)
    else:
        check_network(asked.model, config.size, config)
    if config.detects:
        coco_library()
    if config.cuda_graph and ranks.count > 1:
        raise InputError("cuda_graph works with one process only")
    if config.tensorboard:
        board_library()
    if asked.teacher is not None:
        if not (config.of_images or method.uses_static):
            raise InputError(f"a teacher guides the static stream, and {config.method} has none")
        check_teacher(asked.teacher, config)


def build_task(
    asked: Request, data: RunData, device: torch.device, train: Callable[..., Run]
) -> tuple[Task, Examples | None]:
    """The task and, for a teacher, its pictures. `train` trains a teacher."""
    config = data.config
    task = method_of(config).build(_create_model(asked, len(data.classes)), config)
    usual = (DETECTION_ALPHAS if config.detects else ALPHAS)[config.reduction]
    alpha = usual if config.alpha is None else config.alpha
    loss = DistillationLoss(config.distill, config.reduction, alpha)
    unused = () if config.teacher and loss.kind.sad else ("alpha", "stages")
    if given := [name for name in unused if getattr(config, name) is not None]:
        say(f"note: only SAD from a teacher uses {' and '.join(given)}, and this run has none")
    if asked.teacher is None:
        return task, None
    # The student's weights and dropout are the same with any teacher.
    with seeded(0, device):
        teacher, kind = open_teacher(asked.teacher, data), kind_of(asked.teacher)
        pairs = _pair_stages(config, task.model, teacher) if loss.kind.sad else []
        pictures = data.pictures(teacher.size)
        if kind == "named":
            teacher = train_teacher(data, pictures, teacher.size, train)
        teacher.to(device)
        if kind == "pretrained" and loss.kind.logits:
            fit_to_classes(teacher, pictures, device)
    if kind in ("pretrained", "own"):
        say("note: what this teacher was trained on cannot be checked for test pictures")
    return Distill(task, teacher, loss, pairs), pictures


def choose_path(
    config: Config, task: Task, batch_size: int, steps: int, device: torch.device
) -> Runtime:
    """Choose the runtime, and put the task on it."""
    model = task.model
    frames = method_of(config).streams * batch_size * config.time_steps
    updates = frames * model.count_neurons(config.crop)
    reason = None if config.fused else "fused = false"
    if not model.backbone.fusable:
        reason = "the network's layers are spikingjelly's"
    elif config.fused == "auto" and not repays_compiling(updates * steps, updates):
        reason = "the run is too short to repay compiling"
    int8 = config.int8 and config.spiking and not config.detects
    runtime = choose_runtime(device, config.precision, reason, int8)
    model.fuse(runtime.path == "fused", runtime.int8)
    task.to(device)
    if isinstance(task, Distill) and isinstance(task.teacher.network, Network):
        task.teacher.network.fuse(runtime.path == "fused")
    return runtime


def _create_model(asked: Request, classes: int) -> Network:
    config = asked.config
    settings = config.model_dump(
        include={"size", "norm", "width", "spiking", "recompute", "time_steps", "levels"}
    )
    return create_model(network_of(asked.model), classes, channels=config.channels, **settings)


def _pair_stages(config: Config, student: Network, teacher: Teacher) -> list[tuple[str, str]]:
    probe = student.probe()
    mine = map_sizes(probe.backbone, torch.zeros(config.time_steps, 1, *student.frame))
    _, theirs = teacher.try_out()
    if config.stages:
        pairs = pair_by_name(config.stages, mine, theirs)
    elif config.detects:
        pairs = list(zip(student.backbone.distilled, teacher.body.distilled, strict=True))  # type: ignore[arg-type]
    else:
        last = stages(probe.backbone, mine), stages(teacher.body, theirs)
        pairs = pair_by_size(*last, same_input=teacher.size == config.size)
    say("stages: " + ", ".join(f"{s}:{t} ({mine[s]} and {theirs[t]} px)" for s, t in pairs))
    return pairs
