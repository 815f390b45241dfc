"""Tell the user how a run is going."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from event_transfer import ranks
from event_transfer.data.loader import Loader
from event_transfer.engine import signals
from event_transfer.engine.runtime import Runtime
from event_transfer.engine.task import Task
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.training.data import RunData

_SHOWN = {"train_accuracy": "train", "val_accuracy": "val", "val_map": "val mAP"}


def introduce(run: Run, data: RunData, loader: Loader, runtime: Runtime, task: Task) -> None:
    job, config, pairs = data.job, data.job.config, data.pairs
    model = getattr(config.model, "name", config.model)
    for note in pairs.notes:
        say(f"note: {note}")
    counts = [f"{len(data.classes)} class{'es' * (len(data.classes) > 1)}"]
    if pairs.train or pairs.test:
        counts.append(
            f"{'simulated ' if data.simulated else ''}{data.noun}: {len(pairs.train):,} to train, "
            f"{len(pairs.val):,} to validate, {len(pairs.test):,} to test"
        )
    if pairs.unlabelled:
        counts.append(f"{len(pairs.unlabelled):,} unlabelled {pairs.unlabelled.noun}")
    if pairs.static:
        counts.append(f"{len(pairs.static):,} static images")
    say("; ".join(counts))
    say(
        f"{job.label} on {model}{'' if config.spiking else ' as an ANN'}, "
        f"T = {config.time_steps}, {config.size} px; "
        f"{loader.steps:,} steps of {loader.batch_size}, into {run.path}"
    )
    if loader.camera:
        say(str(loader.camera))
    say(str(runtime) + (f", in {ranks.count} ranks" if ranks.count > 1 else ""))
    if layers := len(task.model.backbone.recomputed):
        say(f"to fit the batch, the backward pass recomputes {layers} of the network's layers")


def resuming(run: Run) -> str:
    """Return the command that continues a run."""
    launcher = "torchrun ... -m event_transfer" if ranks.count > 1 else "event-transfer"
    return f"{launcher} resume {shlex.quote(os.fspath(run))}"


@contextmanager
def saying_how_to_go_on(advice: str, run: Run | None = None) -> Iterator[None]:
    """Say how to continue after Ctrl-C, SIGTERM, or a full disk that has left a checkpoint."""
    try:
        with signals.raising():
            yield
    except (KeyboardInterrupt, SystemExit, OSError) as cause:
        if not (isinstance(cause, OSError) and run and not run.has_begun):
            say(f"stopped. To go on: {advice}")
        raise


class EpochLines:
    """This prints a line for each epoch with the time left, which a log file shows too."""

    def __init__(self, loader: Loader) -> None:
        self.steps, self.epochs = loader.steps, -(-loader.steps // loader.steps_per_epoch)
        self.first: dict[str, Any] = {}
        self.warned: set[str] = set()

    def report(self, record: dict[str, Any]) -> None:
        line = f"epoch {record['epoch']}/{self.epochs}  loss {record['loss']:.3f}"
        for key, title in _SHOWN.items():
            line += f"  {title} {record[key]:.1%}" if key in record else ""
        # The pace is taken after the first epoch, which may have compiled kernels.
        if self.first:
            pace = (record["seconds"] - self.first["seconds"]) / (
                record["step"] - self.first["step"]
            )
            line += f"  {timedelta(seconds=round(pace * (self.steps - record['step'])))} left"
        self.first = self.first or record
        say(line)
        for warning in record.get("warnings", []):
            if warning not in self.warned:
                say(f"warning: {warning}")
            self.warned.add(warning)
