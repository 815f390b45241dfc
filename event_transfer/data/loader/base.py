"""Define a batch, and choose the samples that each step draws."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from event_transfer import ranks
from event_transfer.data.examples import send
from event_transfer.data.filming.camera import Camera, Kind
from event_transfer.data.loader.augment import Augmentation
from event_transfer.data.splits.prepare import PairedData
from event_transfer.errors import InputError

# Separate random streams: a run draws the same recordings whatever it does with static images.
_ORDER, _EVENTS, STATIC, CAMERA, OWN_TRANSFORMS, UNLABELLED = range(6)


class Batch(NamedTuple):
    """`inputs` and `static` are `[T, B, 2, H, W]`. `slid` `[B]` marks the static samples that
    are their recording instead, or `[T, B]` their steps. Without static images, `static` and
    `slid` are None. `labels` are `[B]`, or `[B, K]` probabilities after EventMix.

    Where images are classified, they are `inputs`, with 3 channels. For a teacher, `pictures` are
    the images in colour, `[B, 3, H, W]`, and `done` is the share of the run that is over.

    With no labelled recording, `inputs` are films of the static images. `unlabelled` has other
    recordings as they are and augmented, `[2, T, B, 2, H, W]`, in the later part of a run.
    """

    inputs: Tensor
    static: Tensor | None
    labels: Tensor
    slid: Tensor | None
    pictures: Tensor | None = None
    done: Tensor | None = None
    unlabelled: Tensor | None = None

    @property
    def events(self) -> Tensor:
        """This is `inputs`, by the name that suits recordings."""
        return self.inputs

    def share(self, rank: int, count: int) -> "Batch":
        """Return one of `count` equal parts of the batch."""
        axes = {"inputs": 1, "static": 1, "labels": 0, "slid": -1, "pictures": 0, "unlabelled": 2}
        given = {name: x for name in axes if (x := getattr(self, name)) is not None}
        return self._replace(
            **{name: x.chunk(count, axes[name])[rank] for name, x in given.items()}
        )


@dataclass(frozen=True)
class Sampling:
    """`balanced` draws every class equally often, with replacement."""

    batch_size: int
    epochs: int
    min_steps: int | None
    max_steps: int | None
    balanced: bool
    camera: Kind
    event_drop: bool
    event_mix: bool
    seed: int

    def length(self, samples: int) -> tuple[int, int, int]:
        """Return the batch size and the steps of an epoch and of the run, on so many samples."""
        least = math.ceil((self.min_steps or 0) / self.epochs) * self.batch_size
        batch_size = min(self.batch_size, samples := max(samples, least))
        steps = self.epochs * (samples // batch_size)
        return batch_size, samples // batch_size, min(steps, self.max_steps or steps)


class Loader(ABC):
    """A loader has all batches of a run. `loader[step]` depends only on the seed and the step.

    An epoch is one pass over the whole training part, less its last incomplete batch. A subset is
    gone through as often as it takes, so that it gets the same number of steps.
    """

    camera: Camera | None = None
    origin: Any = None  # what `load_pairs` made it from, for `save_run`

    def __init__(
        self, data: PairedData, sampling: Sampling, augmentation: Augmentation, device: torch.device
    ) -> None:
        self.data, self.sampling = data, sampling
        self.augmentation, self.device = augmentation, device
        self.batch_size, self.steps_per_epoch, self.steps = sampling.length(data.full_size)
        if self.batch_size % ranks.count:
            raise InputError(
                f"a batch of {self.batch_size} cannot be shared equally among {ranks.count} ranks"
            )
        data.val.to(device)
        data.test.to(device)
        self._by_class = ByClass(data.train.labels, len(data.classes))

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(self.steps))

    def __getitem__(self, step: int) -> Batch:
        step = range(self.steps)[step]
        random = np.random.default_rng([self.sampling.seed, _EVENTS, step])
        with torch.autocast(self.device.type, enabled=False):  # a loop of the user's may have it on
            batch = self._batch(step, random)
        return batch if ranks.count == 1 else batch.share(ranks.rank, ranks.count)

    def probe(self, size: int) -> Batch:
        """Return a batch of another size, to take measurements with."""
        other = copy.copy(self)
        other.batch_size = size * ranks.count
        return other[-1 if self.data.unlabelled else 0]  # those join late

    @abstractmethod
    def _batch(self, step: int, random: np.random.Generator) -> Batch: ...

    def _done(self, step: int) -> Tensor:
        return send(np.array(step / self.steps, "f"), self.device)

    def _choose(self, step: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the step's training samples and classes. A class that has none gets a stand-in."""
        if self.sampling.balanced or not self._by_class.counts.all():
            classes = random.integers(len(self.data.classes), size=self.batch_size)
            return self._by_class.draw(classes, random) if self.data.train else classes, classes
        chosen = self._in_turn(step, len(self.data.train), _ORDER)
        return chosen, self.data.train.labels[chosen]

    def _in_turn(self, step: int, count: int, stream: int) -> np.ndarray:
        """Return a step's share of `count` samples, which are shuffled anew for each pass."""
        start, seed = step * self.batch_size, (self.sampling.seed, stream)
        places = (divmod(place, count) for place in range(start, start + self.batch_size))
        return np.array([_shuffled(*seed, lap, count)[at] for lap, at in places])


@lru_cache(maxsize=4)
def _shuffled(seed: int, stream: int, lap: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, lap]).permutation(count)


class ByClass:
    def __init__(self, labels: np.ndarray, classes: int) -> None:
        self.counts = np.bincount(labels, minlength=classes)
        self._order = np.argsort(labels, kind="stable")
        self._starts = self.counts.cumsum() - self.counts

    def draw(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Draw an example of each label. A class that has none gets one of another class."""
        offsets = random.integers(self.counts[labels].clip(1))
        return self._order.take(self._starts[labels] + offsets, mode="clip")
