"""The flags that several commands share. Each stands for the setting of the same name."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from event_transfer.config import RECIPES, parse_assignments

Recipe = Annotated[str, Argument(metavar="RECIPE", help=", ".join(RECIPES))]
Data = Annotated[
    Path | None, Option(metavar="DIR", help="Folder to search for both datasets. [default: data]")
]
Events = Annotated[Path | None, Option(metavar="DIR", help="Folder of the recordings.")]
Static = Annotated[Path | None, Option(metavar="DIR", help="Folder of the static images.")]
Download = Annotated[bool | None, Option("--download", help="Fetch a dataset that is missing.")]
Method = Annotated[
    str | None,
    Option(metavar="NAME", help="shared, kt, ckd, tmkt, finetune, or baseline for events alone."),
]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="vggsnn, resnet18, resnet19, small, spikeyolo and more, or your FILE.py:FUNCTION.",
    ),
]
Teacher = Annotated[
    str | None,
    Option(
        metavar="NAME|RUN",
        help="A network to train first, a run, timm/NAME, torchvision/NAME or FILE.py:FUNCTION.",
    ),
]
Alpha = Annotated[float | None, Option(metavar="A", help="Weight of the SAD term.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="A new or empty folder. [default: a new one in runs]")
]
Sliding = Annotated[bool | None, Option(help="Replace static images by recordings, more and more.")]
Kt = Annotated[float | None, Option(metavar="WEIGHT", help="Weight of the alignment; 0 is none.")]
Align = Annotated[str | None, Option(metavar="cka|mmd", help="How the streams are aligned.")]
Epochs = Annotated[int | None, Option(metavar="N", help="Passes over the training part.")]
MaxSteps = Annotated[
    int | None, Option(metavar="N", help="Shorten the run and its schedules to N steps.")
]
BatchSize = Annotated[int | None, Option(metavar="N", help="Recordings in each step.")]
Device = Annotated[str | None, Option(metavar="D", help="cpu, cuda, cuda:1... [default: auto]")]
TimeSteps = Annotated[int | None, Option(metavar="T", help="Frames for each recording.")]
Levels = Annotated[
    int | None, Option(metavar="D", help="The most spikes that SpikeYOLO's neurons fire in a step.")
]
EventsPerClass = Annotated[
    int | None, Option(metavar="K", help="Use only K labelled recordings of each class.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of the weights, batches and subsets.")]
ConfigFile = Annotated[
    Path | None, Option(metavar="FILE", help="Settings as TOML, or a run's config.json.")
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any setting, such as gates=off. Can be repeated."),
]


def given(context: Context, *leaving: str) -> dict[str, Any]:
    """The flags that the user gave, as keyword arguments. `--set` has the last word."""
    flags = {
        name: value
        for name, value in context.params.items()
        if value is not None and name not in leaving
    }
    assignments = parse_assignments(flags.pop("assignments", ()))
    return flags | assignments
