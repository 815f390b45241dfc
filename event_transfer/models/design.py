"""The choices that any architecture can be built with."""

from dataclasses import dataclass

from event_transfer.nn import (
    LIF,
    Conv,
    Neuron,
    Norm,
    SpikeConv,
    Spiking,
    Statistics,
    rectangle,
    rectify,
)

# The usual constants of tdBN (Zheng et al., 2021): u = 0.25 u (1 - s) + x.
TD_NEURON = LIF(tau=4 / 3, surrogate=rectangle, divides_input=False)


@dataclass(frozen=True)
class Design:
    """Without `spiking`, neurons are ReLUs: the same architecture as an ANN, to run at T = 1.

    `levels` is the most spikes that an integer neuron fires in a step.
    """

    channels: int
    size: int
    norm: Statistics
    width: float
    spiking: bool
    levels: int

    @property
    def frame(self) -> tuple[int, int, int]:
        return self.channels, self.size, self.size

    def scaled(self, channels: float) -> int:
        return max(round(channels * self.width), 1)

    def neuron(self, neuron: Neuron) -> Neuron:
        return neuron if self.spiking else rectify

    def conv(self, inputs: int, outputs: int, size: int, stride: int = 1) -> Conv:
        """One that follows neurons."""
        kind = SpikeConv if self.spiking else Conv
        return kind(inputs, outputs, size, stride, padding=size // 2, bias=False)

    def stem(self, outputs: int) -> Conv:
        return Conv(self.channels, outputs, 3, padding=1, bias=False)

    def td_norm(self, channels: int, branches: int = 1) -> Norm:
        """tdBN: its scale starts at the threshold, shared among branches that are summed."""
        norm = Norm(channels, self.norm)
        if self.spiking:
            norm.weight.data.fill_(TD_NEURON.threshold / branches**0.5)
        return norm

    def td_spiking(self, channels: int, branches: int = 1) -> Spiking:
        return Spiking(self.neuron(TD_NEURON), self.td_norm(channels, branches))
