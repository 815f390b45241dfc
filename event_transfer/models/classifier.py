"""A network that gives one class for each sample."""

from typing import NamedTuple

from torch import Tensor, nn

from event_transfer.errors import InputError
from event_transfer.models.design import Design
from event_transfer.models.network import Backbone, Network


class Output(NamedTuple):
    """`logits` `[T, B, K]`, whose time mean is the prediction, and `embedding` `[T, B, D]`."""

    logits: Tensor
    embedding: Tensor


class Classifier(Network):
    """A backbone and a linear head."""

    def __init__(self, backbone: Backbone, num_classes: int, design: Design) -> None:
        super().__init__(backbone, design.frame, design.spiking)
        self.head = nn.Linear(backbone.width, num_classes)

    def forward(self, frames: Tensor) -> Output:
        if frames.shape[2:] != self.frame or not frames.numel():
            expected = ", ".join(map(str, self.frame))
            raise InputError(f"expected frames [T, B, {expected}]; got {list(frames.shape)}")
        features, embedding = self.backbone(frames.to(self.head.weight.dtype))
        return Output(self.head(features), embedding)
