"""The spiking ResNet-19 in spikingjelly's layers alone, with its parameters in our order."""

import torch
from spikingjelly.activation_based import functional, layer, neuron, surrogate
from torch import Tensor, nn


def lif() -> nn.Module:
    rectangle = surrogate.PiecewiseLeakyReLU(w=0.5, c=0.0)
    return neuron.LIFNode(4 / 3, False, 0.5, 0.0, rectangle, detach_reset=True)


def normed(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
    conv = layer.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return [conv, layer.BatchNorm2d(outputs)]


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *normed(inputs, outputs, 3, stride), lif(), *normed(outputs, outputs, 3)
        )
        self.shortcut = nn.Sequential(
            *(normed(inputs, outputs, 1, stride) if inputs != outputs else [])
        )
        self.lif = lif()

    def forward(self, x: Tensor) -> Tensor:
        return self.lif(self.branch(x) + self.shortcut(x))


class ResNet19(nn.Sequential):
    """Frames `[T, B, 3, H, W]` to logits `[T, B, K]`. `base` is the stem's width."""

    def __init__(self, classes: int, base: int = 64) -> None:
        widths = [base * factor for factor in (1, 2, 2, 2, 4, 4, 4, 8, 8)]
        super().__init__(
            *normed(3, base, 3),
            lif(),
            *(Block(widths[i], widths[i + 1], 2 if i in (3, 6) else 1) for i in range(8)),
            layer.AdaptiveAvgPool2d(1),
            layer.Flatten(),
            layer.Linear(8 * base, 4 * base),
            lif(),
            layer.Linear(4 * base, classes),
        )
        functional.set_step_mode(self, "m")

    def forward(self, frames: Tensor) -> Tensor:
        functional.reset_net(self)
        return super().forward(frames)

    @torch.no_grad()
    def copy_weights(self, ours: nn.Module) -> None:
        for source, target in zip(ours.parameters(), self.parameters(), strict=True):
            target.copy_(source)
