"""The one training loop."""

import math
import time
from collections.abc import Iterator
from typing import Any, Protocol

import torch
from torch import Tensor

from event_transfer.engine.health import troubles, watching
from event_transfer.engine.optimiser import Schedule
from event_transfer.engine.step import Step
from event_transfer.engine.task import Outcome
from event_transfer.errors import InputError
from event_transfer.progress import bar

_AHEAD = 4


class Batches(Protocol):
    steps: int
    steps_per_epoch: int

    def __getitem__(self, step: int) -> Any: ...


def fit(take_step: Step, batches: Batches, schedule: Schedule) -> Iterator[dict[str, Any]]:
    """Train, and yield a record after each epoch. No value reaches the host in between."""
    started = time.perf_counter()
    with bar("training", batches.steps) as advance, take_step.runtime.tuning():
        for epoch, first in enumerate(range(0, batches.steps, batches.steps_per_epoch), 1):
            take_step.task.train()
            steps = range(first, min(first + batches.steps_per_epoch, batches.steps))
            logged: list[Tensor] = []
            for step, batch in zip(steps, _drawn_ahead(batches, steps), strict=True):
                lr = schedule.at(step, batches.steps)
                with watching(take_step.task.model, step == steps[-1]) as activity:
                    outcome = take_step(batch, lr)
                figures = [*outcome.losses.values(), *outcome.metrics.values()]
                logged.append(torch.stack([figure.detach() for figure in figures]))
                advance()
            record = {
                "epoch": epoch,
                "step": steps.stop,
                "seconds": round(time.perf_counter() - started, 3),
                "lr": lr,
                **_summarise(outcome, torch.stack(logged).mean(0).tolist(), epoch),
            }
            found = troubles(activity, record.get("gates", []))
            yield record | ({"warnings": found} if found else {})


def _drawn_ahead(batches: Batches, steps: range) -> Iterator[Any]:
    """A few at a time: after a step has emptied the caches, the first takes twice as long."""
    for first in range(0, len(steps), _AHEAD):
        yield from [batches[step] for step in steps[first : first + _AHEAD]]


@torch.no_grad()
def _summarise(last: Outcome, means: list[float], epoch: int) -> dict[str, Any]:
    losses = dict(zip(last.losses, means, strict=False))
    for name, value in losses.items():
        if not math.isfinite(value):
            raise InputError(f"the {name} loss became {value} in epoch {epoch}: try a lower lr")
    return {
        "loss": sum(losses.values()),
        **{f"loss_{name}": value for name, value in losses.items()},
        **dict(zip(last.metrics, means[len(losses) :], strict=True)),
        **{name: value.tolist() for name, value in last.snapshot().items()},
    }
