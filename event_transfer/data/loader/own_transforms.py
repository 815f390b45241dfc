"""Run a user's random transforms on the samples of each batch."""

import random as python_random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from event_transfer.data.examples import Examples, send
from event_transfer.data.recordings.events import EVENT, Recording
from event_transfer.data.recordings.view import View
from event_transfer.data.splits.prepare import PairedData
from event_transfer.data.windows.drawing import drawn
from event_transfer.errors import InputError, check_choice, reading

Transform = Callable[[Any], Any]
_SIDES = ("events", "static")


@dataclass(frozen=True)
class OwnTransforms:
    """`events` is for the recordings, and `static` for the images.

    One of tonic's transforms gets a recording's events, which are then framed anew. Any other gets
    a tensor, and must keep its shape: frames `[T, 2, H, W]`, or an image `[C, H, W]` in 0..1.
    """

    events: Transform | None = None
    static: Transform | None = None
    preprocessing: Any = None

    @staticmethod
    def sides(augment: Any) -> dict[str, Transform]:
        """A single transform is for both sides, unless it is tonic's and so needs events."""
        if augment is None:
            return {}
        if not isinstance(augment, Mapping):
            augment = dict.fromkeys(_SIDES[: 1 if _takes_events(augment) else 2], augment)
        for side, transform in augment.items():
            check_choice("key of augment", side, _SIDES)
            if not callable(transform) or isinstance(transform, type):
                raise InputError(
                    "augment must be one transform, such as Compose([...]), or a dict of them; "
                    f"got {transform!r}"
                )
        return dict(augment)

    @classmethod
    def of(
        cls, augment: Any, data: PairedData, preprocessing: Any, pictures: Examples | None
    ) -> Self:
        sides = cls.sides(augment)
        present = {
            "static" if part.are_images else "events" for part in (data.train, data.static) if part
        }
        absent = sides.keys() - present
        if absent and (isinstance(augment, Mapping) or absent == sides.keys()):
            raise InputError(f"augment would do nothing for {min(absent)}: this run has none")
        if pictures is not None and "static" in sides:
            raise InputError(
                "a teacher must see each image as the student does, which a transform of your own "
                "cannot ensure: give augment as a dict with the key events alone"
            )
        return cls(**sides, preprocessing=replace(preprocessing, transform=None))

    def __call__(self, examples: Examples, chosen: np.ndarray, seed: list[int]) -> Tensor:
        """Return `examples.scaled(chosen)`, transformed with draws that follow from `seed`."""
        side = "static" if examples.are_images else "events"
        if (transform := getattr(self, side)) is None:
            return self._fetched(examples, chosen, seed, None)
        with _seeded(seed), reading(f"augment for {side}"):
            if _takes_events(transform):
                return self._fetched(examples, chosen, seed, transform)
            batch = self._fetched(examples, chosen, seed, None)
            if examples.are_images and batch.ndim == 5:  # the same image at every time step
                return _each(transform, batch[:, 0])[:, None].expand_as(batch)
            return _each(transform, batch)

    def _fetched(
        self, examples: Examples, chosen: np.ndarray, seed: list[int], transform: Transform | None
    ) -> Tensor:
        """Windows are drawn anew from their recordings, and events to transform are read anew."""
        if windows := examples.source.collection.windows:
            random = np.random.default_rng(seed)
            samples = [drawn(windows[examples.ids[index]], random) for index in chosen]
        elif transform is None:
            return examples.scaled(chosen)
        else:
            read = [examples.read(index) for index in chosen]
            if not all(isinstance(one, Recording) for one in read):
                raise InputError("tonic's transforms need events, and these samples have none")
            samples = [(self.preprocessing.place(one), 1) for one in read]
        frames = [
            self.preprocessing.frames(_transformed(one, transform) if transform else one, weight)
            for one, weight in samples
        ]
        return examples.source.finish(send(np.stack(frames), examples.device))


def _transformed(placed: Recording, transform: Transform) -> Recording:
    assert placed.sensor is not None
    events = transform(placed.events.copy()) if len(placed.events) else placed.events
    if not getattr(events, "dtype", np.dtype(float)).names:
        raise InputError("a tonic transform must return events: leave the framing to the run")
    # A transform may jitter times out of order, or move events off the sensor.
    moved = View(placed.sensor, (0, 0, *placed.sensor))(events[[*"txyp"]].astype(EVENT))
    return placed._replace(events=moved[np.argsort(moved["t"], kind="stable")])


def _takes_events(transform: Any) -> bool:
    """Return whether a transform is tonic's, or is composed of any that are."""
    is_tonics = any(kind.__module__.startswith("tonic.") for kind in type(transform).__mro__)
    return is_tonics or any(map(_takes_events, getattr(transform, "transforms", ())))


def _each(transform: Transform, batch: Tensor) -> Tensor:
    results = [torch.as_tensor(transform(sample)) for sample in batch]
    if other := [result.shape for result in results if result.shape != batch.shape[1:]]:
        raise InputError(
            f"it must keep the shape {list(batch.shape[1:])}, but gave {list(other[0])}"
        )
    return torch.stack(results).to(batch)


@contextmanager
def _seeded(seed: list[int]) -> Iterator[None]:
    """Seed the global generators, which transforms draw from, and restore them afterwards."""
    before = python_random.getstate(), np.random.get_state()
    number = int(np.random.default_rng(seed).integers(2**32))
    with torch.random.fork_rng(devices=[]):
        python_random.seed(number), np.random.seed(number)
        torch.default_generator.manual_seed(number)
        try:
            yield
        finally:
            python_random.setstate(before[0]), np.random.set_state(before[1])
