"""One class for each recording or image."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from event_transfer.analysis.confusion import Confusion
from event_transfer.analysis.mistakes import Mistake, Mistakes
from event_transfer.analysis.samples import as_picture, draw_pairs
from event_transfer.data.cache import Loaded
from event_transfer.data.collection import Collection, class_names, name_key
from event_transfer.data.examples import Examples, in_batches
from event_transfer.data.loader import Loader, Sampling
from event_transfer.data.loader.augment import Augmentation
from event_transfer.data.loader.own_transforms import OwnTransforms
from event_transfer.data.loader.paired import PairedLoader
from event_transfer.data.loader.sliding import Sliding, TimeMix
from event_transfer.data.splits.prepare import PairedData
from event_transfer.engine.runtime import device_type
from event_transfer.engine.scoring import class_logits
from event_transfer.engine.task import Outcome
from event_transfer.errors import InputError, some
from event_transfer.inputs.images import load_colours
from event_transfer.losses import TETLoss, TimeMeanLoss
from event_transfer.losses.distillation import ALPHAS
from event_transfer.models import Classifier, Network, Output
from event_transfer.models.stages import Sizes, pair_by_size, stages
from event_transfer.models.teacher import Teacher
from event_transfer.own import loaded, or_own
from event_transfer.problems.base import Problem
from event_transfer.settings import Mark, Need, setting

Transform = or_own(None)
# SAD-SNN's recipe for its teachers.
_TEACHER = {"optimiser": "sgd", "lr": 0.025, "weight_decay": 5e-4, "schedule": "half", "warmup": 0}


class Classification(Problem):
    """The prediction is the class with the largest logit, as a mean over time."""

    title = "classification"
    network, measure, looks, counted = Classifier, "accuracy", 8, "class"
    has_embedding = takes_any_teacher = True
    alphas: ClassVar = ALPHAS

    class Settings(Problem.Settings):
        events_per_class: NonNegativeInt | None = setting(
            None, "Trains on this many labelled samples of each class, and validates on none."
        )
        balanced: bool = setting(False, "Draws each class equally often.")
        loss: Literal["tet", "mean"] = setting(
            "tet",
            "`tet`, for temporal efficient training (TET), classifies at every time step. `mean` "
            "classifies the logits' time mean.",
        )
        event_drop: bool = setting(False, "Drops events at random, as EventDrop does.")
        event_mix: bool = setting(False, "Mixes pairs of samples and labels, as EventMix does.")
        augment: Transform = setting(  # type: ignore[valid-type]
            None, "A random transform of your own, which runs at every step."
        )
        cuda_graph: bool = setting(
            False,
            "Replays each step as one CUDA graph.",
            Need("runs on a GPU", lambda job: device_type(job.config.device) == "cuda"),
            Mark.INCIDENTAL,
        )

    def check(self) -> None:
        if self.settings.teacher and self.settings.event_mix:
            raise InputError("event_mix cannot be used with a teacher, which sees unmixed pictures")
        OwnTransforms.sides(loaded(self.settings.augment, "augment"))

    def check_data(self, data: PairedData) -> None:
        if len(data.classes) < 2:
            found = f"only {data.classes[0]}" if data.classes else "none"
            where = (data.train or data.static or data.test).collection.root or "the dataset"
            raise InputError(f"{where}: training needs 2 classes or more; found {found}")

    def class_names(self, data: PairedData) -> list[str]:
        return data.classes

    def targets(self, examples: Examples) -> np.ndarray:
        return examples.labels

    def counts(self, examples: Examples) -> Counter[str]:
        return Counter(examples.classes[label] for label in examples.labels)

    def to_score(self, inputs: Loaded, rows: list[int], classes: list[str]) -> Examples:
        present = class_names(inputs.collection.samples[row] for row in rows)
        known = set(map(name_key, classes))
        if strangers := [name for name in present if name_key(name) not in known]:
            raise InputError(f"the model has no class {some(strangers)}; it knows {some(classes)}")
        return Examples(inputs, rows, classes)

    def loader(
        self, data: PairedData, preprocessing: Any, device: torch.device, pictures: Examples | None
    ) -> Loader:
        settings = self.settings
        sliding = (
            TimeMix(settings.time_steps)
            if settings.sliding == "time-mix"
            else Sliding(settings.sliding, settings.sliding_end)
        )
        own = OwnTransforms.of(loaded(settings.augment, "augment"), data, preprocessing, pictures)
        drawn = settings.pick(Sampling), settings.pick(Augmentation)
        return PairedLoader(data, *drawn, sliding, device, pictures, own, preprocessing)

    def draw_data(self, loader: Loader, count: int, path: Path) -> None:
        assert isinstance(loader, PairedLoader)
        if loader.data.train.are_images:
            raise InputError(f"{self.settings.recipe} has no recordings to draw")
        draw_pairs(loader, count, path)

    def criterion(self) -> TETLoss:
        if self.settings.loss == "tet":
            return TETLoss()
        each_step = self.settings.teacher and self.settings.distill == "temporal"
        return TETLoss(mse_weight=0) if each_step else TimeMeanLoss()

    def outcome(self, output: Output, labels: Tensor) -> Outcome:
        losses = {"event": self._criterion(output.logits, labels)}
        metrics = {"train_accuracy": batch_accuracy(output.logits, labels)}
        return Outcome(losses, metrics, static_logits=output.logits)

    def loss(self, output: Output, labels: Tensor) -> Tensor:
        return TimeMeanLoss()(output.logits, labels)

    def validate(self, network: Network, examples: Examples) -> float:
        return float((class_logits(network, examples).argmax(1).numpy() == examples.labels).mean())

    @staticmethod
    def predictions(
        network: Network, examples: Examples, threshold: float | None, draw: Path | None
    ) -> list[dict[str, Any]]:
        if draw is not None:
            raise InputError(
                "only a detector has boxes to draw, and only a long recording a timeline"
            )
        scores, labels = class_logits(network, examples).softmax(1).max(1)
        names = [network.class_names[label] for label in labels.tolist()]
        return [
            {"file": file, "label": name if score > (threshold or 0) else None, "confidence": score}
            for file, name, score in zip(examples.ids, names, scores.tolist(), strict=True)
        ]

    def confusion(self, network: Network, examples: Examples) -> Confusion:
        predicted = class_logits(network, examples).argmax(1).numpy()
        return Confusion.of(examples.labels, predicted, network.class_names)

    def mistakes(
        self, network: Network, examples: Examples, order: np.ndarray, most: int
    ) -> Mistakes:
        found: list[Mistake] = []
        for chosen in in_batches(order, 8 * most):
            some_of = examples.where(chosen)
            some_of.to(examples.device)
            rows = self.predictions(network, some_of, None, None)
            for index, (row, label) in enumerate(zip(rows, some_of.labels, strict=True)):
                if row["label"] != (true := examples.classes[label]):
                    view = as_picture(some_of.scaled(np.array([index]))[0].cpu().numpy())
                    found.append(Mistake(view, row["file"], true, row["label"], row["confidence"]))
            if len(found) >= most:
                break
        return Mistakes(found[:most])

    def annotated(
        self, view: np.ndarray, output: Output, file: str | int, label: str, names: list[str]
    ) -> tuple[np.ndarray, str]:
        return view, f"{label}\n→ {names[output.logits.mean(0).argmax()]}"

    def teacher_recipe(self) -> tuple[str, dict[str, Any]]:
        return "images", _TEACHER

    def usual_stages(
        self, student: Network, mine: Sizes, teacher: Teacher, theirs: Sizes
    ) -> list[tuple[str, str]]:
        last = stages(student.backbone, mine), stages(teacher.body, theirs)
        return pair_by_size(*last, same_input=teacher.size == self.settings.size)

    def teacher_pictures(self, data: PairedData, images: Collection, size: int) -> Examples:
        rows = (data.static or data.train).rows
        # Enlarging small images would only cost memory: the teacher resizes each batch.
        tried = (images.samples[row] for row in rows[:: -(-len(rows) // 50)])
        side = min(size, max(max(images.read(sample).size) for sample in tried))
        return Examples(load_colours(images, side), rows.tolist(), data.classes)

    @cached_property
    def _criterion(self) -> TETLoss:
        return self.criterion()


def batch_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the accuracy of logits `[T, B, K]`, for labels `[B]` or probabilities `[B, K]`."""
    classes = labels.argmax(1) if labels.ndim == 2 else labels
    return (logits.detach().mean(0).argmax(1) == classes).float().mean()
