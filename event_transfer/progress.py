"""Progress bars and notes. They go to standard error, and `console.quiet` silences them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich import progress
from rich.console import Console

# File and class names are text, not markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar with the time left, on a terminal. Call what it yields after each item."""
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=300,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bars:
        yield partial(bars.advance, bars.add_task(description, total=total))
