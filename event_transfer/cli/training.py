"""These commands make runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import event_transfer
from event_transfer.cli.options import FOLDERS, RUN, TRANSFER, Recipe, with_flags
from event_transfer.config import parse_variations

if TYPE_CHECKING:
    from event_transfer.runs import Run

_IMAGE_RECIPES = "demo, cifar10, cifar100, tinyimagenet, images, ranfh or detection"


@with_flags(FOLDERS, "labels unlabelled window download model", TRANSFER, RUN)
def train(recipe: Recipe, **settings: Any) -> None:
    """Train a recipe, then score its test samples once. Flags override the recipe's settings."""
    _report(event_transfer.train(recipe, **settings))


@with_flags("data static download student", RUN)
def distill(
    recipe: Annotated[str, Argument(metavar="RECIPE", help=_IMAGE_RECIPES)], **settings: Any
) -> None:
    """Train a spiking student on images with a teacher: by default its own architecture's ANN."""
    _report(event_transfer.distill(recipe, **settings))


@with_flags(FOLDERS, "labels unlabelled device")
def resume(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder of a run that was stopped.")],
    **settings: Any,
) -> None:
    """Finish a run from its last checkpoint. Name the folders only if the data has moved."""
    _report(event_transfer.resume(run, **settings))


@with_flags(FOLDERS, "labels unlabelled window download model", TRANSFER, RUN)
def compare(
    recipe: Recipe,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Values of a setting. Several give every combination."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each variant, from --seed on.")] = 3,
    **settings: Any,
) -> None:
    """Train variants over seeds on one split, and tabulate them. Run it again to continue."""
    varied = parse_variations(vary or ())
    comparison = event_transfer.compare(recipe, varied, seeds=seeds, **settings)
    print(comparison)
    print(f"saved in {comparison.path}")


def _report(run: "Run") -> None:
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        print(run.score if run.is_scored else run.how_to_score)
        print(f"saved in {run.path}")
