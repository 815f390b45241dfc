"""`data check`, `data show`, `data simulate` and `data ranfh`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Context, Option

import event_transfer
from event_transfer.cli import options
from event_transfer.config import DETECTION_RECIPES, IMAGE_RECIPES
from event_transfer.errors import InputError

if TYPE_CHECKING:
    from event_transfer.data.prepare import PairedData

app = typer.Typer(help="Check, look at and simulate data.", no_args_is_help=True)


@app.command()
def check(
    context: Context,
    recipe: options.Recipe,
    data: options.Data = None,
    events: options.Events = None,
    static: options.Static = None,
    download: options.Download = None,
    method: options.Method = None,
    time_steps: options.TimeSteps = None,
    events_per_class: options.EventsPerClass = None,
    seed: options.Seed = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Read every file. Print the counts, the class matches, the twins and all bad files."""
    from event_transfer.experiment.inspection import check_data

    findings = check_data(**options.given(context))
    if findings.data:
        _print_counts(findings.data.pairs, findings.data.images.names)
        used = findings.data.config
        print(f"{used.input}: {getattr(used, used.side) or 'built in'}")
        print(f"twins: {findings.data.pairs.twins}")
    for note in findings.notes:
        print(f"note: {note}")
    for problem in findings.problems:
        print(f"problem: {problem}")
    if findings.problems:
        raise InputError(f"problems found: {len(findings.problems)}")
    print("every file can be read")


@app.command()
def show(
    context: Context,
    recipe: options.Recipe,
    data: options.Data = None,
    events: options.Events = None,
    static: options.Static = None,
    out: Annotated[Path, Option(metavar="FILE", help="A new .png, .pdf or .svg file.")] = Path(
        "pairs.png"
    ),
    rows: Annotated[int, Option(metavar="N", min=1, max=200, help="Pairs to draw.")] = 8,
    method: options.Method = None,
    time_steps: options.TimeSteps = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Draw static images beside the frames of recordings of their class, or with their boxes."""
    from event_transfer.data.picture import draw_boxes, draw_pairs

    if out.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
        raise InputError(f"--out must end in .png, .pdf, .svg or .jpg; got {out}")
    if recipe in IMAGE_RECIPES and recipe not in DETECTION_RECIPES:
        raise InputError(f"{recipe} has no recordings to draw")
    if out.exists():
        raise InputError(f"{out} already exists: choose another --out")
    settings = options.given(context, "out", "rows") | {"device": "cpu"}
    pairs = event_transfer.load_pairs(**settings).data
    if recipe in DETECTION_RECIPES:
        draw_boxes(pairs.train, rows, out)
    else:
        draw_pairs(pairs, rows, out)
    print(f"saved {out}")


@app.command()
def simulate(
    images: Annotated[Path, Argument(metavar="IMAGES", help="Class folders of images.")],
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder for the recordings.")],
    sensor: Annotated[
        tuple[int, int], Option(metavar="W H", help="Images are scaled to fit it.")
    ] = (240, 180),
    amplitude: Annotated[int, Option(min=1, help="Length of a saccade, in pixels.")] = 6,
    threshold: Annotated[
        float, Option(min=0.01, help="Change of log intensity for one event.")
    ] = 0.15,
    noise: Annotated[
        float, Option(min=0, max=1000, help="Random events per pixel and second.")
    ] = 0.3,
    seed: Annotated[int, Option(min=0, help="Seed of the noise.")] = 0,
) -> None:
    """Film images with a model of an event camera, as N-Caltech101 was filmed."""
    from event_transfer.data.camera import Camera
    from event_transfer.data.simulate import simulate

    count = simulate(images, out, Camera(threshold, noise, amplitude), sensor, seed)
    print(f"wrote {count:,} simulated recordings to {out}")


@app.command()
def ranfh(
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder for the images and labels.")],
    count: Annotated[int, Option(metavar="N", min=2, help="Images; a fifth are for val.")] = 5248,
    preset: Annotated[
        str, Option(metavar="released|paper", help="As the released data, or as Table A1.")
    ] = "released",
    seed: Annotated[int, Option(metavar="N", min=0, help="Seed of the signals and noise.")] = 0,
) -> None:
    """Generate spectrograms of frequency-hopping signals, with a box for each hop."""
    from event_transfer.data.hopping import generate

    generate(out, count, preset, seed)
    print(f"wrote {count:,} simulated spectrograms to {out}")


def _print_counts(pairs: "PairedData", box_classes: list[str]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    parts = {"train": pairs.train, "val": pairs.val, "test": pairs.test, "images": pairs.static}
    counts = {name: examples.counts() for name, examples in parts.items() if examples is not None}
    columns = (
        Column(name, f"{count.total():,}", justify="right") for name, count in counts.items()
    )
    table = Table(
        Column("boxes of" if box_classes else "class", "all", overflow="fold"),
        *columns,
        box=None,
        show_footer=True,
    )
    for name in box_classes or dict.fromkeys([*pairs.classes, *pairs.test.classes]):
        table.add_row(name, *(f"{count[name]:,}" for count in counts.values()))
    Console(markup=False, emoji=False, highlight=False).print(table)
