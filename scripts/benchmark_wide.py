"""Time networks, inference and losses over sizes that nothing was tuned to, beside spikingjelly."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import peers
import torch
from contenders import CLASSES, CONTENDERS, Work

from event_transfer import CKALoss, MMDLoss, TETLoss, create_model
from event_transfer.engine.allocator import reusing_memory
from event_transfer.engine.runtime import choose_device

# Model, T, batch, size. Each new T compiles the kernels again.
STEPS = [
    ("vggsnn", 2, 1, 28),
    ("vggsnn", 2, 120, 28),
    ("vggsnn", 2, 3, 128),
    ("vggsnn", 2, 17, 37),
    ("vggsnn", 16, 1, 53),
    ("resnet18", 2, 1, 28),
    ("resnet18", 2, 33, 37),
    ("resnet18", 16, 2, 45),
]
Row = tuple[str, dict[str, Callable[[], object]]]


def steps(device: str) -> Iterator[Row]:
    for model, time_steps, batch, size in STEPS:
        work = Work(model, time_steps, batch, size, device, "auto")
        yield (
            f"{model} step, T = {time_steps}, batch {batch}, {size} px",
            {name: CONTENDERS[name](work) for name in ("ours", "spikingjelly-tuned")},
        )


def inference(device: str) -> Iterator[Row]:
    """In fp32, as `evaluate` and `load_model` run."""
    for model, batch in (("vggsnn", 1), ("vggsnn", 32), ("resnet18", 32)):
        frames = torch.rand(2, batch, 2, 48, 48, device=device)
        other = peers.Network(model, peers.SPIKINGJELLY, CLASSES, 2, 48)
        networks = {
            "ours": create_model(model, CLASSES),
            "ours-unfused": create_model(model, CLASSES, fused=False),
            "spikingjelly-tuned": other.to(memory_format=torch.channels_last),
        }
        yield (
            f"{model} inference, T = 2, batch {batch}, 48 px",
            {
                name: partial(torch.no_grad()(network.to(device).eval()), frames)
                for name, network in networks.items()
            },
        )


def losses(device: str) -> Iterator[Row]:
    """Forward and backward."""
    for time_steps, batch, width in ((2, 1, 301), (16, 120, 18432)):
        x, y = torch.rand(2, time_steps, batch, width, device=device, requires_grad=True).unbind()
        logits = torch.rand(time_steps, batch, CLASSES, device=device, requires_grad=True)
        labels = torch.zeros(batch, dtype=torch.int64, device=device)

        def backward(loss: Callable, *inputs: torch.Tensor) -> object:
            return torch.autograd.grad(loss(*inputs).sum(), [x for x in inputs if x.requires_grad])

        yield (
            f"losses, T = {time_steps}, batch {batch}, {width:,} features",
            {
                "cka": partial(backward, CKALoss().per_step, x, y),
                "cka-debiased-rbf": partial(backward, CKALoss(True, "rbf").per_step, x, y),
                "mmd": partial(backward, MMDLoss().per_step, x, y),
                "tet": partial(backward, TETLoss(), logits, labels),
            },
        )


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, inference, losses)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    for part in [parts[args.only]] if args.only else parts.values():
        for title, calls in part(str(choose_device(args.device))):
            with reusing_memory():
                rounds = [[seconds(call) for call in calls.values()] for _ in range(5)]
            timed = (
                f"{name} {1000 * statistics.median(times[2:]):.1f} ms (first {times[0]:.1f} s)"
                for name, *times in zip(calls, *rounds, strict=True)
            )
            print(f"{title}: {'; '.join(timed)}", flush=True)
