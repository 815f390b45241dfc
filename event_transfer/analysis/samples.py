"""Pictures of data: recordings beside static images, and images with boxes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from event_transfer.data.examples import Examples
from event_transfer.data.images.reading import as_shown
from event_transfer.data.loader.base import ByClass
from event_transfer.data.loader.paired import PairedLoader

_BOX_COLOURS = ("white", "lime", "yellow", "cyan", "magenta", "orange")


def draw_pairs(loader: PairedLoader, rows: int, path: Path) -> None:
    """Draw an image, a film of it and a recording in each row, as far as the run has them.

    They are as the network sees them, before augmentation. ON is red, and OFF blue.
    """
    from matplotlib.figure import Figure

    data, random = loader.data, np.random.default_rng(0)
    # One row for each class, and more only where the classes run out.
    rows = rows if loader.camera else min(rows, len(data.train))
    classes = np.linspace(0, len(data.classes), rows, endpoint=False).astype(int)
    columns: dict[str, list[np.ndarray | None]] = {}
    if data.static:
        films, chosen = loader.static_frames(classes)
        has_image = data.static.labels[chosen] == classes
        images = data.static.scaled(chosen).expand(-1, 3, -1, -1).permute(0, 2, 3, 1).numpy()
        columns["image"] = _where(has_image, images[:, None])
        if loader.camera:
            columns["film"] = _where(has_image, map(colours, films.transpose(0, 1).numpy()))
    if data.train:
        chosen = ByClass(data.train.labels, len(data.classes)).draw(classes, random)
        frames = map(colours, data.train.scaled(chosen).numpy())
        columns["recording of the class"] = _where(data.train.labels[chosen] == classes, frames)
    if data.unlabelled:
        chosen = random.permutation(max(len(data.unlabelled), rows))[:rows] % len(data.unlabelled)
        columns["unlabelled recording"] = [*map(colours, data.unlabelled.scaled(chosen).numpy())]

    widths = [1 if name == "image" else data.train.source.values.shape[1] for name in columns]
    figure = Figure((1.1 * sum(widths) + 1.5, 1.1 * rows + 0.6), layout="constrained")
    bare: dict[str, Any] = {"xticks": [], "yticks": []}
    grid = figure.subplots(rows, len(columns), squeeze=False, width_ratios=widths, subplot_kw=bare)
    for axes, (name, strips) in zip(grid.T, columns.items(), strict=True):
        axes[0].set_title(name, size="medium")
        for axis, strip in zip(axes, strips, strict=True):
            if strip is not None:
                axis.imshow(
                    np.hstack(list(np.pad(strip, ((0, 0), (0, 0), (0, 1), (0, 0)))))[:, :-1]
                )
    for axis, label in zip(grid[:, 0], classes, strict=True):
        axis.set_ylabel(data.classes[label], rotation=0, ha="right", parse_math=False)
    figure.supxlabel("Time runs to the right. ON events are red, OFF events blue", size="medium")
    figure.savefig(path)


def _where(kept: np.ndarray, strips: Iterable[np.ndarray]) -> list[np.ndarray | None]:
    return [strip if keep else None for keep, strip in zip(kept, strips, strict=True)]


def draw_boxes(examples: Examples, count: int, path: Path) -> None:
    """Some training images with their true boxes, four in a row."""
    from matplotlib.figure import Figure

    chosen = np.unique(np.linspace(0, len(examples) - 1, count).round().astype(int))
    columns, collection = min(len(chosen), 4), examples.collection
    rows = -(-len(chosen) // columns)
    figure = Figure((4 * columns, 4.2 * rows), layout="constrained")
    for place, index in enumerate(chosen, 1):
        axes = figure.add_subplot(rows, columns, place, xticks=[], yticks=[])
        sample = collection.samples[index]
        axes.imshow(
            with_boxes(collection.read(sample), collection.boxes[sample.id], collection.names)
        )
        axes.set_title(str(sample.id), size="medium", parse_math=False)
    figure.savefig(path, dpi=130)


def with_boxes(image: Image.Image, boxes: np.ndarray, names: list[str]) -> Image.Image:
    """Rows are a class, corners as shares of the image, and maybe a score."""
    picture = as_shown(image).convert("RGB")
    pen, width = ImageDraw.Draw(picture), max(round(max(picture.size) / 600), 1)
    for label, *numbers in boxes.tolist():
        x1, y1, x2, y2 = np.tile(picture.size, 2) * numbers[:4]
        colour = _BOX_COLOURS[int(label) % len(_BOX_COLOURS)]
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=width)
        text = " ".join([*names[int(label)].split(), *(f"{score:.2f}" for score in numbers[4:])])
        place = x1, max(y1 - 14 * width, 0)
        pen.text(place, text, colour, font_size=11 * width, stroke_width=1, stroke_fill="black")
    return picture


def as_picture(frames: np.ndarray) -> np.ndarray:
    """A network's input `[T, C, H, W]` as one RGB picture in 0..1. Events show their first step."""
    if frames.shape[1] == 3:
        return frames[0].transpose(1, 2, 0)
    if (frames == frames[0, 0]).all():  # a static image, repeated
        return frames[0, 0, ..., None].repeat(3, 2).clip(0, 1)
    return colours(frames[:1])[0]


def colours(frames: np.ndarray) -> np.ndarray:
    """`[T, 2, H, W]` to RGB `[T, H, W, 3]`, scaled so that a hot pixel does not hide the rest."""
    active = frames[frames > 0]
    off, on = (frames / (np.percentile(active, 99) if active.size else 1)).clip(0, 1).swapaxes(0, 1)
    return np.stack([1 - off, (1 - off) * (1 - on), 1 - on], -1)
