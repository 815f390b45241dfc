"""The commands that make runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

import event_transfer
from event_transfer.cli import options
from event_transfer.config import parse_variations

if TYPE_CHECKING:
    from event_transfer.runs import Run


def train(
    context: Context,
    recipe: options.Recipe,
    data: options.Data = None,
    events: options.Events = None,
    static: options.Static = None,
    download: options.Download = None,
    out: options.Out = None,
    method: options.Method = None,
    model: options.Model = None,
    sliding: options.Sliding = None,
    kt: options.Kt = None,
    align: options.Align = None,
    teacher: options.Teacher = None,
    alpha: options.Alpha = None,
    time_steps: options.TimeSteps = None,
    levels: options.Levels = None,
    epochs: options.Epochs = None,
    max_steps: options.MaxSteps = None,
    batch_size: options.BatchSize = None,
    events_per_class: options.EventsPerClass = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train a recipe, then score its test recordings once. Flags override the recipe's settings."""
    _report(event_transfer.train(**options.given(context)))


def distill(
    context: Context,
    recipe: Annotated[
        str,
        Argument(
            metavar="RECIPE",
            help="demo, cifar10, cifar100, tinyimagenet, images, ranfh or detection",
        ),
    ],
    data: options.Data = None,
    static: options.Static = None,
    download: options.Download = None,
    out: options.Out = None,
    teacher: options.Teacher = None,
    student: options.Model = None,
    alpha: options.Alpha = None,
    time_steps: options.TimeSteps = None,
    levels: options.Levels = None,
    epochs: options.Epochs = None,
    max_steps: options.MaxSteps = None,
    batch_size: options.BatchSize = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train a spiking student on images with a teacher: by default its own architecture's ANN."""
    _report(event_transfer.distill(**options.given(context)))


def resume(
    context: Context,
    run: Annotated[Path, Argument(metavar="RUN", help="The folder of a run that was stopped.")],
    data: options.Data = None,
    events: options.Events = None,
    static: options.Static = None,
    device: options.Device = None,
    assignments: options.Assignments = None,
) -> None:
    """Finish a run from its last checkpoint. Name the folders only if the data has moved."""
    _report(event_transfer.resume(**options.given(context)))


def compare(
    context: Context,
    recipe: options.Recipe,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Values of a setting. Several give every combination."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each variant, from --seed on.")] = 3,
    data: options.Data = None,
    events: options.Events = None,
    static: options.Static = None,
    download: options.Download = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new folder, or one to go on with. [default: one in runs]"),
    ] = None,
    method: options.Method = None,
    model: options.Model = None,
    sliding: options.Sliding = None,
    kt: options.Kt = None,
    align: options.Align = None,
    teacher: options.Teacher = None,
    alpha: options.Alpha = None,
    time_steps: options.TimeSteps = None,
    levels: options.Levels = None,
    epochs: options.Epochs = None,
    max_steps: options.MaxSteps = None,
    batch_size: options.BatchSize = None,
    events_per_class: options.EventsPerClass = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train variants over seeds on one split, and tabulate them. Run it again to go on."""
    settings = options.given(context, "vary")
    comparison = event_transfer.compare(vary=parse_variations(vary or ()), **settings)
    print(comparison)
    print(f"saved in {comparison.path}")


def _report(run: "Run") -> None:
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        print(run.score)
        print(f"saved in {run.path}")
