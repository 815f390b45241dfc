"""A box and a class for each object in an image."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from PIL import Image
from pydantic import Field
from torch import Tensor

from event_transfer.analysis.confusion import Confusion
from event_transfer.analysis.figures import figure_paths
from event_transfer.analysis.samples import draw_boxes, with_boxes
from event_transfer.atomic import new_folder
from event_transfer.data.cache import Loaded, each, short_hash
from event_transfer.data.collection import Collection, Sample, class_names, name_key
from event_transfer.data.examples import Examples
from event_transfer.data.loader import Loader, Sampling
from event_transfer.data.loader.augment import Augmentation
from event_transfer.data.loader.boxes import BoxLoader
from event_transfer.data.splits.prepare import PairedData
from event_transfer.engine.detections import (
    CONFIDENT,
    RANKED,
    coco_library,
    coco_scores,
    detect,
    detect_all,
    mean_average_precision,
)
from event_transfer.engine.task import Outcome
from event_transfer.errors import InputError, some
from event_transfer.losses import DetectionLoss
from event_transfer.models import Cells, Detector, Network
from event_transfer.models.stages import Sizes
from event_transfer.models.teacher import Teacher
from event_transfer.problems.base import Problem
from event_transfer.settings import setting


class Detection(Problem):
    """The score is COCO's mean average precision, over IoUs from 0.5 to 0.95."""

    title = "detection"
    network, measure, looks, counted = Detector, "map", 2, "boxes of"
    has_embedding = takes_any_teacher = False
    alphas: ClassVar = {"l2": 0.1, "squared": 10.0}

    class Settings(Problem.Settings):
        crop: Annotated[int, Field(ge=64, multiple_of=32)] | None = setting(
            None, "Trains on random windows of this side, in place of whole images."
        )

    def fixed(self) -> dict[str, tuple[Any, str]]:
        return {
            "split": ("samples", "a detector is tested on images of the classes that it knows"),
            "distill": ("sad", "a detector's logits are not distilled"),
            "teacher_size": (None, "a detector's teacher sees the student's images"),
        }

    def check(self) -> None:
        coco_library()
        if (self.settings.crop or 0) > self.settings.size:
            raise InputError(
                f"crop = {self.settings.crop} is larger than size = {self.settings.size}"
            )

    def check_data(self, data: PairedData) -> None:
        for part in ("train", "val", "test"):
            if examples := getattr(data, part):
                _check_boxes(examples, f"of the {part} part")

    def class_names(self, data: PairedData) -> list[str]:
        return data.train.collection.names

    def targets(self, examples: Examples) -> list[np.ndarray]:
        return examples.boxes

    def label_marks(self, samples: Collection) -> dict[str, str]:
        return {"labels": short_hash([samples.names, [b.tolist() for b in samples.boxes.values()]])}

    def counts(self, examples: Examples) -> Counter[str]:
        names = examples.collection.names
        return Counter(names[int(label)] for boxes in examples.boxes for label in boxes[:, 0])

    def to_score(self, inputs: Loaded, rows: list[int], classes: list[str]) -> Examples:
        # Boxes give their classes by number, so any names must be the model's, in its order.
        images, numbers = inputs.collection, list(map(str, range(len(classes))))
        names = list(map(name_key, images.names))
        unnamed = classes == numbers and len(names) <= len(classes)
        if not unnamed and names not in (numbers[: len(names)], list(map(name_key, classes))):
            raise InputError(
                f"{images.root} has the classes {some(images.names)}; "
                f"the model knows {some(classes)}"
            )
        examples = Examples(inputs, rows, class_names(images.samples))
        _check_boxes(examples, "to be scored")
        return examples

    def loader(
        self, data: PairedData, preprocessing: Any, device: torch.device, pictures: Examples | None
    ) -> Loader:
        drawn = self.settings.pick(Sampling, balanced=False), self.settings.pick(Augmentation)
        return BoxLoader(data, *drawn, device, self.settings.crop, taught=pictures is not None)

    def draw_data(self, loader: Loader, count: int, path: Path) -> None:
        draw_boxes(loader.data.train, count, path)

    def criterion(self) -> DetectionLoss:
        return DetectionLoss()

    def outcome(self, output: Cells, labels: Tensor) -> Outcome:
        return Outcome(self.criterion().terms(output, labels), static_logits=output.logits)

    def loss(self, output: Cells, labels: Tensor) -> Tensor:
        return self.criterion()(output, labels)

    def validate(self, network: Network, examples: Examples) -> float:
        return mean_average_precision(detect_all(network, examples, RANKED), examples.boxes)

    def score(self, network: Network, examples: Examples) -> dict[str, Any]:
        """Also return the mAP `by_snr`, where the images are named as RanFH's: `SNR_-4_17.png`."""
        found, truth = detect_all(network, examples, RANKED), examples.boxes
        groups: dict[int, list[int]] = {}
        for index, name in enumerate(examples.ids):
            if (match := re.search(r"(?:^|/)SNR_(-?\d+)_[^/]*$", str(name))) and len(truth[index]):
                groups.setdefault(int(match[1]), []).append(index)
        by_snr = {
            str(snr): mean_average_precision([found[i] for i in rows], [truth[i] for i in rows])
            for snr, rows in sorted(groups.items())
        }
        return coco_scores(found, truth) | {"by_snr": by_snr}

    @staticmethod
    def predictions(
        network: Network, examples: Examples, threshold: float | None, draw: Path | None
    ) -> list[dict[str, Any]]:
        boxes = detect_all(network, examples, CONFIDENT if threshold is None else threshold)
        found = dict(zip(examples.ids, boxes, strict=True))
        if draw is not None:
            _draw(examples.collection, found, network.class_names, draw)
        return [
            {
                "file": file,
                "label": network.class_names[int(label)],
                "confidence": score,
                "box": (np.tile(size, 2) * corners).round(2).tolist(),
            }
            for (file, rows), size in zip(found.items(), examples.facts["size"], strict=True)
            for label, *corners, score in rows.tolist()
        ]

    def confusion(self, network: Network, examples: Examples) -> Confusion:
        found = detect_all(network, examples, CONFIDENT)
        return Confusion.of_boxes(examples.boxes, found, network.class_names)

    def annotated(
        self, view: np.ndarray, output: Cells, file: str | int, label: str, names: list[str]
    ) -> tuple[np.ndarray, str]:
        image = Image.fromarray((255 * view).round().astype(np.uint8))
        drawn = with_boxes(image, detect(output)[0].detach().cpu().numpy(), names)
        return np.asarray(drawn) / 255, PurePosixPath(str(file)).name

    def teacher_recipe(self) -> tuple[str, dict[str, Any]]:
        alike = self.settings.model_dump(include={"crop", "zoom", "rotate"})
        return self.settings.recipe, alike | {"lr": 0.01, "warmup": 0.03}

    def usual_stages(
        self, student: Network, mine: Sizes, teacher: Teacher, theirs: Sizes
    ) -> list[tuple[str, str]]:
        return list(zip(student.backbone.distilled, teacher.body.distilled, strict=True))  # type: ignore[arg-type]

    def teacher_pictures(self, data: PairedData, images: Collection, size: int) -> Examples:
        if size != self.settings.size:
            raise InputError(f"the teacher was trained at {size} px, not {self.settings.size}")
        return data.train


def _check_boxes(examples: Examples, which: str) -> None:
    if not any(map(len, examples.boxes)):
        raise InputError(f"{examples.collection.root}: no image {which} has a box")


def _draw(
    images: Collection, found: dict[str | int, np.ndarray], names: list[str], folder: Path
) -> None:
    def draw(sample: Sample) -> None:
        drawn = with_boxes(images.read(sample), found[sample.id], names)
        drawn.save(targets[sample.id], compress_level=1)

    with new_folder(folder) as partial:
        targets = dict(zip(found, figure_paths(found, partial), strict=True))
        list(each(draw, images, "drawing"))
