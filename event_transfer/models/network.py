"""What classifiers and detectors share."""

import copy
from dataclasses import asdict
from typing import Any, ClassVar, Self
from unittest.mock import patch

import torch
from torch import Tensor, nn

from event_transfer.errors import InputError
from event_transfer.models.design import Design
from event_transfer.nn import LIF, SpikeConv, Spiking, hooked, recomputed, rectify, silu


class Backbone(nn.Module):
    """The part of a network that maps frames `[T, B, C, H, W]` to what its head takes.

    A classifier's backbone returns features `[T, B, width]`, and the embedding `[T, B, D]` on which
    two streams are aligned. To write your own, subclass this with a constructor that takes a
    `Design` or nothing, and give the class to `create_model`. Its `forward` may return the features
    alone, in any shape `[T, B, ...]`, and it need not set `width`.

    A backbone is `fusable` if it is made of this package's layers, and `own` if it is the user's
    code. `neurons` is the class of its layers that fire. `distilled` names the stages whose maps
    are distilled, where a paper chooses them.
    """

    width: int
    fusable = True
    own = False
    recompute = False
    recomputed: frozenset[nn.Module] = frozenset()  # these layers are, even without `recompute`
    calls_run = True  # `recompute` can only reach the layers that are called through `run`
    neurons: type[nn.Module] = Spiking
    distilled: tuple[str, ...] = ()

    def run(self, layer: nn.Module, *inputs: Any) -> Any:
        """Call one of the layers. With `recompute`, only its inputs are kept for the way back."""
        if self.recompute or layer in self.recomputed:
            return recomputed(layer, *inputs, random=self.own)
        return layer(*inputs)

    def takes_int8(self) -> bool:
        """Return whether it has convolutions that are known to get nothing but binary spikes."""
        layers = list(self.modules())
        binary = all(isinstance(m.neuron, LIF) for m in layers if isinstance(m, Spiking))
        return binary and not self.own and any(isinstance(m, SpikeConv) for m in layers)


class Network(nn.Module):
    """A backbone and a head, for frames of the shape `frame`.

    `description` holds the arguments with which `create_model` builds the same network again. Its
    `name` is None where the network is the user's own code.

    A network from `load_model` also knows its `class_names`, its `recipe`, and its `preprocessing`,
    which turns events or an image into its input. `learned_from` is then its run, which tells
    what it has seen.
    """

    predicted: ClassVar[tuple[str, ...]]  # the names of the tensors that `predict` returns
    size_multiple: ClassVar[int] = 1  # this must divide the sides of a frame
    takes_any_size: ClassVar[bool] = False  # otherwise pictures are resized to `frame` for it

    num_classes: int
    class_names: list[str]
    preprocessing: Any
    recipe: str
    learned_from: Any = None

    def __init__(self, backbone: Backbone, design: Design) -> None:
        super().__init__()
        self.backbone, self.design, self.frame = backbone, design, design.frame
        activations = (getattr(layer, "neuron", None) for layer in self.neuron_layers().values())
        self.spiking = not backbone.fusable or any(f not in (rectify, silu) for f in activations)
        settings = asdict(design)
        self.description: dict[str, Any] = {"name": None} | settings.pop("choice") | settings

    def make_head(self, num_classes: int) -> None:
        """Make the layers that score the classes anew, for this many classes."""
        raise NotImplementedError

    def predict(self, frames: Tensor) -> tuple[Tensor, ...]:
        """Return the tensors that `predicted` names, with no time axis. The first is the logits."""
        raise NotImplementedError

    def use_binary_spikes(self, binary: bool = True) -> None:
        """Send integer spikes as binary ones in evaluation, or refuse if this network cannot."""
        if binary:
            raise InputError("only SpikeYOLO has integer spikes to make binary, with neuron = ilif")

    def fuse(self, fused: bool, int8: bool = False) -> None:
        """Choose between compiled kernels and plain operations.

        `int8` is for the fused path in bf16, on a CPU that `has_int8`. It has no effect unless the
        backbone `takes_int8`.
        """
        int8 = int8 and self.backbone.takes_int8()
        for module in self.modules():
            if isinstance(module, Spiking):
                module.fused = fused
            elif isinstance(module, SpikeConv):
                module.int8 = int8

    def neuron_layers(self) -> dict[str, nn.Module]:
        """Return the backbone's layers of neurons, by their names in it."""
        named = self.backbone.named_modules()
        return {name: layer for name, layer in named if isinstance(layer, self.backbone.neurons)}

    def probe(self) -> Self:
        """Return a frozen, unfused copy to hook and measure, which leaves this one as it is."""
        probe = copy.deepcopy(self).eval().requires_grad_(False)
        probe.fuse(False)
        return probe

    def recomputable_layers(self, frames: Tensor) -> list[nn.Module]:
        """Return the layers that the backbone calls through `run`, in their order."""
        probe = self.probe()
        originals = dict(zip(probe.modules(), self.modules(), strict=True))
        with patch.object(probe.backbone, "run", wraps=probe.backbone.run) as run, torch.no_grad():
            probe(frames)
        called = (call.args[0] for call in run.call_args_list)
        return [originals[layer] for layer in called if layer in originals]

    def trainable_copy(self, num_classes: int) -> Self:
        """Return an unfrozen copy on the CPU, with a new head if the number of classes differs."""
        network = copy.deepcopy(self)
        if num_classes != self.num_classes:
            network.make_head(num_classes)
        network.use_binary_spikes(False)
        for name in ("class_names", "preprocessing", "recipe"):  # these were of its last training
            vars(network).pop(name, None)
        return network.cpu().float().train().requires_grad_()

    def count_neurons(self, side: int | None = None) -> int:
        """Count the fusable neurons that one frame passes through, or a crop with this side."""
        if not self.backbone.fusable:
            return 0
        counts: list[int] = []
        probe, (channels, size, _) = self.probe(), self.frame
        counting = hooked(probe.neuron_layers(), lambda _, x, __: counts.append(x.numel()))
        with counting, torch.no_grad():
            probe(next(self.parameters()).new_zeros(1, 1, channels, side or size, side or size))
        return sum(counts)
