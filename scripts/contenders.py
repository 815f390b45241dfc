"""One training step, as each implementation takes it: two streams, the loss, backward and AdamW."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import peers
import torch
from torch import Tensor, nn

from event_transfer import create_model
from event_transfer.data.loader import Batch
from event_transfer.engine import step as steps
from event_transfer.engine.optimiser import adamw
from event_transfer.engine.runtime import DTYPES, Runtime, choose_device, choose_runtime
from event_transfer.job import resolve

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

    def runtime(self, fused: bool = False, int8: bool = True) -> Runtime:
        return choose_runtime(
            choose_device(self.device), self.precision, None if fused else "not asked for", int8
        )

    def batch(self) -> Batch:
        """Random frames. Every static sample differs between steps, so no work can be shared."""
        torch.manual_seed(0)
        device = self.runtime().device
        static, events = torch.rand(2, self.time_steps, self.batch_size, 2, self.size, self.size)
        labels = torch.randint(CLASSES, (self.batch_size,), device=device)
        return Batch(events.to(device), static.to(device), labels, labels >= 0)


def ours(
    work: Work,
    fused: bool = True,
    int8: bool = True,
    recompute: bool = False,
    kind: type[steps.Step] = steps.Step,
) -> Step:
    batch, runtime = work.batch(), work.runtime(fused, int8)
    model = create_model(work.model, CLASSES, size=work.size, recompute=recompute)
    model.fuse(fused, runtime.int8)
    task = transfer(model, work.time_steps).to(runtime.device)
    return partial(kind(task, adamw(task, LR, WEIGHT_DECAY), runtime), batch, LR)


def transfer(model: nn.Module, time_steps: int) -> nn.Module:
    """Return the task of the published method."""
    job = resolve("ncaltech101", None, {"time_steps": time_steps})
    return job.method(model, job.problem)


def peer(
    work: Work,
    library: peers.Library,
    tuned: bool = False,
    compiled: bool = False,
    half_membranes: bool = False,
) -> Step:
    """Tuned is our precision, channels-last and the fused optimiser.

    With `half_membranes`, spikingjelly's Triton kernels store their membranes in that precision.
    """
    (events, static, labels, *_), runtime = work.batch(), work.runtime()
    network = peers.Network(work.model, library, CLASSES, work.time_steps, work.size)
    network.to(
        runtime.device, memory_format=torch.channels_last if tuned else torch.preserve_format
    )
    if half_membranes:
        from spikingjelly.activation_based.precision import prepare_model_for_precision

        config = {"mode": runtime.precision, "neuron_storage": runtime.precision}
        prepare_model_for_precision(network, runtime.device, config)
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
    dtype = DTYPES[runtime.precision]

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


_kernels = partial(peer, library=peers.SPIKINGJELLY_KERNELS, tuned=True)
_half = partial(peer, library=peers.SPIKINGJELLY, tuned=True, half_membranes=True)
CONTENDERS: dict[str, Callable[[Work], Step]] = {
    "ours": ours,
    "ours-without-int8": partial(ours, int8=False),
    "ours-recomputing": partial(ours, recompute=True),
    "ours-graphed": partial(ours, kind=steps.GraphedStep),
    "ours-unfused": partial(ours, fused=False),
    "loop": partial(peer, library=peers.STEP_LOOP),
    "spikingjelly": partial(peer, library=peers.SPIKINGJELLY),
    "spikingjelly-tuned": partial(peer, library=peers.SPIKINGJELLY, tuned=True),
    "spikingjelly-compiled": partial(peer, library=peers.SPIKINGJELLY, tuned=True, compiled=True),
    "spikingjelly-triton": _kernels,
    "spikingjelly-triton-compiled": partial(_kernels, compiled=True),
    "spikingjelly-triton-half": _half,
    "spikingjelly-triton-half-compiled": partial(_half, compiled=True),
    "snntorch-tuned": partial(peer, library=peers.SNNTORCH, tuned=True),
    "convolutions": convolutions,
}
# These run as they come. All others also get the allocator setting that our training loop uses.
UNTUNED = ("loop", "spikingjelly")
ONLY_ON = {"ours-without-int8": "cpu", "ours-graphed": "cuda"}
ONLY_ON |= {name: "cuda" for name in CONTENDERS if "triton" in name}


def disagreement(model: str, library: peers.Library, device: str, fused: bool) -> float:
    """The largest relative difference between our step and a peer's, on a small input in float64.

    It covers the loss, every gradient and the running statistics.
    """
    merged = library.neuron is not None  # the peers that fold time into the batch
    network = create_model(model, 7, size=16, fused=fused, norm="merged" if merged else "step")
    task = transfer(network, 2).to(device, torch.float64)
    other = peers.Network(model, library, 7, 2, 16).to(device, torch.float64)
    eta = task.loss.eta.detach().clone().requires_grad_()
    mine = [*network.parameters(), *task.static_head.parameters(), task.loss.eta]
    theirs = [*other.parameters(), eta]
    for source, target in zip(mine, theirs, strict=True):
        target.data.copy_(source)
    static, events = torch.rand(2, 2, 4, 2, 16, 16, device=device, dtype=torch.float64)
    labels = torch.arange(4, device=device)

    actual = sum(task(Batch(events, static, labels, labels < 0)).losses.values())
    expected = peers.transfer_loss(other, eta, static, events, labels)
    found = [actual, *torch.autograd.grad(actual, mine), *task.buffers()]
    norms = [b for m in other.modules() if isinstance(m, nn.BatchNorm2d) for b in m.buffers()]
    wanted = [expected, *torch.autograd.grad(expected, theirs), *norms]
    pairs = zip(found, wanted, strict=True)
    return max(((a - b).abs().max() / b.abs().max()).item() for a, b in pairs)
