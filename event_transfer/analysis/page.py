"""A report's folder: one page that needs no other file, and each figure and table on its own."""

import base64
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from event_transfer.analysis.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Part:
    """Its figure becomes `name.svg`, and its `numbers` `name.csv`. The page shows its `table`."""

    name: str
    caption: str
    figure: "Figure | None" = None
    numbers: Rows = ()
    table: Rows = ()


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part] = field(default_factory=list)


def write_page(folder: Path, title: str, sections: Sequence[Section]) -> None:
    from jinja2 import Environment

    images = {}
    for part in (part for section in sections for part in section.parts):
        if part.figure is not None:
            images[part.name] = _save(part.figure, folder / f"{part.name}.svg")
        if part.numbers:
            write_csv(folder / f"{part.name}.csv", part.numbers)
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True).from_string(source)
    page = template.render(title=title, sections=sections, images=images)
    (folder / "index.html").write_text(page, encoding="utf-8", errors="replace")


def _save(figure: "Figure", path: Path) -> str:
    """Return it as a URL. Its text stays text, so that the browser's fonts show any script."""
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
