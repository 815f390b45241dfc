"""What classifiers and detectors share."""

import copy
from typing import Any, Self

import torch
from torch import nn

from event_transfer.nn import SpikeConv, Spiking, recomputed


class Backbone(nn.Module):
    """Maps frames `[T, B, C, H, W]` to what a head takes.

    A classifier's gives features `[T, B, width]` and an embedding `[T, B, D]`. It is `fusable` if
    it is made of this package's layers, and `neurons` is the class of those that fire.
    `distilled` names its stages for SAD, where a paper does.
    """

    width: int
    fusable = True
    recompute = False
    neurons: type[nn.Module] = Spiking
    distilled: tuple[str, ...] = ()

    def run(self, layer: nn.Module, *inputs: Any) -> Any:
        """Call one of the layers. With `recompute`, only its inputs are kept for the way back."""
        return recomputed(layer, *inputs) if self.recompute else layer(*inputs)


class Network(nn.Module):
    """A backbone and a head, for frames of the shape `frame`.

    One from `load_model` also knows its `class_names`, its `recipe`, and its `preprocessing`, which
    turns events or an image into its input.
    """

    class_names: list[str]
    preprocessing: Any
    recipe: str | None

    def __init__(self, backbone: Backbone, frame: tuple[int, int, int], spiking: bool) -> None:
        super().__init__()
        self.backbone, self.frame, self.spiking = backbone, frame, spiking

    def fuse(self, fused: bool, int8: bool = False) -> None:
        """Choose the path. `int8` is for the fused path in bf16, on a CPU that `has_int8`."""
        for module in self.modules():
            if isinstance(module, Spiking):
                module.fused = fused
            elif isinstance(module, SpikeConv):
                module.int8 = int8

    def neuron_layers(self) -> dict[str, nn.Module]:
        """By their names in the backbone."""
        named = self.backbone.named_modules()
        return {name: layer for name, layer in named if isinstance(layer, self.backbone.neurons)}

    def probe(self) -> Self:
        """A frozen, unfused copy to hook and measure, which leaves this one as it is."""
        probe = copy.deepcopy(self).eval().requires_grad_(False)
        probe.fuse(False)
        return probe

    def count_neurons(self, side: int | None = None) -> int:
        """How many neurons that could be fused one frame passes through, or a crop of that side."""
        if not self.backbone.fusable:
            return 0
        counts: list[int] = []
        probe, (channels, size, _) = self.probe(), self.frame
        for layer in probe.neuron_layers().values():
            layer.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel()))
        with torch.no_grad():
            probe(next(self.parameters()).new_zeros(1, 1, channels, side or size, side or size))
        return sum(counts)
