"""`train` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import event_transfer
from event_transfer.cli import options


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
    model: Annotated[
        str | None, Option(metavar="NAME", help="vggsnn, resnet18, scnn or small.")
    ] = None,
    sliding: Annotated[
        bool | None, Option(help="Replace static images by recordings, more and more.")
    ] = None,
    kt: Annotated[
        float | None, Option(metavar="WEIGHT", help="Weight of the alignment; 0 is none.")
    ] = None,
    align: Annotated[
        str | None, Option(metavar="cka|mmd", help="How the streams are aligned.")
    ] = None,
    time_steps: options.TimeSteps = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Passes over the training part.")
    ] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="Shorten the run and its schedules to N steps.")
    ] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Recordings in each step.")] = None,
    events_per_class: options.EventsPerClass = None,
    seed: options.Seed = None,
    device: Annotated[
        str | None, Option(metavar="D", help="cpu, cuda, cuda:1... [default: auto]")
    ] = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train a recipe, then score its test recordings once. Flags override the recipe's settings."""
    run = event_transfer.train(**options.given(context))
    summary = run.summary
    print(
        _score(
            run.test_accuracy, summary["test_recordings"], summary["simulated"], summary["twins"]
        )
    )
    print(f"saved in {run.path}")


def evaluate(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    events: Annotated[
        Path | None, Option(metavar="DIR", help="Score these recordings instead of the run's own.")
    ] = None,
    sensor: Annotated[
        tuple[int, int] | None, Option(metavar="W H", help="Their camera, if it is not the run's.")
    ] = None,
    device: Annotated[str, Option(metavar="D", help="cpu, cuda, cuda:1...")] = "auto",
    as_json: Annotated[bool, Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Score a trained model on test recordings."""
    result = event_transfer.evaluate(run, events, sensor=sensor, device=device)
    print(json.dumps(result) if as_json else _score(**result))


def _score(accuracy: float, recordings: int, simulated: bool, twins: str) -> str:
    kind = "simulated recordings" if simulated else "recordings"
    caveat = (
        " (overlapping protocol: test pictures were in training)" if twins == "overlapping" else ""
    )
    return f"test accuracy {accuracy:.2%} on {recordings:,} {kind}{caveat}"
