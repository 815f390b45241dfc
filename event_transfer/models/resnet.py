"""The spiking pre-activation ResNet-18 of He et al."""

from torch import Tensor, nn

from event_transfer.models.classifier import Backbone
from event_transfer.nn import LIF, Conv, Norm, SpikeConv, Spiking, Statistics


class ResNet18(Backbone):
    """A 3 x 3 stem, two blocks at each of 64 to 512 channels, a norm and a global pool.

    The embedding is the pooled feature.
    """

    def __init__(self, channels: int, size: int, norm: Statistics) -> None:
        super().__init__()
        self.width = 64
        self.stem = Conv(channels, self.width, 3, padding=1, bias=False)
        self.blocks = nn.ModuleList()
        for width in (64, 64, 128, 128, 256, 256, 512, 512):
            self.blocks.append(_Block(self.width, width, norm))
            self.width = width
        self.norm = Norm(self.width, norm)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(x)
        for block in self.blocks:
            x = self.run(block, x)
        pooled = self.norm(x).mean((3, 4))
        return pooled, pooled


class _Block(nn.Module):
    """Halves the resolution where it widens."""

    def __init__(self, inputs: int, outputs: int, norm: Statistics) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = _Unit(inputs, outputs, 3, stride, norm)
        self.second = _Unit(outputs, outputs, 3, 1, norm)
        self.shortcut = nn.Identity() if stride == 1 else _Unit(inputs, outputs, 1, stride, norm)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x)) + self.shortcut(x)


class _Unit(nn.Module):
    """Norm, neuron, convolution."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, norm: Statistics) -> None:
        super().__init__()
        self.spiking = Spiking(LIF(), Norm(inputs, norm))
        self.conv = SpikeConv(inputs, outputs, size, stride, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        spikes, _ = self.spiking(x)
        return self.conv(spikes)
