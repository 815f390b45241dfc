"""What a job asks of its problem."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, model_validator
from torch import Tensor, nn

from event_transfer.analysis.confusion import Confusion
from event_transfer.analysis.mistakes import Mistakes
from event_transfer.data.cache import Loaded, short_hash
from event_transfer.data.collection import Collection
from event_transfer.data.examples import Examples
from event_transfer.data.loader import Loader
from event_transfer.data.splits.prepare import PairedData
from event_transfer.engine.task import Outcome
from event_transfer.errors import NotApplicable
from event_transfer.models import Network
from event_transfer.models.stages import Sizes
from event_transfer.models.teacher import Teacher
from event_transfer.settings import Part, Portion, Seed, Share, setting


class Problem(Part, ABC):
    """`network` is the kind of network that solves it, and `measure` the key of its main score.

    `alphas` has the usual weight of spatial-activation distillation (SAD) for each reduction.
    `looks` is how many samples a report shows with their heat maps, and `counted` heads the table
    of `counts`. Unless the problem `takes_any_teacher`, a teacher must be one of our networks.
    """

    network: ClassVar[type[Network]]
    measure: ClassVar[str]
    alphas: ClassVar[Mapping[str, float]]
    looks: ClassVar[int]
    counted: ClassVar[str]
    has_embedding: ClassVar[bool]
    takes_any_teacher: ClassVar[bool]

    class Settings(Part.Settings):
        split: Literal["samples", "classes"] = setting(
            "samples", "`classes` tests on the last classes, in few-shot episodes."
        )
        test_share: Share = setting(
            0.1, "The share of each class that is cut for testing, if the dataset has no test part."
        )
        val_share: Share = setting(0.0, "The share that is cut for validation in the same way.")
        split_seed: Seed = setting(0, "The seed of those cuts.")
        event_share: Portion = setting(1.0, "Trains on this share of each class.")
        score_on: Literal["test", "val"] = setting(
            "test",
            "`val` scores the last epoch on the validation part, and leaves the test unscored.",
        )
        shift: NonNegativeInt = setting(0, "Shifts each sample by up to this many pixels each way.")
        rotate: NonNegativeFloat = setting(
            0.0, "Rotates each sample by up to this many degrees each way."
        )
        zoom: Share = setting(0.0, "Scales each sample by up to this share each way.")
        flip: bool = setting(False, "Mirrors half of the samples.")
        nda: bool = setting(False, "Adds a random shift, rotation or shear, as NDA does.")

        @model_validator(mode="after")
        def _something_to_train_on(self) -> Any:
            if self.test_share + self.val_share >= 1:
                raise ValueError("test_share and val_share leave nothing to train on")
            return self

    # The data

    def check(self) -> None:
        """Refuse what can be refused before any data is read."""

    def idle_cuts(self, samples: Collection) -> dict[str, str]:
        """Return the settings of the split that do nothing to these samples, with their readers."""
        own = {sample.part for sample in samples.samples}
        idle = {
            f"{part}_share": f"datasets that have no {word} part of their own"
            for part, word in (("test", "test"), ("val", "validation"))
            if part in own
        }
        if not own and self.settings.val_share:
            idle["val_share"] = "runs with labelled samples"
        if "test" in own and ("val" in own or not self.settings.val_share):
            idle["split_seed"] = "runs that cut a test or a validation part"
        return idle

    @abstractmethod
    def check_data(self, data: PairedData) -> None:
        """Refuse a split that cannot be trained on or scored."""

    @abstractmethod
    def class_names(self, data: PairedData) -> list[str]:
        """Return the names of the network's outputs."""

    @abstractmethod
    def targets(self, examples: Examples) -> Sequence[np.ndarray] | np.ndarray:
        """Return what the network is to answer for each example."""

    def label_marks(self, samples: Collection) -> dict[str, str]:
        """Return checksums of any labels that the samples' names and classes do not give."""
        intervals = [[one[:3] for one in listed] for listed in samples.intervals.values()]
        return {"labels": short_hash(intervals)} if intervals else {}

    @abstractmethod
    def counts(self, examples: Examples) -> Counter[str]:
        """Count the targets of each class."""

    @abstractmethod
    def to_score(self, inputs: Loaded, rows: list[int], classes: list[str]) -> Examples:
        """Return those rows, labelled for a trained network with these `classes`."""

    @abstractmethod
    def loader(
        self, data: PairedData, preprocessing: Any, device: torch.device, pictures: Examples | None
    ) -> Loader:
        """Return the batches of a run. `pictures` are a teacher's, if it has one."""

    @abstractmethod
    def draw_data(self, loader: Loader, count: int, path: Path) -> None:
        """Save a figure of some training samples."""

    # Training and scoring

    @abstractmethod
    def criterion(self) -> nn.Module:
        """Return the loss of one stream."""

    @abstractmethod
    def outcome(self, output: Any, labels: Tensor) -> Outcome:
        """Return the losses and metrics of a network's output for one stream."""

    @abstractmethod
    def loss(self, output: Any, labels: Tensor) -> Tensor:
        """Return a loss that is the same for every run, to compare their landscapes by."""

    @abstractmethod
    def validate(self, network: Network, examples: Examples) -> float:
        """Return the figure by which the best epoch is chosen."""

    def score(self, network: Network, examples: Examples) -> dict[str, Any]:
        """Return the `measure` and whatever else is measured, by name."""
        return {self.measure: self.validate(network, examples)}

    # Using a trained network

    @staticmethod
    @abstractmethod
    def predictions(
        network: Network, examples: Examples, threshold: float | None, draw: Path | None
    ) -> list[dict[str, Any]]:
        """Return the rows of `predict`."""

    @abstractmethod
    def confusion(self, network: Network, examples: Examples) -> Confusion:
        """Return how often each true class is taken for each class."""

    def mistakes(
        self, network: Network, examples: Examples, order: np.ndarray, most: int
    ) -> Mistakes:
        """Return the first misclassified examples in that order."""
        raise NotApplicable("the run is not scored by giving each sample one of its classes")

    @abstractmethod
    def annotated(
        self, view: np.ndarray, output: Any, file: str | int, label: str, names: list[str]
    ) -> tuple[np.ndarray, str]:
        """Return an example's RGB view and a title that show the network's answer to it."""

    # Teachers

    @abstractmethod
    def teacher_recipe(self) -> tuple[str, dict[str, Any]]:
        """Return the recipe and settings of a teacher that is trained first."""

    @abstractmethod
    def usual_stages(
        self, student: Network, mine: Sizes, teacher: Teacher, theirs: Sizes
    ) -> list[tuple[str, str]]:
        """Pair the modules that SAD compares, given the sizes of both networks' maps."""

    @abstractmethod
    def teacher_pictures(self, data: PairedData, images: Collection, size: int) -> Examples:
        """Return the training images in colour, in the run's order, for a teacher of that size."""
