"""`train`, `compare` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import event_transfer
from event_transfer.cli import options
from event_transfer.config import parse_variations


def train(
    context: Context,
    recipe: options.Recipe,
    data: options.Data = None,
    events: options.Events = None,
    static: options.Static = None,
    download: options.Download = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new or empty folder. [default: a new one in runs]"),
    ] = None,
    method: options.Method = None,
    model: options.Model = None,
    sliding: options.Sliding = None,
    kt: options.Kt = None,
    align: options.Align = None,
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
    run = event_transfer.train(**options.given(context))
    print(run.score)
    print(f"saved in {run.path}")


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
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    events: Annotated[
        Path | None, Option(metavar="DIR", help="Score these recordings instead of the run's own.")
    ] = None,
    sensor: Annotated[
        tuple[int, int] | None, Option(metavar="W H", help="Their camera, if it is not the run's.")
    ] = None,
    device: Annotated[str, Option(metavar="D", help="cpu, cuda, cuda:1...")] = "auto",
    model: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="The run's network, if it is your own.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Score a trained model on test recordings."""
    from event_transfer.runs import Score

    result = event_transfer.evaluate(run, events, sensor=sensor, device=device, model=model)
    print(json.dumps(result) if as_json else Score(**result))
