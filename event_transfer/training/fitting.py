"""Train a task in its run's folder: log, choose an epoch, and save what it takes to go on."""

import copy
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from event_transfer import ranks
from event_transfer.data.loader import Loader
from event_transfer.engine.loop import Position, fit
from event_transfer.engine.optimiser import OPTIMISERS, Schedule
from event_transfer.engine.runtime import Runtime
from event_transfer.engine.signals import Deferred
from event_transfer.engine.step import GraphedStep, Step
from event_transfer.engine.task import Task
from event_transfer.errors import InputError, reading
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.runs.board import Board
from event_transfer.runs.checkpoint import read_checkpoint, write_checkpoint
from event_transfer.runs.folder import BOARD, CHECKPOINT
from event_transfer.training.data import RunData
from event_transfer.training.narration import EpochLines
from event_transfer.training.saved_model import save_model


class Fitting:
    """This trains a task, and starts from the run's checkpoint if there is one.

    `chosen` has the `record` and the `model` of the best epoch on validation data, or of the last.
    """

    def __init__(self, run: Run, data: RunData, task: Task, runtime: Runtime) -> None:
        self.run, self.data, self.task, self.runtime = run, data, task, runtime
        config = self.config = data.job.config
        self.optimiser = OPTIMISERS[config.optimiser](task, config.lr, config.weight_decay)
        self.scaler = runtime.scaler()
        self.position, self.chosen = Position(), dict[str, Any](record={})
        # A user's network may hold a mask of infinities.
        self._finite = [name for name, x in task.state_dict().items() if x.isfinite().all()]
        if saved := read_checkpoint(run.path):
            with reading(run.path / CHECKPOINT):
                self._restore(saved)
            say(f"going on from step {self.position.step:,}")
        ranks.on_first(partial(run.keep_records, self.position.step))

    def finish(self, loader: Loader) -> None:
        """Train to the end, and save the chosen model."""
        config, position, lines = self.config, self.position, EpochLines(loader)
        graphed = self.data.job.reads("cuda_graph")
        kind = GraphedStep if graphed else Step
        step = kind(self.task, self.optimiser, self.runtime, self.scaler)
        schedule = Schedule(config.lr, config.warmup, config.schedule)
        with ExitStack() as stack, Deferred() as signals:
            logs = [self.run.log] if ranks.rank == 0 else []
            if config.tensorboard and ranks.rank == 0:
                board = Board(self.run.path / BOARD, position.step)
                logs.append(stack.enter_context(closing(board)).log)
            saved_at, steps = time.monotonic(), fit(step, loader, schedule, position, config.seed)
            for record in stack.enter_context(closing(steps)):
                if record:
                    self._choose(record)
                    for log in logs:
                        log(record)
                is_due = time.monotonic() - saved_at >= config.checkpoint_seconds
                due, stops = zip(*ranks.from_each((is_due, signals.received[:1])), strict=True)
                if any(due) or any(stops) or position.step == loader.steps:
                    self._save()
                    saved_at = time.monotonic()
                # Only now: Ctrl-C may have closed the pipe that this goes to.
                if record:
                    lines.report(record)
                if any(stops):
                    say(f"saved at step {position.step:,} of {loader.steps:,}")
                    signals.deliver(*max(stops))
        described = config.recipe, self.data.classes, self.data.preprocessing
        ranks.on_first(
            partial(save_model, self.run, self.task.model, self.chosen["model"], *described)
        )

    def _choose(self, record: dict[str, Any]) -> None:
        problem, val = self.data.job.problem, self.data.pairs.val
        key = f"val_{problem.measure}"
        # What is scored at the end chooses nothing before.
        if val and self.config.score_on == "test":
            with self.runtime.autocast():
                record[key] = problem.validate(self.task.model, val)
        if record.get(key, 0) >= self.chosen["record"].get(key, 0):
            self.chosen = {"record": record, "model": copy.deepcopy(self.task.model.state_dict())}

    def _save(self) -> None:
        """Write the checkpoint. A state that is not finite never replaces a good one."""
        self.position.check_finite()
        learned = self.task.state_dict()
        for name in self._finite:
            if not learned[name].isfinite().all():
                raise InputError(
                    f"{name} is not finite after step {self.position.step}: "
                    "train again with a lower lr"
                )
        state = {"task": learned, "optimiser": self.optimiser.state_dict(), "chosen": self.chosen}
        state["scaler"] = self.scaler.state_dict()
        ranks.on_first(partial(write_checkpoint, self.run.path, vars(self.position) | state))

    def _restore(self, saved: dict[str, Any]) -> None:
        self.task.load_state_dict(saved["task"])
        # The groups' own options depend on the device, which may be another now.
        moments = {"state": saved["optimiser"]["state"]}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | moments)
        if saved.get("scaler"):  # only a run in fp16 has one
            self.scaler.load_state_dict(saved["scaler"])
        self.position = Position(**{name: saved[name] for name in vars(self.position)})
        self.position.figures = [row.to(self.runtime.device) for row in self.position.figures]
        self.chosen = saved["chosen"]
