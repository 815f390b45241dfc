"""Time one training step of ours beside other implementations, on the same work.

Each runs in a process of its own, and they take turns, so that a drifting machine slows all alike.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path

import peers
import torch
from contenders import CONTENDERS, ONLY_ON, UNTUNED, Work, disagreement

from event_transfer.engine.allocator import reusing_memory


class Worker:
    """The state of one contender's process."""

    @classmethod
    def start(cls, name: str, work: Work, scratch: str | None) -> float:
        """Build the network and take the first step, compiling included. Return the time."""
        started = time.perf_counter()
        if scratch:
            tempfile.tempdir = scratch  # where the compiler keeps its precompiled headers
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = scratch
        torch.backends.cudnn.benchmark = cls.tuned = name not in UNTUNED
        cls.step, cls.device = CONTENDERS[name](work), work.runtime().device
        cls.baseline = cls.peak_bytes()
        cls.turn(steps=1)
        seconds = time.perf_counter() - started
        if cls.device.type == "cuda":
            cls.turn(steps=4)  # a graph is captured after a few steps
        return seconds

    @classmethod
    def turn(cls, steps: int) -> list[float]:
        """Time some steps, then give the memory back for the next contender."""
        seconds = []
        with reusing_memory() if cls.tuned else nullcontext():
            for _ in range(steps):
                started = time.perf_counter()
                cls.step()
                if cls.device.type == "cuda":
                    torch.cuda.synchronize(cls.device)
                seconds.append(time.perf_counter() - started)
        torch.cuda.empty_cache()
        return seconds

    @classmethod
    def peak_bytes(cls) -> int:
        if cls.device.type == "cuda":
            return torch.cuda.max_memory_allocated(cls.device)
        if sys.platform == "darwin":
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        # On Linux, `getrusage` would count the parent's peak too.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    @classmethod
    def memory(cls) -> int:
        """On a GPU the peak allocation, and on a CPU the growth of the peak resident size."""
        return cls.peak_bytes() - (cls.baseline if cls.device.type == "cpu" else 0)


def check(work: Work) -> None:
    for name in ("STEP_LOOP", "SPIKINGJELLY"):
        error = disagreement(work.model, getattr(peers, name), str(work.runtime().device), True)
        print(f"fused against {name.lower()}: relative difference {error:.0e}")
        if not error < 1e-8:
            sys.exit("the implementations disagree")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["vggsnn", "resnet18"], default="vggsnn")
    parser.add_argument("--time-steps", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--size", type=int, default=48)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp16", "fp32"], default="auto")
    parser.add_argument(
        "--against", nargs="*", choices=list(CONTENDERS)[1:], default=["loop"], help="default: loop"
    )
    parser.add_argument("--all", action="store_true", help="check that they agree, then time all")
    parser.add_argument("--rounds", type=int, default=3, help="of two timed steps each")
    parser.add_argument("--warm", action="store_true", help="reuse compiled kernels")
    args = parser.parse_args()
    work = Work(
        args.model, args.time_steps, args.batch_size, args.size, args.device, args.precision
    )
    names = list(CONTENDERS) if args.all else ["ours", *args.against]
    device = work.runtime().device.type
    names = [name for name in names if ONLY_ON.get(name, device) == device]
    print(
        f"{work}\n{work.runtime(fused=True)}; "
        f"torch {torch.__version__}, {torch.get_num_threads()} threads\n"
    )

    if args.all:
        check(work)

    with ExitStack() as stack:
        pools, first = {}, {}
        for name in names:
            scratch = None if args.warm else stack.enter_context(tempfile.TemporaryDirectory())
            pools[name] = stack.enter_context(
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            )
            first[name] = pools[name].submit(Worker.start, name, work, scratch).result()
            print(f"{name}: first step {first[name]:.1f} s", file=sys.stderr, flush=True)
        times: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(args.rounds):
            for name, pool in pools.items():
                # The first step of a turn only takes its memory again.
                times[name] += pool.submit(Worker.turn, 3).result()[1:]
        memory = {name: pool.submit(Worker.memory).result() for name, pool in pools.items()}

    medians = {name: statistics.median(times[name]) for name in names}
    print("| Implementation | Step, median | Range | Relative to ours | Peak memory | First step |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, median in medians.items():
        low, high = min(times[name]), max(times[name])
        print(
            f"| {name} | {median:.3f} s | {low:.3f} to {high:.3f} | {median / medians['ours']:.2f} "
            f"| {memory[name] / 1e9:.2f} GB | {first[name]:.0f} s |"
        )


if __name__ == "__main__":
    main()
