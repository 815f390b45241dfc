"""What all classifiers share: the input they take and the output they give."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from event_transfer.errors import InputError
from event_transfer.nn import SpikeConv, Spiking, recomputed


class Output(NamedTuple):
    """`logits` `[T, B, K]`, whose time mean is the prediction, and `embedding` `[T, B, D]`."""

    logits: Tensor
    embedding: Tensor


class Backbone(nn.Module):
    """Maps frames `[T, B, C, H, W]` to features `[T, B, width]` and an embedding `[T, B, D]`.

    It is `fusable` if it is made of this package's layers.
    """

    width: int
    fusable = True
    recompute = False

    def run(self, layer: nn.Module, *inputs: Any) -> Any:
        """Call one of the layers. With `recompute`, only its inputs are kept for the way back."""
        return recomputed(layer, *inputs) if self.recompute else layer(*inputs)


class Classifier(nn.Module):
    """A backbone and a linear head.

    A model from `load_model` also knows its `class_names`, and its `preprocessing`, which turns
    events or an image into its input.
    """

    class_names: list[str]
    preprocessing: Callable[[Any], Any]

    def __init__(
        self, backbone: Backbone, num_classes: int, frame: tuple[int, int, int], spiking: bool
    ) -> None:
        super().__init__()
        self.backbone, self.frame, self.spiking = backbone, frame, spiking
        self.head = nn.Linear(backbone.width, num_classes)

    def fuse(self, fused: bool, int8: bool = False) -> None:
        """Choose the path. `int8` is for the fused path in bf16, on a CPU that `has_int8`."""
        for module in self.modules():
            if isinstance(module, Spiking):
                module.fused = fused
            elif isinstance(module, SpikeConv):
                module.int8 = int8

    def probe(self) -> "Classifier":
        """A frozen, unfused copy to hook and measure, which leaves this one as it is."""
        probe = copy.deepcopy(self).eval().requires_grad_(False)
        probe.fuse(False)
        return probe

    def count_neurons(self) -> int:
        """How many neurons that could be fused one frame passes through."""
        if not self.backbone.fusable:
            return 0
        counts: list[int] = []
        probe = self.probe()
        for module in probe.modules():
            if isinstance(module, Spiking):
                module.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel()))
        with torch.no_grad():
            probe(self.head.weight.new_zeros(1, 1, *self.frame))
        return sum(counts)

    def forward(self, frames: Tensor) -> Output:
        if frames.shape[2:] != self.frame or not frames.numel():
            expected = ", ".join(map(str, self.frame))
            raise InputError(f"expected frames [T, B, {expected}]; got {list(frames.shape)}")
        features, embedding = self.backbone(frames.to(self.head.weight.dtype))
        return Output(self.head(features), embedding)
