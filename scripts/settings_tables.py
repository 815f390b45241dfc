"""Write the tables of docs/settings.md from the settings that the parts declare.

python scripts/settings_tables.py
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from event_transfer.datasets import Dataset
from event_transfer.engine.settings import Hardware, Optimisation
from event_transfer.inputs import Input
from event_transfer.job.schema import PARTS, Choice, Config, names_of
from event_transfer.methods import METHODS, Method
from event_transfer.methods.teaching import Teaching
from event_transfer.networks import NetworkPlan
from event_transfer.problems import Problem
from event_transfer.settings import Need

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARKER = "<!-- scripts/settings_tables.py writes everything below this line. -->\n"
SECTIONS = {
    "Where the data lies": [Dataset],
    "Frames": [Input],
    "Splits, sampling and augmentation": [Problem],
    "Method": [Choice, Method],
    "Network": [NetworkPlan],
    "Teacher": [Teaching],
    "Optimisation": [Optimisation],
    "Hardware and logging": [Hardware],
}


def page() -> str:
    """Return the page with its own introduction and with tables that are up to date."""
    introduction = PAGE.read_text("utf-8").partition(MARKER)[0]
    blocks = []
    for heading, kinds in SECTIONS.items():
        blocks += [f"## {heading}", *(block for kind in kinds for block in tables_of(kind))]
    blocks += ["## What each method changes", methods_table()]
    return introduction + MARKER + "\n" + "\n\n".join(blocks) + "\n"


def tables_of(kind: type) -> Iterator[str]:
    """Yield a sentence and a table for each group of settings that the same parts declare."""
    parts = {title: part for title, part in PARTS.items() if issubclass(part, kind)}
    groups = defaultdict(list)
    for name in names_of(*parts.values()):
        titles = [title for title, part in parts.items() if name in names_of(part)]
        # Every job has one part of each kind, but the demos' datasets are not among `PARTS`.
        universal = len(titles) == len(parts) and kind is not Dataset
        if name != "recipe":  # it is an argument of the command
            groups["every run" if universal else readers(titles)].append(row(name))
    for reader, rows in groups.items():
        these = "These settings are" if len(rows) > 1 else "This setting is"
        narrowed = any(row["Read only by"] for row in rows)
        yield f"{these} read by {reader}.{' The last column has the exceptions.' * narrowed}"
        yield table(rows)


def readers(titles: list[str]) -> str:
    methods = [name for name in METHODS if f"the method {name}" in titles]
    if not methods:
        return listed(titles)
    return f"the method{'s' * (len(methods) > 1)} {listed(map(code, methods))}"


def row(name: str) -> dict[str, str]:
    field = Config.model_fields[name]
    meaning, choices = field.description, [*map(code, choices_of(field.annotation))]
    if not all(choice in meaning for choice in choices):
        meaning += f" The choices are {listed(choices)}."
    needs = [mark.reader for mark in field.metadata if isinstance(mark, Need)]
    return {
        "Setting": code(name),
        "Default": code(field.default),
        "Meaning": meaning,
        "Read only by": "; ".join(needs),
    }


def choices_of(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices_of(inner)]


def methods_table() -> str:
    def assigned(values: Mapping[str, Any]) -> str:
        return ", ".join(f"`{name} = {text(value)}`" for name, value in values.items())

    return table(
        [
            {
                "Method": code(name),
                "Changes these defaults": assigned(method.defaults),
                "Fixes these values": assigned(method.fixed),
            }
            for name, method in METHODS.items()
            if method.defaults or method.fixed
        ]
    )


def table(rows: list[dict[str, str]]) -> str:
    """Return a Markdown table without the columns that are empty."""
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row[c] for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def text(value: Any) -> str:
    """Return a value as a user would write it after `--set`."""
    if isinstance(value, float):
        return f"{value:.3g}"
    return value.as_posix() if isinstance(value, Path) else str(value).lower()


def code(value: Any) -> str:
    return f"`{text(value)}`"


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
