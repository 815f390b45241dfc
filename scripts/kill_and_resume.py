"""Kill a run again and again, resume it each time, and compare it with one left alone.

The arguments after the script's own are those of `event-transfer train`.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file

from event_transfer.runs import Run


def start(folder: Path, training: list[str]) -> subprocess.Popen[bytes]:
    """With a cache of its own, so that it has to build one."""
    run = folder / "run"
    arguments = ["resume", run] if (run / "config.json").exists() else [*training, "--out", run]
    environment = os.environ | {"EVENT_TRANSFER_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "event_transfer", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)


def is_being_written(pattern: str) -> Callable[[Path, float], bool]:
    def since(folder: Path, started: float) -> bool:
        try:
            return any(path.stat().st_mtime > started for path in folder.glob(pattern))
        except FileNotFoundError:  # it has just been renamed
            return False

    return since


CACHING, SAVING = is_being_written("cache/*.partial"), is_being_written("run/checkpoint.pt.partial")
TRAINING = is_being_written("run/checkpoint.pt")


def kill_once(folder: Path, training: list[str], number: int) -> str:
    """The first three wait for the cache. Then in turn: any time, in training, and in a save."""
    kinds = [(None, 6.0), (TRAINING, 1.5), (SAVING, 0.0)]
    wait_for, longest = (CACHING, 0.3) if number < 3 else kinds[number % 3]
    started, process = time.time(), start(folder, training)
    while wait_for and not wait_for(folder, started) and process.poll() is None:
        time.sleep(0.0005)
    time.sleep(random.uniform(0, longest))
    if process.poll() is not None:
        sys.exit(f"the run ended by itself with status {process.returncode}: make it longer")
    process.kill()
    process.wait()
    phases = {"building the cache": CACHING, "writing a checkpoint": SAVING, "training": TRAINING}
    return next((name for name, was in phases.items() if was(folder, started)), "starting")


def outcome(folder: Path, training: list[str]) -> tuple[object, ...]:
    if start(folder, training).wait():
        sys.exit(f"{folder.name} did not finish")
    weights = load_file(folder / "run/model.safetensors")
    log = [record | {"seconds": None} for record in Run(folder / "run").records()]
    return {name: tensor.numpy().tobytes() for name, tensor in weights.items()}, log


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    args, given = parser.parse_known_args()
    training = ["train", *given, "--set", "checkpoint_seconds=0.5"]
    with tempfile.TemporaryDirectory() as scratch:
        killed, alone = Path(scratch, "killed"), Path(scratch, "alone")
        for number in range(args.kills):
            print(f"kill {number + 1}: {kill_once(killed, training, number)}", flush=True)
        if outcome(killed, training) != outcome(alone, training):
            sys.exit("the two runs differ")
    print("the weights and the logs are the same, bit for bit")
