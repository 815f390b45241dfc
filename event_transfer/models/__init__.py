"""Networks by name."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import torch
from torch import nn

from event_transfer.errors import InputError, check_choice
from event_transfer.models.classifier import Classifier, Output
from event_transfer.models.design import Design
from event_transfer.models.detector import STRIDES, Cells, Detector
from event_transfer.models.jelly import SpikingJellyBackbone, sew_resnet18, spikformer
from event_transfer.models.network import Backbone, Network
from event_transfer.models.preactivation import PreActivationResNet
from event_transfer.models.pyramid import PyramidNet
from event_transfer.models.resnet import ResNet
from event_transfer.models.scnn import SCNN
from event_transfer.models.spikeyolo import spikeyolo
from event_transfer.models.vgg import VGG
from event_transfer.models.yolo import yolov5, yolov8
from event_transfer.nn import Statistics

__all__ = [
    "MODELS",
    "Cells",
    "Classifier",
    "Detector",
    "Network",
    "Output",
    "check_model",
    "create_model",
]


class Architecture(NamedTuple):
    """`teacher` is its usual one, where that is not the same architecture as an ANN."""

    backbone: Callable[[Design], Backbone]
    usual_size: int
    smallest_size: int
    usual_channels: int = 2
    usual_norm: Statistics = "step"
    detects: bool = False
    can_spike: bool = True
    teacher: str | None = None


def _for_images(backbone: Callable[[Design], Backbone], smallest_size: int) -> Architecture:
    return Architecture(backbone, 32, smallest_size, 3, "merged")


def _detector(backbone: Callable[[Design], Backbone], teacher: str | None = None) -> Architecture:
    """The students are those that have a teacher."""
    return Architecture(backbone, 640, 64, 3, "merged", True, teacher is not None, teacher)


MODELS = {
    "vggsnn": Architecture(partial(VGG, [(64, 128), (256, 256), (512, 512), (512, 512)]), 48, 16),
    "resnet18": Architecture(
        partial(PreActivationResNet, 64, (64, 128, 256, 512), 2, False), 48, 9
    ),
    "scnn": Architecture(SCNN, 28, 16),
    "small": Architecture(partial(VGG, [(32,), (64,), (128,)]), 34, 8),
    "sew-resnet18": Architecture(sew_resnet18, 48, 9),
    "spikformer": Architecture(spikformer, 48, 16),
    "resnet19": _for_images(partial(ResNet, {128: 3, 256: 3, 512: 2}, 256), 5),
    "resnet34": _for_images(partial(ResNet, {64: 3, 128: 4, 256: 6, 512: 3}, None), 9),
    "pyramidnet50": _for_images(partial(PyramidNet, 8), 5),
    "pyramidnet110": _for_images(partial(PyramidNet, 18), 5),
    "wrn28": _for_images(partial(PreActivationResNet, 16, (160, 320, 640), 4, True), 5),
    "vgg16": _for_images(partial(VGG, [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]), 32),
    "spikeyolo": _detector(partial(spikeyolo, 64, (2, 3)), teacher="yolov8m"),
    "spikeyolo-small": _detector(partial(spikeyolo, 8, (1, 1)), teacher="yolov8-small"),
    "yolov8m": _detector(partial(yolov8, (48, 96, 192, 384, 576), 2)),
    "yolov8-small": _detector(partial(yolov8, (8, 16, 32, 64, 128), 1)),
    "yolov5m": _detector(partial(yolov5, (48, 96, 192, 384, 768), 2)),
    "yolov5-small": _detector(partial(yolov5, (8, 16, 32, 64, 128), 1)),
}


def check_model(name: str, size: int | None) -> None:
    check_choice("model", name, MODELS)
    if size is not None and size < (smallest := MODELS[name].smallest_size):
        raise InputError(f"{name} needs a size of at least {smallest}; got {size}")
    if size is not None and MODELS[name].detects and size % STRIDES[-1]:
        raise InputError(f"{name} needs a size that is a multiple of {STRIDES[-1]}; got {size}")


def create_model(
    name: str | nn.Module,
    num_classes: int,
    *,
    size: int | None = None,
    channels: int | None = None,
    norm: Statistics | None = None,
    width: float = 1.0,
    spiking: bool = True,
    fused: bool = True,
    recompute: bool = False,
    time_steps: int = 2,
    levels: int = 4,
) -> Network:
    """A new network for frames `[T, B, channels, size, size]`, with any T and B.

    `size`, `channels` and `norm` default to the network's usual ones. `norm="merged"` takes
    BatchNorm statistics over time and batch together. `width` scales every layer's channels, and
    `spiking=False` gives the ANN. `fused=False` uses plain PyTorch operations and compiles nothing.
    `recompute=True` saves memory by running each layer again in the backward pass. `levels`
    is SpikeYOLO's D. The other YOLOs are always ANNs.

    In place of a name, a spikingjelly network that maps frames to features `[T, B, ...]` becomes
    the backbone. It needs a `size`, is tried out on `time_steps` frames, and runs as it is.
    """
    if isinstance(name, nn.Module):
        if size is None:
            raise InputError("a network of your own needs a size")
        usual = Architecture(partial(SpikingJellyBackbone, name, time_steps=time_steps), size, 1)
    else:
        check_model(name, size)
        usual = MODELS[name]
    size, channels = size or usual.usual_size, channels or usual.usual_channels
    spiking = spiking and usual.can_spike
    design = Design(channels, size, norm or usual.usual_norm, width, spiking, levels)
    check_choice("norm", design.norm, get_args(Statistics))
    backbone = usual.backbone(design)
    if not backbone.fusable and (recompute or width != 1 or not spiking):
        raise InputError(
            "spikingjelly's layers cannot be recomputed, narrowed or made an ANN: they need "
            f"recompute = false, width = 1 and spiking = true; got {recompute}, {width}, {spiking}"
        )
    backbone.recompute = recompute
    model = (Detector if usual.detects else Classifier)(backbone, num_classes, design)  # type: ignore[arg-type]
    model.fuse(fused)
    # A user's own layers may count on the usual layout.
    return model if isinstance(name, nn.Module) else model.to(memory_format=torch.channels_last)
