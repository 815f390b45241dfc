"""Networks made of spikingjelly's layers: two of its own, or a user's."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from event_transfer import ranks
from event_transfer.errors import InputError, reading
from event_transfer.models.design import Design
from event_transfer.models.network import Backbone
from event_transfer.nn.synchronised import SynchronisedNorms


class SpikingJellyBackbone(Backbone):
    """Runs `network` in multi-step mode, from rest. Its flattened output is also the embedding."""

    fusable = False

    def __init__(self, network: nn.Module, design: Design, time_steps: int = 2) -> None:
        from spikingjelly.activation_based import functional, neuron

        super().__init__()
        self.network, self.neurons = network, neuron.BaseNode
        functional.set_step_mode(network, "m")
        functional.reset_net(network)
        frames = torch.zeros(time_steps, 3, design.channels, design.size, design.size)
        needed = f"the network must map frames {list(frames.shape)} to [{time_steps}, 3, ...]"
        with reading(needed), torch.no_grad():
            features, _ = self.cpu().eval()(frames)
            if features.shape[:2] != frames.shape[:2]:
                raise InputError(f"it gives {list(features.shape)}")
        self.width = features.shape[2]
        self.train()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        from spikingjelly.activation_based import functional

        try:
            with SynchronisedNorms() if ranks.count > 1 and self.training else nullcontext():
                features = self.network(x.contiguous()).flatten(2)
        finally:
            functional.reset_net(self.network)
        return features, features


def sew_resnet18(design: Design) -> Backbone:
    """SEW-ResNet-18 (Fang et al., 2021) with ADD, and a 3 x 3 stem for small frames."""
    from spikingjelly.activation_based import layer, neuron
    from spikingjelly.activation_based.model import sew_resnet

    network = sew_resnet.sew_resnet18(cnf="ADD", spiking_neuron=neuron.IFNode, detach_reset=True)
    network.conv1 = layer.Conv2d(design.channels, 64, 3, padding=1, bias=False)
    network.maxpool, network.fc = nn.Identity(), nn.Identity()
    return SpikingJellyBackbone(network, design)


def spikformer(design: Design) -> Backbone:
    """Spikformer (Zhou et al., 2023) with He et al.'s 3 blocks of 16 heads, at a width of 256."""
    from spikingjelly.activation_based.model.spikformer import Spikformer

    network = Spikformer(
        in_channels=design.channels,
        img_size_h=design.size,
        img_size_w=design.size,
        num_heads=16,
        depths=3,
    )
    network.head = nn.Identity()
    return SpikingJellyBackbone(network, design)
