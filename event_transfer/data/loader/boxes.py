"""Make batches of images with their boxes."""

import numpy as np
import torch

from event_transfer.data.examples import send
from event_transfer.data.loader.augment import Augmentation, move_boxes, warp
from event_transfer.data.loader.base import Batch, Loader, Sampling
from event_transfer.data.splits.prepare import PairedData

_AIMED = 0.75  # the share of crops that are sure to show an object
_SMALLEST, _LEAST_SHOWN = 2, 0.1  # pixels, and the share of its area, that a cut box must keep


class BoxLoader(Loader):
    """`labels` are boxes `[B, N, 5]`: the class, or -1 for padding, and x1, y1, x2, y2 in pixels.

    With `crop`, each image gives a random window of that side. With `taught`, batches also hold
    what a teacher needs.
    """

    def __init__(
        self,
        data: PairedData,
        sampling: Sampling,
        augmentation: Augmentation,
        device: torch.device,
        crop: int | None = None,
        taught: bool = False,
    ) -> None:
        super().__init__(data, sampling, augmentation, device)
        self.time_steps, _, self.size, _ = data.train[0][0].shape
        self.side, self.taught = crop or self.size, taught
        self._boxes = [rows * [1, *[self.size] * 4] for rows in data.train.boxes]

    def _batch(self, step: int, random: np.random.Generator) -> Batch:
        chosen = self._choose(step, random)[0]
        boxes = [self._boxes[index] for index in chosen]
        corners = np.array([self._corner(rows, random) for rows in boxes])
        pictures = self.data.train.windows(chosen, corners, self.side, self.device)
        sources = self.augmentation.sources(len(chosen), random)
        if self.augmentation != Augmentation():
            pictures = warp(sources, pictures)(pictures)
        shown = list(map(self._shown, boxes, corners, sources))
        labels = np.full((len(chosen), max(1, *map(len, shown)), 5), [-1, 0, 0, 1, 1], np.float32)
        for padded, rows in zip(labels, shown, strict=True):
            padded[: len(rows)] = rows
        frames = pictures.expand(self.time_steps, *pictures.shape)
        taught = (pictures, self._done(step)) if self.taught else ()
        return Batch(frames, None, send(labels, self.device), None, *taught)

    def _corner(self, boxes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return the x and y at which a window starts."""
        room = self.size - self.side
        if not len(boxes) or random.random() > _AIMED:
            return random.integers(room, size=2, endpoint=True)
        centre = random.choice(boxes)[1:].reshape(2, 2).mean(0)
        return (centre - random.uniform(0, self.side, 2)).round().clip(0, room).astype(int)

    def _shown(self, boxes: np.ndarray, corner: np.ndarray, source: np.ndarray) -> np.ndarray:
        """Return the boxes as they lie in the window after its transform."""
        whole = boxes[:, 1:] - np.tile(corner, 2)
        in_window = whole.clip(0, self.side)
        moved = move_boxes(in_window, source, self.side)
        cut = moved.clip(0, self.side)
        shown = _share(in_window, whole) * _share(cut, moved)
        is_sliver = (shown < 1) & (cut[:, 2:] - cut[:, :2] < _SMALLEST).any(1)
        return np.column_stack([boxes[:, 0], cut])[(shown >= _LEAST_SHOWN) & ~is_sliver]


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Return the share of each box's area that lies inside."""
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (part, whole)]
    return areas[0] / areas[1].clip(1e-12)
