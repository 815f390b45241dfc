"""VGGSNN and ResNet-18 as other libraries run them. The benchmark times them beside ours.

They share no code with the package, so the tests also use them as independent answers. Their
parameters come in the same order as ours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Fire(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, excess: Tensor) -> Tensor:
        ctx.save_for_backward(excess)
        return (excess > 0).to(excess.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * (2 - 4 * ctx.saved_tensors[0].abs()).clamp_min(0)


class StepLIF(nn.Module):
    """A neuron that is called once for each time step, and keeps its membrane in between."""

    v: Any = 0.0

    def reset(self) -> None:
        self.v = 0.0

    def forward(self, x: Tensor) -> Tensor:
        h = self.v + (x - self.v) / 2
        spikes = Fire.apply(h - 0.5)
        self.v = h * (1 - spikes.detach())
        return spikes


class Folded(nn.Module):
    """Runs a neuron over time for a network that has time folded into its batch."""

    def __init__(
        self, run: Callable[[Tensor], tuple[Tensor, Tensor | None]], time_steps: int
    ) -> None:
        super().__init__()
        self.run, self.time_steps = run, time_steps

    def reset(self) -> None:
        self.v = None

    def forward(self, x: Tensor) -> Tensor:
        # Neurons act on each value alone, so they get the values in the order of memory.
        last = not x.is_contiguous()
        x = x.movedim(1, -1) if last else x
        outputs = self.run(x.unflatten(0, (self.time_steps, -1)))
        spikes, self.v = (
            o if o is None else o.flatten(0, 1).movedim(-1, 1) if last else o.flatten(0, 1)
            for o in outputs
        )
        return spikes


class SpikingJellyLIF(nn.Module):
    def __init__(self, keep_membranes: bool, **options: Any) -> None:
        from spikingjelly.activation_based import neuron, surrogate

        super().__init__()
        self.node = neuron.LIFNode(
            tau=2.0,
            v_threshold=0.5,
            surrogate_function=surrogate.PiecewiseQuadratic(alpha=2.0),
            detach_reset=True,
            step_mode="m",
            store_v_seq=keep_membranes,
            **options,
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.node(x), self.node.v_seq if self.node.store_v_seq else None


class SpikingJellyKernelLIF(SpikingJellyLIF):
    """Its Triton kernels take currents in half precision, but only with a membrane in fp32."""

    def __init__(self, keep_membranes: bool) -> None:
        super().__init__(keep_membranes)
        self.node.materialize_states = lambda inputs, *_: (
            torch.zeros_like(inputs[0][0], dtype=torch.float32),
        )


class SnnTorchLIF(nn.Module):
    def __init__(self, keep_membranes: bool) -> None:
        import snntorch

        super().__init__()
        self.keep_membranes = keep_membranes
        self.leaky = snntorch.Leaky(0.5, 0.5, Fire.apply, reset_mechanism="zero")

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        membrane, spikes, membranes = torch.zeros_like(x[0]), [], []
        for current in x / 2:
            spike, membrane = self.leaky(current, membrane)
            spikes.append(spike.to(x.dtype))
            if self.keep_membranes:  # snnTorch resets on the next step
                membranes.append(membrane * (1 - spike.detach()))
        return torch.stack(spikes), torch.stack(membranes) if membranes else None


@dataclass(frozen=True)
class Library:
    """`neuron(keep_membranes)` makes one for `[T, ...]`. Without it, time is an outer loop."""

    neuron: Callable[[bool], nn.Module] | None = None

    def layer(self, time_steps: int, keep_membranes: bool = False) -> nn.Module:
        return Folded(self.neuron(keep_membranes), time_steps) if self.neuron else StepLIF()


STEP_LOOP, SPIKINGJELLY, SNNTORCH = Library(), Library(SpikingJellyLIF), Library(SnnTorchLIF)
SPIKINGJELLY_KERNELS = Library(SpikingJellyKernelLIF)


class Vgg(nn.Sequential):
    def __init__(self, library: Library, time_steps: int, size: int) -> None:
        super().__init__()
        widths = [2, 64, 128, 256, 256, 512, 512, 512, 512]
        for depth in range(1, 9):
            self.append(nn.Conv2d(widths[depth - 1], widths[depth], 3, padding=1, bias=False))
            self.append(nn.BatchNorm2d(widths[depth]))
            self.append(library.layer(time_steps, keep_membranes=depth == 8))
            if depth % 2 == 0:
                self.append(nn.AvgPool2d(2))
        self.width = 512 * (size // 16) ** 2

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(x).flatten(1), list(self)[-2].v.flatten(1)


class ResNet(nn.Module):
    def __init__(self, library: Library, time_steps: int, size: int) -> None:
        def unit(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
            conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
            return [nn.BatchNorm2d(inputs), library.layer(time_steps), conv]

        super().__init__()
        self.stem, self.blocks = nn.Conv2d(2, 64, 3, padding=1, bias=False), nn.ModuleList()
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        for inputs, outputs in pairwise(widths):
            stride = outputs // inputs
            branch = nn.Sequential(*unit(inputs, outputs, 3, stride), *unit(outputs, outputs, 3, 1))
            shortcut = nn.Sequential(*(unit(inputs, outputs, 1, 2) if stride == 2 else []))
            self.blocks.append(nn.ModuleList([branch, shortcut]))
        self.norm, self.width = nn.BatchNorm2d(512), 512

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(x)
        for branch, shortcut in self.blocks:
            x = branch(x) + shortcut(x)
        pooled = self.norm(x).mean((2, 3))
        return pooled, pooled


class Network(nn.Module):
    """Frames `[T, B, 2, H, W]` to logits and embeddings, by the event head or the static one."""

    def __init__(
        self, name: str, library: Library, classes: int, time_steps: int, size: int
    ) -> None:
        super().__init__()
        self.stepwise = library.neuron is None
        self.backbone = {"vggsnn": Vgg, "resnet18": ResNet}[name](library, time_steps, size)
        self.heads = nn.ModuleList(nn.Linear(self.backbone.width, classes) for _ in range(2))

    def reset(self) -> None:
        for module in self.backbone.modules():
            if callable(getattr(module, "reset", None)):
                module.reset()

    def forward(self, frames: Tensor, static: bool = False) -> tuple[Tensor, Tensor]:
        self.reset()
        if self.stepwise:
            features, embedding = map(torch.stack, zip(*map(self.backbone, frames), strict=True))
        else:
            outputs = self.backbone(frames.flatten(0, 1))
            features, embedding = (output.unflatten(0, frames.shape[:2]) for output in outputs)
        return self.heads[static](features), embedding


def transfer_loss(
    network: Network, eta: Tensor, static: Tensor, events: Tensor, labels: Tensor
) -> Tensor:
    """He et al.'s loss, one time step at a time."""

    def tet(logits: Tensor) -> Tensor:
        return (
            0.999 * functional.cross_entropy(logits, labels) + 0.001 * ((logits - 0.5) ** 2).mean()
        )

    def centred_gram(features: Tensor) -> Tensor:
        features = features - features.mean(0)
        return features @ features.T

    outputs = (*network(static, static=True), *network(events))
    total = 0
    with torch.autocast(events.device.type, enabled=False):
        wide = (output.to(eta.dtype) for output in outputs)
        for gate, z_static, e_static, z_event, e_event in zip(eta.sigmoid(), *wide, strict=True):
            x, y = centred_gram(e_static), centred_gram(e_event)
            cka = (x * y).sum() / (x.norm() * y.norm())
            total = total + tet(z_static) + (1 - gate) * tet(z_event) + 0.5 * gate * (1 - cka.abs())
    return total / len(eta)
