"""Labelled rows of a loaded collection, ready to be drawn onto a device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.cache import Loaded
from event_transfer.data.collection import Collection, class_names, name_key

_SENT_AT_ONCE = 2**20  # bytes


class Examples:
    """`examples[i]` is `(values, label)`, so this is also a map-style torch dataset.

    Values are frames `[T, 2, H, W]`, or uint8 images of any shape. They are mapped from the cache,
    until `to` moves them to a GPU with room for them.
    """

    def __init__(self, source: Loaded, rows: Sequence[int], classes: Sequence[str]) -> None:
        numbers = {name_key(name): number for number, name in enumerate(classes)}
        samples = [source.collection.samples[row] for row in rows]
        self.classes = classes
        self.ids = [sample.id for sample in samples]
        self.labels = np.array([numbers[name_key(sample.label)] for sample in samples], np.int64)
        self.device = torch.device("cpu")
        self.rows, self.source, self._values = np.array(rows, np.int64), source, source.values
        self._resident: Tensor | None = None

    @classmethod
    def of(cls, source: Loaded) -> "Examples":
        """Return all rows of `source` as examples."""
        return cls(source, range(len(source.values)), class_names(source.collection.samples))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.source.finish(self.take(np.array([index])))[0], int(self.labels[index])

    @property
    def digests(self) -> np.ndarray:
        return self.source.digests[self.rows]

    @property
    def facts(self) -> np.ndarray:
        return self.source.facts[self.rows]

    @property
    def noun(self) -> str:
        """This is what its examples are called."""
        return "windows" if self.source.collection.windows else f"{self.source.noun}s"

    @property
    def are_images(self) -> bool:
        return self.source.noun == "image"

    @property
    def boxes(self) -> list[np.ndarray]:
        """Each image has `[n, 5]` values: the class, and x1, y1, x2, y2 as shares of its size."""
        return [self.source.collection.boxes[name] for name in self.ids]

    @property
    def collection(self) -> Collection:
        """This collection has these samples alone, and reads them anew."""
        whole = self.source.collection
        return replace(whole, samples=[whole.samples[row] for row in self.rows], files=[], notes=[])

    def where(self, keep: np.ndarray) -> "Examples":
        return Examples(self.source, self.rows[keep].tolist(), self.classes)

    def read(self, index: int) -> Any:
        """Return an example as its file has it."""
        collection = self.source.collection
        return collection.read(collection.samples[self.rows[index]])

    def to(self, device: torch.device) -> None:
        self.device, self._resident = device, None
        # An image that is repeated over time is held once.
        held = self._values[:, :1] if self._values.strides[1] == 0 else self._values
        size = len(self) * held[:1].nbytes
        # Most of the memory is for the network's activations.
        if device.type == "cuda" and 0 < size < torch.cuda.mem_get_info(device)[0] / 8:
            resident = torch.from_numpy(held[self.rows]).to(device)
            self._resident = resident.expand(-1, *self._values.shape[1:])

    def take(self, indices: np.ndarray) -> Tensor:
        """Return the values of several examples, on the device."""
        if self._resident is not None:
            return self._resident[send(indices, self.device)]
        return send(self._values[self.rows[indices]], self.device)

    def scaled(self, indices: np.ndarray) -> Tensor:
        """Return what `take` does as a network's input: images in 0..1, and frames finished."""
        values = self.take(indices)
        return values / 255 if values.dtype == torch.uint8 else self.source.finish(values)

    def windows(
        self, indices: np.ndarray, corners: np.ndarray, side: int, device: torch.device
    ) -> Tensor:
        """Return squares `[B, 3, side, side]` in 0..1, cut from images at the given x and y."""
        places = zip(self.rows[indices], corners, strict=True)
        cut = [self._values[row, 0, :, y : y + side, x : x + side] for row, (x, y) in places]
        return send(np.stack(cut), device) / 255


def in_batches(indices: np.ndarray, size: int) -> list[np.ndarray]:
    """Cut indices into batches of `size`. The last one may be shorter."""
    return np.split(indices, range(size, len(indices), size))


def send(array: np.ndarray, device: torch.device) -> Tensor:
    tensor, to_gpu = torch.from_numpy(array), device.type == "cuda"
    # A large copy from pageable memory would wait until the GPU has done all its work.
    if to_gpu and array.nbytes > _SENT_AT_ONCE:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=to_gpu)
