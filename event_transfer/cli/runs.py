"""The commands that make runs and score them."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

import event_transfer
from event_transfer.cli import options
from event_transfer.config import parse_variations

if TYPE_CHECKING:
    from event_transfer.runs import Run

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
OwnModel = Annotated[
    str | None, Option(metavar="FILE.py:FUNCTION", help="The run's network, if it is your own.")
]
AsJson = Annotated[bool, Option("--json", help="Print a JSON object.")]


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
        str, Argument(metavar="RECIPE", help="demo, cifar10, cifar100, tinyimagenet or images")
    ],
    data: options.Data = None,
    static: options.Static = None,
    download: options.Download = None,
    out: options.Out = None,
    teacher: options.Teacher = None,
    student: options.Model = None,
    alpha: options.Alpha = None,
    time_steps: options.TimeSteps = None,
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


def evaluate(
    run: RunFolder,
    events: Annotated[
        Path | None, Option(metavar="DIR", help="Score this folder instead of the run's own.")
    ] = None,
    sensor: Annotated[
        tuple[int, int] | None, Option(metavar="W H", help="Their camera, if it is not the run's.")
    ] = None,
    device: Annotated[str, Option(metavar="D", help="cpu, cuda, cuda:1...")] = "auto",
    model: OwnModel = None,
    as_json: AsJson = False,
) -> None:
    """Score a trained model on test recordings."""
    from event_transfer.runs import Score

    result = event_transfer.evaluate(run, events, sensor=sensor, device=device, model=model)
    print(json.dumps(result) if as_json else Score(**result))


def energy(run: RunFolder, model: OwnModel = None, as_json: AsJson = False) -> None:
    """Count each layer's firing rate, operations and energy for one sample, beside an ANN's."""
    cost = event_transfer.energy(run, model=model)
    print(json.dumps(cost.as_dict()) if as_json else cost)


def _report(run: "Run") -> None:
    print(run.score)
    print(f"saved in {run.path}")
