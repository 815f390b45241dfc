"""One training step, as each implementation takes it: two streams, the loss, backward and AdamW."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import peers
import torch
from torch import Tensor, nn

from event_transfer import KnowledgeTransferLoss, create_model
from event_transfer.data.loader import Batch
from event_transfer.engine.loop import train_step
from event_transfer.engine.optimiser import adamw
from event_transfer.engine.runtime import Runtime, choose_device, choose_runtime
from event_transfer.tasks import Transfer

CLASSES, LR, WEIGHT_DECAY = 101, 5.86e-4, 0.01
Step = Callable[[], object]


@dataclass(frozen=True)
class Work:
    model: str
    time_steps: int
    batch_size: int
    size: int
    device: str
    precision: str

    def runtime(self, fused: bool = False) -> Runtime:
        return choose_runtime(
            choose_device(self.device), self.precision, None if fused else "not asked for"
        )

    def batch(self) -> Batch:
        """Random frames. Every static sample differs between steps, so no work can be shared."""
        torch.manual_seed(0)
        device = self.runtime().device
        static, events = torch.rand(2, self.time_steps, self.batch_size, 2, self.size, self.size)
        labels = torch.randint(CLASSES, (self.batch_size,), device=device)
        return Batch(events.to(device), static.to(device), labels, labels >= 0)


def ours(work: Work, fused: bool = True) -> Step:
    batch, runtime = work.batch(), work.runtime()
    model = create_model(work.model, CLASSES, size=work.size, fused=fused)
    task = Transfer(model, KnowledgeTransferLoss(work.time_steps), False).to(runtime.device)
    return partial(train_step, task, batch, adamw(task, LR, WEIGHT_DECAY), runtime)


def peer(work: Work, library: peers.Library, tuned: bool = False, compiled: bool = False) -> Step:
    """Tuned is our precision, channels-last and the fused optimiser."""
    (events, static, labels, _), runtime = work.batch(), work.runtime()
    network = peers.Network(work.model, library, CLASSES, work.time_steps, work.size)
    network.to(
        runtime.device, memory_format=torch.channels_last if tuned else torch.preserve_format
    )
    if compiled:
        network.backbone.compile()
    eta = nn.Parameter(torch.ones(work.time_steps, device=runtime.device))
    parameters = [*network.parameters(), eta]
    optimiser = torch.optim.AdamW(parameters, LR, weight_decay=WEIGHT_DECAY, fused=tuned or None)

    def step() -> None:
        with runtime.autocast() if tuned else torch.autocast(runtime.device.type, enabled=False):
            loss = peers.transfer_loss(network, eta, static, events, labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def convolutions(work: Work) -> Step:
    """Forward and backward through each convolution, for both streams, and nothing else."""
    runtime, calls = work.runtime(), []
    dtype = torch.bfloat16 if runtime.precision == "bf16" else torch.float32

    def random(like: Tensor) -> Tensor:
        values = torch.rand(like.shape, dtype=dtype, device=runtime.device)
        return values.contiguous(memory_format=torch.channels_last)

    def record(conv: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        x, weight = (
            random(inputs[0]).requires_grad_(bool(calls)),
            random(conv.weight).requires_grad_(),
        )
        calls.append((conv, x, weight, random(output)))

    with torch.device("meta"):
        network = peers.Network(work.model, peers.STEP_LOOP, CLASSES, 1, work.size)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.register_forward_hook(record)
    frames = work.time_steps * work.batch_size
    network(torch.empty(1, frames, 2, work.size, work.size, device="meta"))

    def step() -> None:
        for conv, x, weight, gradient in calls * 2:
            output = torch.conv2d(x, weight, None, conv.stride, conv.padding)
            torch.autograd.grad(output, [t for t in (x, weight) if t.requires_grad], gradient)

    return step


CONTENDERS: dict[str, Callable[[Work], Step]] = {
    "ours": ours,
    "ours-unfused": partial(ours, fused=False),
    "loop": partial(peer, library=peers.STEP_LOOP),
    "spikingjelly": partial(peer, library=peers.SPIKINGJELLY),
    "spikingjelly-tuned": partial(peer, library=peers.SPIKINGJELLY, tuned=True),
    "spikingjelly-compiled": partial(peer, library=peers.SPIKINGJELLY, tuned=True, compiled=True),
    "snntorch-tuned": partial(peer, library=peers.SNNTORCH, tuned=True),
    "convolutions": convolutions,
}
