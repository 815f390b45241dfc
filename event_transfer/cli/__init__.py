"""The `event-transfer` command. Each command imports what it needs, so that `--help` is quick."""

import io
import sys

import typer

from event_transfer.cli import data, training, using
from event_transfer.errors import InputError

app = typer.Typer(
    help="Train spiking neural networks on event-camera data with help from static images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(training.train)
app.command()(training.distill)
app.command()(training.resume)
app.command()(training.compare)
app.command()(using.evaluate)
app.command()(using.predict)
app.command()(using.report)
app.command()(using.energy)
app.command()(using.export)
app.add_typer(data.app, name="data")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="event-transfer")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
