"""Networks by name."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import torch
from torch import nn

from event_transfer.errors import InputError, check_choice
from event_transfer.models.classifier import Backbone, Classifier, Output
from event_transfer.models.jelly import SpikingJellyBackbone, sew_resnet18, spikformer
from event_transfer.models.resnet import ResNet18
from event_transfer.models.scnn import SCNN
from event_transfer.models.vgg import VGG
from event_transfer.nn import Statistics

__all__ = ["MODELS", "Classifier", "Output", "check_model", "create_model"]


class Architecture(NamedTuple):
    backbone: Callable[[int, int, Statistics], Backbone]
    usual_size: int
    smallest_size: int


MODELS = {
    "vggsnn": Architecture(partial(VGG, [(64, 128), (256, 256), (512, 512), (512, 512)]), 48, 16),
    "resnet18": Architecture(ResNet18, 48, 9),
    "scnn": Architecture(SCNN, 28, 16),
    "small": Architecture(partial(VGG, [(32,), (64,), (128,)]), 34, 8),
    "sew-resnet18": Architecture(sew_resnet18, 48, 9),
    "spikformer": Architecture(spikformer, 48, 16),
}


def check_model(name: str, size: int | None) -> None:
    check_choice("model", name, MODELS)
    if size is not None and size < (smallest := MODELS[name].smallest_size):
        raise InputError(f"{name} needs a size of at least {smallest}; got {size}")


def create_model(
    name: str | nn.Module,
    num_classes: int,
    *,
    size: int | None = None,
    channels: int = 2,
    norm: Statistics = "step",
    fused: bool = True,
    recompute: bool = False,
    time_steps: int = 2,
) -> Classifier:
    """A new network for frames `[T, B, channels, size, size]`, with any T and B.

    `size` defaults to the network's usual one. `norm="merged"` takes BatchNorm statistics over time
    and batch together. `fused=False` uses plain PyTorch operations and compiles nothing.
    `recompute=True` saves memory by running each layer again in the backward pass.

    In place of a name, a spikingjelly network that maps frames to features `[T, B, ...]` becomes
    the backbone. It needs a `size`, is tried out on `time_steps` frames, and runs as it is.
    """
    check_choice("norm", norm, get_args(Statistics))
    if isinstance(name, nn.Module):
        if size is None:
            raise InputError("a network of your own needs a size")
        backbone: Backbone = SpikingJellyBackbone(name, channels, size, time_steps)
    else:
        check_model(name, size)
        size = size or MODELS[name].usual_size
        backbone = MODELS[name].backbone(channels, size, norm)
    if recompute and not backbone.fusable:
        raise InputError("recompute does not work on spikingjelly's layers: use a smaller batch")
    backbone.recompute = recompute
    model = Classifier(backbone, num_classes, (channels, size, size))
    model.fuse(fused)
    # A user's own layers may count on the usual layout.
    return model if isinstance(name, nn.Module) else model.to(memory_format=torch.channels_last)
