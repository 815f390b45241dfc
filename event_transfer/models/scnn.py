"""The shallow network that He et al. use on N-Omniglot."""

from torch import Tensor, nn

from event_transfer.models.design import Design
from event_transfer.models.network import Backbone
from event_transfer.nn import LIF, Conv, Spiking, rectangle


class SCNN(Backbone):
    """Two unpadded 5 x 5 convolutions, each pooled, and a linear layer of 300. It has no norm.

    The embedding is the last neurons' membrane after reset.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        first, second, self.width = map(design.scaled, (15, 40, 300))
        neuron = design.neuron(LIF(surrogate=rectangle))
        self.layers = nn.ModuleList(
            nn.Sequential(Conv(inputs, outputs, 5), Spiking(neuron, pooled=True))
            for inputs, outputs in ((design.channels, first), (first, second))
        )
        self.linear = nn.Linear(second * (((design.size - 4) // 2 - 4) // 2) ** 2, self.width)
        self.spiking = Spiking(neuron)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            x, _ = self.run(layer, x)
        currents = self.linear(x.flatten(2))[..., None, None]
        spikes, membranes = self.spiking(currents, keep_membranes=True)
        return spikes.flatten(2), membranes.flatten(2)
