"""The layers that SpikeYOLO and its teachers have in common."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from event_transfer.models.design import Design
from event_transfer.models.network import Backbone
from event_transfer.nn import Conv, IntegerConv, IntegerLIF, Norm, Spiking, silu

# Inputs, outputs and kernel size to a layer.
Unit = Callable[[int, int, int], nn.Module]


def norm(channels: int, design: Design, kind: type[Norm] = Norm) -> Any:
    return kind(channels, design.norm, eps=1e-3, momentum=0.03)


def neurons(design: Design, normed: int = 0) -> Spiking:
    """Integer neurons or, in an ANN, SiLU. They follow a norm of `normed` channels, if given."""
    neuron = IntegerLIF(design.levels) if design.spiking else silu
    return Spiking(neuron, norm(normed, design) if normed else None)


def conv(
    inputs: int,
    outputs: int,
    size: int,
    design: Design,
    stride: int = 1,
    bias: bool = False,
) -> Conv:
    """One that follows neurons."""
    kind = IntegerConv if design.spiking else Conv
    return kind(inputs, outputs, size, stride, (size - 1) // 2, bias=bias)


class Chain(nn.Sequential):
    """Layers in a row. Neurons pass on their spikes alone."""

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x)[0] if isinstance(layer, Spiking) else layer(x)
        return x


class Residual(Chain):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Upsample(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return functional.interpolate(x.flatten(0, 1), scale_factor=2).unflatten(0, x.shape[:2])


class Join(nn.Module):
    """Puts the channels of the layer numbered `other` after those of the one before."""

    def __init__(self, other: int) -> None:
        super().__init__()
        self.other = other

    def forward(self, x: Tensor, earlier: Tensor) -> Tensor:
        return joined([x, earlier])


class SPPF(nn.Module):
    """Half the channels, joined with three chained 5 x 5 max pools of them."""

    def __init__(self, channels: int, unit: Unit) -> None:
        super().__init__()
        self.narrow = unit(channels, channels // 2, 1)
        self.widen = unit(channels // 2 * 4, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.narrow(x)]
        for _ in range(3):
            pooled = functional.max_pool2d(maps[-1].flatten(0, 1), 5, 1, 2)
            maps.append(pooled.unflatten(0, x.shape[:2]))
        return self.widen(joined(maps))


class Numbered(Backbone):
    """Layers named by their numbers in the papers' tables. It gives the maps of `outputs`.

    Those are at 1/8, 1/16 and 1/32 of the input's size, and `outputs` maps each to its channels.
    """

    def __init__(
        self, layers: Sequence[nn.Module], outputs: dict[int, int], distilled: Sequence[int]
    ) -> None:
        super().__init__()
        for number, layer in enumerate(layers):
            self.add_module(str(number), layer)
        self.outputs, self.distilled = outputs, tuple(map(str, distilled))
        self._needed = {*outputs, *(layer.other for layer in layers if isinstance(layer, Join))}

    def forward(self, x: Tensor) -> list[Tensor]:
        kept: dict[int, Tensor] = {}
        for number, layer in enumerate(self.children()):
            x = layer(x, kept[layer.other]) if isinstance(layer, Join) else self.run(layer, x)
            if number in self._needed:
                kept[number] = x
        return [kept[number] for number in self.outputs]


def joined(maps: Sequence[Tensor]) -> Tensor:
    """Along the channels, which stay last in memory."""
    return torch.cat([x.flatten(0, 1) for x in maps], 1).unflatten(0, maps[0].shape[:2])
