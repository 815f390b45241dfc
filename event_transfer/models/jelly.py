"""Networks made of spikingjelly's layers: two of its own, or a user's."""

import math
from contextlib import nullcontext

from torch import Tensor, nn

from event_transfer import ranks
from event_transfer.errors import InputError
from event_transfer.models.design import Design
from event_transfer.models.network import Backbone
from event_transfer.models.neurons import NeuronChoice
from event_transfer.models.trial import as_pair, find_width
from event_transfer.nn import LIF, IntegerLIF, sigmoid
from event_transfer.nn.synchronised import SynchronisedNorms
from event_transfer.nn.tensors import widen


class SpikingJellyBackbone(Backbone):
    """A backbone that runs `network` in multi-step mode, and resets it after each call.

    The network's flattened output serves as both the features and the embedding.
    """

    fusable = False

    def __init__(self, network: nn.Module, design: Design, time_steps: int = 2) -> None:
        from spikingjelly.activation_based import functional, neuron

        super().__init__()
        self.network, self.neurons = network, neuron.BaseNode
        functional.set_step_mode(network, "m")
        functional.reset_net(network)
        for node in network.modules():
            if isinstance(node, neuron.BaseNode):
                node.register_forward_pre_hook(_widened)
        self.width = find_width(self, design, time_steps)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        from spikingjelly.activation_based import functional

        try:
            with SynchronisedNorms() if ranks.count > 1 and self.training else nullcontext():
                return as_pair(self.network(x.contiguous()))
        finally:
            functional.reset_net(self.network)


def _widened(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """A membrane takes its currents' dtype, and spikingjelly's GPU kernels need it in fp32."""
    return tuple(map(widen, inputs))


def sew_resnet18(design: Design) -> Backbone:
    """Build SEW-ResNet-18 (Fang et al., 2021) with ADD, and a 3 x 3 stem for small frames."""
    from spikingjelly.activation_based import layer, neuron
    from spikingjelly.activation_based.model import sew_resnet

    network = sew_resnet.sew_resnet18(cnf="ADD", spiking_neuron=neuron.IFNode, detach_reset=True)
    network.conv1 = layer.Conv2d(design.channels, 64, 3, padding=1, bias=False)
    network.maxpool, network.fc = nn.Identity(), nn.Identity()
    return SpikingJellyBackbone(_with_chosen_neurons(network, design.choice), design)


def spikformer(design: Design) -> Backbone:
    """Build Spikformer (Zhou et al., 2023) with He et al.'s 3 blocks of 16 heads, 256 wide."""
    from spikingjelly.activation_based.model.spikformer import Spikformer

    network = Spikformer(
        in_channels=design.channels,
        img_size_h=design.size,
        img_size_w=design.size,
        num_heads=16,
        depths=3,
    )
    network.head = nn.Identity()
    return SpikingJellyBackbone(_with_chosen_neurons(network, design.choice), design)


def _with_chosen_neurons(network: nn.Module, choice: NeuronChoice) -> nn.Module:
    """Replace the network's neurons by spikingjelly's versions of the chosen ones."""
    from spikingjelly.activation_based import neuron

    for name, node in list(network.named_modules()) if choice != NeuronChoice() else ():
        if isinstance(node, neuron.BaseNode):
            usual = LIF(getattr(node, "tau", math.inf), 1.0, sigmoid)
            network.set_submodule(name, _node(choice.applied_to(usual), node.v_threshold))
    return network


def _node(ours: LIF | IntegerLIF, scale: float) -> nn.Module:
    """Translate a neuron. `scale` keeps Spikformer's attention at half of the threshold."""
    from spikingjelly.activation_based import neuron, surrogate

    if ours.tau == 1:
        raise InputError("spikingjelly's neurons need a tau above 1")
    shared = {"v_threshold": ours.threshold * scale, "detach_reset": True}
    if isinstance(ours, IntegerLIF):
        count = surrogate.MultiLevelSpikeCount(ours.levels)
        return neuron.ILIFNode(ours.tau, surrogate_function=count, **shared)
    shared["surrogate_function"] = {
        "triangle": surrogate.PiecewiseQuadratic(2.0),
        "rectangle": surrogate.Rect(1.0),
        "atan": surrogate.ATan(2.0),
        "sigmoid": surrogate.Sigmoid(4.0),
    }[ours.surrogate.__name__]
    if ours.name == "if":
        return neuron.IFNode(**shared)
    return (neuron.ParametricLIFNode if ours.learns_tau else neuron.LIFNode)(ours.tau, **shared)
