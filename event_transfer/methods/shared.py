"""Transfer in which the static images are filmed, so that both streams can share one head."""

from contextlib import nullcontext
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from event_transfer.data.loader import Batch
from event_transfer.engine.task import Outcome
from event_transfer.losses.self_training import SelfTrainingLoss
from event_transfer.methods.kt import Transfer
from event_transfer.models import Classifier
from event_transfer.nn import statistics_kept
from event_transfer.problems import Problem
from event_transfer.settings import Need, setting


class Shared(Transfer):
    """Each difference from `kt` is a setting, so that it can be ablated.

    The films alone are enough to train on. Unlabelled recordings set BatchNorm's running
    statistics, and the network learns to keep its answers to them when they are augmented.
    """

    defaults: ClassVar = {
        "camera": "adaptive",
        "normalise": True,
        "shared_head": True,
        "event_statistics": True,
        "gates": "off",
        "sliding": "never",
    }
    learns_without_labels = True

    class Settings(Transfer.Settings):
        self_training: NonNegativeFloat = setting(
            1.0,
            "The weight of the loss on unlabelled recordings.",
            Need("runs with unlabelled recordings", lambda job: job.config.unlabelled),
        )

    def __init__(self, model: Classifier, problem: Problem) -> None:
        super().__init__(model, problem)
        self.self_training = (
            SelfTrainingLoss(model.num_classes) if self.settings.unlabelled else None
        )

    @property
    def may_skip_parameters(self) -> bool:
        """Without labelled recordings, a second head and learned coefficients have no use."""
        has_more = not self.settings.shared_head or self.loss.eta.requires_grad
        return has_more or super().may_skip_parameters

    def forward(self, batch: Batch) -> Outcome:
        # The unlabelled recordings are the many, and are not augmented, so theirs are the best.
        keeps = batch.unlabelled is not None and self.settings.event_statistics
        with statistics_kept(self.model) if keeps else nullcontext():
            outcome = self._on_films(batch) if batch.static is None else super().forward(batch)
        if self.self_training is None:
            return outcome
        loss = self.settings.self_training * self._on_unlabelled(batch, self.self_training)
        return outcome._replace(losses=outcome.losses | {"unlabelled": loss})

    def _on_films(self, batch: Batch) -> Outcome:
        outcome = self.problem.outcome(self.model(batch.inputs), batch.labels)
        return outcome._replace(losses={"static": outcome.losses["event"]})

    def _on_unlabelled(self, batch: Batch, loss: SelfTrainingLoss) -> Tensor:
        if batch.unlabelled is None:  # it is too early in the run
            return batch.inputs.new_zeros(())
        plain, augmented = batch.unlabelled
        with torch.no_grad():
            answers = self.model(plain).logits
        with statistics_kept(self.model):
            return loss(self.model(augmented).logits, answers)
