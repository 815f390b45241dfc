"""What all figures share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float = 6.2, height: float = 3.8, **grid: Any) -> "tuple[Figure, Any]":
    """A figure of that many inches, and its axes. matplotlib is loaded only now."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(**grid)


def plain(name: object, longest: int = 28) -> str:
    """A user's name as a label that fits, and that matplotlib does not read as a formula."""
    text = "".join(c if c.isprintable() else "?" for c in str(name))
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
    return text.replace("$", r"\$")


def add_legend(figure: "Figure", axes: Any, columns: int = 2) -> None:
    """Below the axes, where it hides no line."""
    labels = [line.get_label() for line in axes.lines]
    room = 11 * figure.get_figwidth() / (max(map(len, labels)) + 6)  # 11 letters to the inch
    columns = max(min(columns, int(room)), 1)
    figure.legend(axes.lines, labels, loc="outside lower center", ncols=columns, frameon=False)
