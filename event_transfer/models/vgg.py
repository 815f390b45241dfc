"""Plain stacks of convolution, norm and neuron."""

from collections.abc import Sequence

from torch import Tensor, nn

from event_transfer.models.classifier import Backbone
from event_transfer.nn import LIF, Conv, Norm, Spiking, Statistics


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
                self.layers.append(_Layer(channels, width, norm, pooled=depth == len(widths)))
                channels = width
            size //= 2
        self.width = channels * size**2

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            x, membranes = self.run(layer, x, layer is self.layers[-1])
        return x.flatten(2), membranes.flatten(2)


class _Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int, norm: Statistics, pooled: bool) -> None:
        super().__init__()
        self.conv = Conv(inputs, outputs, 3, padding=1, bias=False)
        self.spiking = Spiking(LIF(), Norm(outputs, norm), pooled=pooled)

    def forward(self, x: Tensor, keep_membranes: bool) -> tuple[Tensor, Tensor | None]:
        return self.spiking(self.conv(x), keep_membranes)
