"""The shallow network that He et al. use on N-Omniglot."""

from torch import Tensor, nn

from event_transfer.models.classifier import Backbone
from event_transfer.nn import LIF, Conv, Spiking, Statistics, pool, rectangle


class SCNN(Backbone):
    """Two unpadded 5 x 5 convolutions, each pooled, and a linear layer of 300. It has no norm.

    The embedding is the last neurons' membrane after reset.
    """

    def __init__(self, channels: int, size: int, norm: Statistics) -> None:
        super().__init__()
        self.width = 300
        self.convs = nn.ModuleList([Conv(channels, 15, 5), Conv(15, 40, 5)])
        self.linear = nn.Linear(40 * (((size - 4) // 2 - 4) // 2) ** 2, self.width)
        self.spiking = nn.ModuleList(Spiking(LIF(surrogate=rectangle)) for _ in range(3))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for conv, spiking in zip(self.convs, self.spiking, strict=False):
            x = pool(spiking(conv(x))[0])
        currents = self.linear(x.flatten(2))[..., None, None]
        spikes, membranes = self.spiking[-1](currents, keep_membranes=True)
        return spikes.flatten(2), membranes.flatten(2)
