"""Time the filming of a batch beside a whole step of the recipe `folder`, from photos alone.

    python scripts/benchmark_filming.py DATA/hands/static

That run has one stream, so filming has its largest share of a step there. A batch's time includes
drawing, normalising and augmenting it.
"""

import statistics
import sys
import time

import torch

from event_transfer import load_pairs
from event_transfer.engine.optimiser import OPTIMISERS
from event_transfer.engine.step import Step
from event_transfer.training.building import build_method, choose_path

WARM_UP, TIMED, MOST = 20, 200, 0.25


def main(photos: str) -> None:
    loader = load_pairs("folder", static=photos, device="cpu")
    job = loader.origin.job
    task = build_method(job, len(loader.data.classes))
    runtime = choose_path(job, task, loader.batch_size, loader.steps, torch.device("cpu"))
    step = Step(task, OPTIMISERS["adamw"](task, job.config.lr, job.config.weight_decay), runtime)
    filming, whole = [], []
    with runtime.tuning():
        for number in range(WARM_UP + TIMED):
            started = time.perf_counter()
            batch = loader[number]
            filming.append(time.perf_counter() - started)
            step(batch, job.config.lr)
            whole.append(time.perf_counter() - started)
    film_ms, step_ms = (1e3 * statistics.median(times[WARM_UP:]) for times in (filming, whole))
    print(f"{runtime}, {torch.get_num_threads()} threads")
    print(f"filming {film_ms:.1f} ms of a step of {step_ms:.1f} ms: {film_ms / step_ms:.0%}")
    sys.exit(film_ms > MOST * step_ms)


if __name__ == "__main__":
    main(*sys.argv[1:])
