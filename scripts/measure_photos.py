"""Score `shared` on the real recordings of `poker` and `hands`, as docs/results.md does.

    python scripts/measure_photos.py DATA poker photos --seed 0

`photos` scores all recordings. `unlabelled` gets one half of them without labels, and scores the
other: poker's recordings are dealt out in turn, and each one of a hand is cut at half of its time.
`one-label` trains on a recording of each class that the seed draws, and scores the rest.
"""

import argparse
import random
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from event_transfer import evaluate, read_events, train
from event_transfer.config import parse_assignments
from event_transfer.runs import Score

WINDOWS = {"poker": None, "hands": "100ms"}


def measure(data: Path, name: str, case: str, seed: int, **settings: Any) -> dict[str, Any]:
    scored = data / name / "events"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if case == "unlabelled":
            halve(scored, halves := (work / "first", work / "second"), bool(WINDOWS[name]))
            settings["unlabelled"], scored = halves
        elif case == "one-label":
            settings["events"], draws = work / "one", random.Random(seed)
            for members in sorted(scored.iterdir()):
                path = draws.choice(sorted(members.iterdir()))
                shutil.copy(path, place(work / "one", path))
        run = train(
            "folder", static=data / name / "static", out=work / "run", seed=seed, **settings
        )
        return evaluate(run, scored, window=WINDOWS[name])


def halve(recordings: Path, halves: tuple[Path, Path], in_time: bool) -> None:
    for number, path in enumerate(sorted(recordings.glob("*/*.npz"))):
        if not in_time:
            shutil.copy(path, place(halves[number % 2], path))
            continue
        events = read_events(path)
        middle = events["t"].searchsorted(events["t"][[0, -1]].mean())
        for half, part in zip(halves, np.split(events, [middle]), strict=True):
            np.savez(place(half, path), **{column: part[column] for column in "txyp"})


def place(folder: Path, path: Path) -> Path:
    (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
    return folder / path.parent.name / path.name


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("name", choices=WINDOWS)
    parser.add_argument("case", choices=["photos", "unlabelled", "one-label"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given, started = parser.parse_args(), time.perf_counter()
    result = measure(given.data, given.name, given.case, given.seed, **parse_assignments(given.set))
    print(f"{Score.of(result)}, in {time.perf_counter() - started:.0f} s")
