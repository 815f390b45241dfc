"""A picture of pairs: each static image beside the frames of a recording of its class."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from event_transfer.data.prepare import PairedData


def draw_pairs(data: PairedData, rows: int, path: Path) -> None:
    """Training examples of classes spread over the dataset, unaugmented. ON is red, OFF blue."""
    order = np.argsort(data.train.labels, kind="stable")
    starts = np.unique(data.train.labels[order], return_index=True)[1]
    # One recording of each class, and more only where the classes run out.
    places = starts if rows <= len(starts) else np.arange(len(order))
    chosen = order[places[np.unique(np.linspace(0, len(places) - 1, rows).round().astype(int))]]
    steps = len(data.train[0][0])
    figure = Figure((1.1 * (steps + 1) + 1.5, 1.1 * len(chosen) + 0.6), layout="constrained")
    grid = figure.subplots(
        len(chosen), steps + 1, squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )
    for axes, index in zip(grid, chosen, strict=True):
        frames, label = data.train[index]
        axes[0].set_ylabel(data.classes[label], rotation=0, ha="right", parse_math=False)
        if data.static and len(images := np.flatnonzero(data.static.labels == label)):
            axes[0].imshow(data.static[images[0]][0][0].numpy(), cmap="gray", vmin=0, vmax=255)
        for axis, frame in zip(axes[1:], colours(frames.numpy()), strict=True):
            axis.imshow(frame)
    for axis, title in zip(
        grid[0], ["image (V)", *(f"step {t + 1}" for t in range(steps))], strict=True
    ):
        axis.set_title(title, size="medium")
    figure.supxlabel("ON events are red, OFF events blue", size="medium")
    figure.savefig(path)


def colours(frames: np.ndarray) -> np.ndarray:
    """`[T, 2, H, W]` to RGB `[T, H, W, 3]`, scaled so that a hot pixel does not hide the rest."""
    active = frames[frames > 0]
    off, on = (frames / (np.percentile(active, 99) if active.size else 1)).clip(0, 1).swapaxes(0, 1)
    return np.stack([1 - off, (1 - off) * (1 - on), 1 - on], -1)
