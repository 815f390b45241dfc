"""Check the package on this machine's GPU, and time the reference step beside other libraries.

It needs no data, prints two Markdown tables, and fails if a check does.
"""

import argparse
import copy
import gc
import math
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import peers
import torch
from contenders import CONTENDERS, Work, disagreement
from torch import Tensor

import event_transfer
from event_transfer.engine.runtime import DTYPES, choose_runtime, true_fp32
from event_transfer.engine.step import Step
from event_transfer.nn import LIF, IntegerLIF, Neuron, Norm, Spiking
from event_transfer.progress import console

TIMED = [
    "ours",
    "ours-graphed",
    "ours-recomputing",
    "ours-unfused",
    "spikingjelly-triton",
    "spikingjelly-triton-half",
    "spikingjelly-triton-half-compiled",
    "spikingjelly-tuned",
    "snntorch-tuned",
    "convolutions",
]
_WARM_UP, _ROUNDS, _STEPS = 5, 3, 4


class Skipped(Exception):
    """This GPU cannot run what a check is about."""


def difference(found: list[Tensor], expected: list[Tensor]) -> float:
    """Return the largest `|a - b| / |b|` of the pairs. One that is not a number makes it none."""
    pairs = ((a.double(), b.double()) for a, b in zip(found, expected, strict=True))
    return torch.stack([(a - b).norm() / b.norm().clamp_min(1e-30) for a, b in pairs]).max().item()


def fused_layer(neuron: Neuron, precision: str, device: str) -> float:
    """Compare spikes, membranes, all gradients and the statistics, through a pool of odd size."""
    if problem := choose_runtime(torch.device(device), precision).unfused_because:
        raise Skipped(problem)
    fused = Spiking(neuron, Norm(32), pooled=True).to(device)
    plain, found = copy.deepcopy(fused), []
    plain.fused = False
    for layer in (fused, plain):
        torch.manual_seed(0)
        x, residual = torch.randn(2, 4, 16, 32, 9, 9).to(device, DTYPES[precision]).requires_grad_()
        outputs = layer(x, True, residual)
        pulls = [torch.randn(output.shape).to(output) for output in outputs]
        gradients = torch.autograd.grad(outputs, [x, residual, *layer.parameters()], pulls)
        found.append([*outputs, *gradients, *layer.buffers()])
    return difference(*found)


def whole_step(device: str) -> float:
    return disagreement("vggsnn", peers.STEP_LOOP, device, fused=True)


def trained(stop_after: int = 0, **settings: Any) -> list[Tensor]:
    """Return the weights of a short run, which may be stopped and resumed on its way."""
    call, steps = Step.__call__, iter(range(1, 1000))

    def stopping(*arguments: Any) -> Any:
        if next(steps) == stop_after:
            signal.raise_signal(signal.SIGINT)
        return call(*arguments)

    torch.backends.cudnn.deterministic, console.quiet = True, True
    signal.signal(signal.SIGINT, signal.default_int_handler)
    settings = {"method": "kt", "max_steps": 12, "fused": True, "cuda_graph": False} | settings
    with tempfile.TemporaryDirectory() as out:
        with patch.object(Step, "__call__", stopping), suppress(KeyboardInterrupt):
            event_transfer.train("demo", out=out, **settings)
        assert Path(out, "summary.json").exists() != bool(stop_after)
        run = event_transfer.resume(out) if stop_after else out
        return [torch.cat([p.flatten() for p in event_transfer.load_model(run).parameters()])]


def resuming(precision: str, device: str) -> float:
    settings = {"precision": precision, "device": device}
    return difference(trained(stop_after=7, **settings), trained(**settings))


def graph(precision: str, device: str) -> float:
    settings = {"precision": precision, "device": device}
    return difference(trained(cuda_graph=True, **settings), trained(**settings))


_NEURONS = {"lif": LIF(), "plif": LIF(learns_tau=True), "ilif": IntegerLIF()}
# Each check returns a relative difference, which may be at most the number beside it.
CHECKS: dict[str, tuple[Callable[[str], float], float]] = {
    "A fused VGGSNN step against a plain loop, fp64": (whole_step, 1e-8),
    "A resumed run against an unbroken one": (partial(resuming, "auto"), 0),
    "A resumed run against an unbroken one, fp16": (partial(resuming, "fp16"), 0),
    "A run with a CUDA graph against one without": (partial(graph, "auto"), 1e-3),
    "A run with a CUDA graph against one without, fp16": (partial(graph, "fp16"), 1e-3),
} | {
    f"Fused against unfused {name}, {precision}": (partial(fused_layer, neuron, precision), limit)
    for name, neuron in _NEURONS.items()
    for precision, limit in (("fp32", 1e-4), ("bf16", 1e-2), ("fp16", 2e-3))
}


def check(name: str, device: str) -> tuple[bool, str]:
    """Return whether the check holds, and its row."""
    function, limit = CHECKS[name]
    try:
        found = function(device)
    except Skipped as reason:
        return True, f"| {name} | | {limit:g} | Skipped: {reason} |"
    except Exception:
        traceback.print_exc()
        found = math.nan
    verdict = "Passed" if found <= limit else "**Failed**"
    return found <= limit, f"| {name} | {found:.1g} | {limit:g} | {verdict} |"


def fill_cache(name: str, work: Work) -> None:
    """Compile a contender's kernels while the checks run. If it fails, its row will say so."""
    with suppress(Exception), true_fp32():
        CONTENDERS[name](work)()
    torch.cuda.empty_cache()


def measure(name: str, work: Work) -> tuple[list[float], int]:
    """Return the seconds of a step in each round, and the most bytes that were allocated."""
    step, seconds = CONTENDERS[name](work), []
    step()  # cuDNN tries its algorithms here, with workspaces that later steps do not need
    torch.cuda.reset_peak_memory_stats()
    for steps in (_WARM_UP, *[_STEPS] * _ROUNDS):
        started = time.perf_counter()
        for _ in range(steps):
            step()
        torch.cuda.synchronize()
        seconds.append((time.perf_counter() - started) / steps)
    return seconds[1:], torch.cuda.max_memory_allocated()


def print_times(work: Work, names: list[str]) -> bool:
    """Print the table, and return whether all of our own steps ran or only lacked the memory."""
    print("\n| Implementation | Step | Range | Relative to the first | Peak memory |")
    print("|---|--:|--:|--:|--:|")
    first, broken = None, []
    for name in names:
        try:
            with work.runtime().tuning():
                seconds, peak = measure(name, work)
        except torch.OutOfMemoryError:
            print(f"| {name} | Out of memory | | | |")
        except Exception:
            traceback.print_exc()
            print(f"| {name} | **Failed** | | | |")
            broken.append(name)
        else:
            low, middle, high = (1e3 * f(seconds) for f in (min, statistics.median, max))
            first = first or middle
            print(
                f"| {name} | {middle:.1f} ms | {low:.1f} to {high:.1f} | {middle / first:.2f} "
                f"| {peak / 1e9:.1f} GB |"
            )
        gc.collect()
        torch.cuda.empty_cache()
    return not any(name.startswith("ours") for name in broken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=120)
    parser.add_argument("--precision", choices=["auto", *DTYPES], default="auto")
    args, started = parser.parse_args(), time.perf_counter()
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} sees no GPU")
    work = Work("vggsnn", 10, args.batch_size, 48, "cuda", args.precision)
    names = [name for name in TIMED if "snntorch" not in name or find_spec("snntorch")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "spikingjelly"))
    print(f"{work.runtime(fused=True)}; {versions}\n")

    # Compiling takes most of the time, so it is shared among a few processes.
    workers = max(min((os.cpu_count() or 1) // 2, torch.cuda.mem_get_info()[0] // 2**32, 8), 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for name in names:
            if name == "ours" or name.endswith("compiled"):
                pool.submit(fill_cache, name, work)
        passed, rows = zip(*pool.map(partial(check, device="cuda"), CHECKS), strict=True)
    print("| Check | Relative difference | Limit | Result |\n|---|--:|--:|---|", *rows, sep="\n")
    ran = print_times(work, names)
    print(f"\nThis took {time.perf_counter() - started:.0f} s.")
    sys.exit(not (ran and all(passed)))


if __name__ == "__main__":
    main()
