"""What all classifiers share: the input they take and the output they give."""

from typing import NamedTuple

from torch import Tensor, nn

from event_transfer.errors import InputError


class Output(NamedTuple):
    """`logits` `[T, B, K]`, whose time mean is the prediction, and `embedding` `[T, B, D]`."""

    logits: Tensor
    embedding: Tensor


class Backbone(nn.Module):
    """Maps frames `[T, B, C, H, W]` to features `[T, B, width]` and an embedding `[T, B, D]`."""

    width: int


class Classifier(nn.Module):
    """A spiking backbone and a linear head.

    A model from `load_model` also knows its `class_names` and `preprocessing`.
    """

    class_names: list[str]
    preprocessing: dict[str, object]

    def __init__(self, backbone: Backbone, num_classes: int, frame: tuple[int, int, int]) -> None:
        super().__init__()
        self.backbone, self.frame = backbone, frame
        self.head = nn.Linear(backbone.width, num_classes)

    def forward(self, frames: Tensor) -> Output:
        if frames.shape[2:] != self.frame or not frames.numel():
            expected = ", ".join(map(str, self.frame))
            raise InputError(f"expected frames [T, B, {expected}]; got {list(frames.shape)}")
        features, embedding = self.backbone(frames.to(self.head.weight.dtype))
        return Output(self.head(features), embedding)
