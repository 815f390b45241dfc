"""Several commands share these flags. Each stands for the setting of the same name."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from event_transfer.config import RECIPES, parse_assignments

Command = Callable[..., None]
Recipe = Annotated[str, Argument(metavar="RECIPE", help=", ".join(RECIPES))]

_MODEL = str, "NAME", "vggsnn, resnet18, resnet19, small, spikeyolo and more, or FILE.py:NAME."
_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "data": (Path, "DIR", "Folder to search for both datasets. [default: data]"),
    "events": (Path, "DIR", "Folder of the recordings, or FILE.py:NAME for a dataset."),
    "static": (Path, "DIR", "Folder of the images, or FILE.py:NAME for a dataset."),
    "labels": (Path, "FILE", "A CSV file of intervals, with the columns file,start,end,label."),
    "unlabelled": (Path, "DIR", "Folder of recordings without labels, in any layout."),
    "window": (str, "TIME", "Cut long recordings into windows of this length, such as 200ms."),
    "init": (Path, "RUN", "Start from the weights of this run."),
    "download": (bool, None, "Fetch a dataset that is missing."),
    "out": (Path, "DIR", "A new or empty folder. [default: a new one in runs]"),
    "method": (str, "NAME", "shared, kt, ckd, tmkt, finetune, baseline or FILE.py:NAME."),
    "model": _MODEL,
    "student": _MODEL,
    "sliding": (bool, None, "Replace static images by recordings, more and more."),
    "kt": (float, "WEIGHT", "Weight of the alignment; 0 is none."),
    "align": (str, "NAME", "How the streams are aligned: cka, mmd or FILE.py:NAME."),
    "teacher": (
        str,
        "NAME|RUN",
        "A network to train first, a run, timm/NAME, torchvision/NAME or FILE.py:NAME.",
    ),
    "alpha": (float, "A", "Weight of the spatial-activation distillation."),
    "time_steps": (int, "T", "Frames for each sample."),
    "levels": (int, "D", "The most spikes that an integer neuron fires in a step."),
    "epochs": (int, "N", "Passes over the training part."),
    "max_steps": (int, "N", "Shorten the run and its schedules to N steps."),
    "batch_size": (int, "N", "Samples in each step."),
    "events_per_class": (int, "K", "Use only K labelled recordings of each class, or 0."),
    "seed": (int, "N", "Seed of the weights, batches and subsets."),
    "device": (str, "D", "cpu, cuda, cuda:1... [default: auto]"),
    "config": (Path, "FILE", "Settings as TOML, a study's name, or a run's config.json."),
    "set": (list[str], "KEY=VALUE", "Any setting, such as gates=off. Can be repeated."),
}
FOLDERS = "data events static"
RUN = "out init teacher alpha time_steps levels epochs max_steps batch_size seed device config"
TRANSFER = "method sliding kt align events_per_class"


def with_flags(*groups: str) -> Callable[[Command], Command]:
    """Give a command `--set` and the flags in `groups`. It gets the used ones as keywords."""
    added = [_parameter(name) for name in (*" ".join(groups).split(), "set")]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**flags: Any) -> None:
            assigned = parse_assignments(flags.pop("set") or ())  # --set has the last word
            used = {name: value for name, value in flags.items() if value is not None}
            command(**used | assigned)

        *own, _ = inspect.signature(command).parameters.values()
        call.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        call.__annotations__ = {one.name: one.annotation for one in (*own, *added)}
        return call

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind, metavar, text = _FLAGS[name]
    spelling = ["--download"] if name == "download" else []  # it has no --no-download
    annotation = Annotated[kind | None, Option(*spelling, metavar=metavar, help=text)]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
