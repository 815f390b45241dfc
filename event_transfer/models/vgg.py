"""Plain stacks of convolution, norm and neuron."""

from collections.abc import Sequence

from torch import Tensor, nn

from event_transfer.models.classifier import Backbone
from event_transfer.nn import LIF, Conv, Norm, SpikeConv, Spiking, Statistics


class VGG(Backbone):
    """Stages of 3 x 3 convolutions with the given widths. A 2 x 2 average pool ends each stage.

    The embedding is the last neurons' membrane after reset, before the last pool.
    """

    def __init__(
        self, stages: Sequence[Sequence[int]], channels: int, size: int, norm: Statistics
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for widths in stages:
            for depth, width in enumerate(widths, 1):
                conv = (SpikeConv if self.layers else Conv)(
                    channels, width, 3, padding=1, bias=False
                )
                spiking = Spiking(LIF(), Norm(width, norm), pooled=depth == len(widths))
                self.layers.append(_Layer(conv, spiking))
                channels = width
            size //= 2
        self.width = channels * size**2

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            x, membranes = self.run(layer, x, layer is self.layers[-1])
        return x.flatten(2), membranes.flatten(2)


class _Layer(nn.Module):
    def __init__(self, conv: Conv, spiking: Spiking) -> None:
        super().__init__()
        self.conv, self.spiking = conv, spiking

    def forward(self, x: Tensor, keep_membranes: bool) -> tuple[Tensor, Tensor | None]:
        return self.spiking(self.conv(x), keep_membranes)
