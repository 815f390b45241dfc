"""These commands check, show and generate data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from event_transfer.cli.options import FOLDERS, Recipe, with_flags
from event_transfer.errors import InputError

if TYPE_CHECKING:
    from event_transfer.training.data import RunData

app = typer.Typer(help="Check, look at and simulate data.", no_args_is_help=True)


@app.command()
@with_flags(
    FOLDERS, "download labels unlabelled window method time_steps events_per_class seed config"
)
def check(recipe: Recipe, **settings: Any) -> None:
    """Read every file. Print the counts, the class matches, the twins, strays and all bad files."""
    from event_transfer.workflows.check import check_data

    findings = check_data(recipe, **settings)
    if data := findings.data:
        _print_counts(data)
        if data.pairs.train or data.pairs.test:
            print(f"{data.job.input.noun}: {data.job.reads(data.job.input.side) or 'built in'}")
        if unlabelled := data.pairs.unlabelled:
            print(f"unlabelled {unlabelled.noun}: {len(unlabelled):,}")
        for line in findings.survey:
            print(line)
        print(f"twins: {data.pairs.twins}")
    for note in findings.notes:
        print(f"note: {note}")
    for problem in findings.problems:
        print(f"problem: {problem}")
    if findings.problems:
        raise InputError(f"problems found: {len(findings.problems)}")
    print("every file can be read")


@app.command()
@with_flags(FOLDERS, "labels unlabelled window method time_steps events_per_class config")
def show(
    recipe: Recipe,
    out: Annotated[Path, Option(metavar="FILE", help="A new .png, .pdf or .svg file.")] = Path(
        "pairs.png"
    ),
    rows: Annotated[int, Option(metavar="N", min=1, max=200, help="Pairs to draw.")] = 8,
    **settings: Any,
) -> None:
    """Draw static images beside their films and real recordings, or with their boxes."""
    from event_transfer.workflows.check import show_data

    show_data(recipe, out, rows, **settings)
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
    from event_transfer.data.filming.simulate import simulate
    from event_transfer.data.filming.simulator import Simulator

    count = simulate(images, out, Simulator(threshold, noise, amplitude), sensor, seed)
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
    from event_transfer.datasets.hopping import generate

    generate(out, count, preset, seed)
    print(f"wrote {count:,} simulated spectrograms to {out}")


def _print_counts(data: "RunData") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    pairs, problem = data.pairs, data.job.problem
    parts = {"train": pairs.train, "val": pairs.val, "test": pairs.test, "images": pairs.static}
    counts = {
        name: problem.counts(examples) for name, examples in parts.items() if examples is not None
    }
    columns = (
        Column(name, f"{count.total():,}", justify="right") for name, count in counts.items()
    )
    table = Table(
        Column(problem.counted, "all", overflow="fold"),
        *columns,
        box=None,
        show_footer=True,
    )
    for name in dict.fromkeys([*data.classes, *counts["test"]]):
        table.add_row(name, *(f"{count[name]:,}" for count in counts.values()))
    Console(markup=False, emoji=False, highlight=False).print(table)
