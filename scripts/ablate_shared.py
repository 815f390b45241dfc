"""Take one part out of `shared`, and score it on sets that `moving_things.py` has made.

    python scripts/ablate_shared.py SETS "no background" digits --seed 0 [--unlabelled]

From photos alone, the run for `digits` is also scored on `waved` and `crowded`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from event_transfer import evaluate, train
from event_transfer.data.filming import camera, wide
from event_transfer.data.filming.shots import Shots
from event_transfer.losses import self_training

BRIEF = {"size": 32, "time_steps": 3, "shift": 3, "max_steps": 600, "fused": True}


def fixing(**values: float) -> AbstractContextManager[Any]:
    drawn = Shots.of

    def fixed(luck: np.ndarray) -> Shots:
        shots = drawn(luck)
        return replace(shots, **{n: np.full_like(vars(shots)[n], x) for n, x in values.items()})

    return patch.object(Shots, "of", fixed)


# Each part is taken out by settings, or by a patch.
PARTS: dict[str, Any] = {
    "whole": {},
    "no camera": {"camera": "off"},
    "no normalising": {"normalise": False},
    "no colours": patch.object(wide, "_TINTED", 0),
    "no background": fixing(patchiness=0, background_moves=False),
    "no single polarity": fixing(has_one_polarity=False),
    "no faults": fixing(trail=0, saturation=0, bias=1, peak=1000, mismatch=0, noise=0),
    "no narrowing": patch.object(camera, "likely_shots", lambda *_: None),
    "no fitted camera": patch.object(camera, "_MOST_FITTED", 0),
    "fitted camera alone": {"camera": "fitted"},
    "no self-training": {"self_training": 0},
    "no class shares": patch.object(self_training, "_MEMORY", 1),
}


def ablate(sets: Path, part: str, name: str, seed: int, unlabelled: bool) -> Iterator[str]:
    change = PARTS[part]
    settings, patched = (change, nullcontext()) if isinstance(change, dict) else ({}, change)
    settings = BRIEF | settings | ({"unlabelled": sets / name / "first"} if unlabelled else {})
    with tempfile.TemporaryDirectory() as out, patched:
        run = train("folder", static=sets / name / "photos", out=out, seed=seed, **settings)
        for scored in (name, "waved", "crowded") if name == "digits" and not unlabelled else [name]:
            yield f"{scored} {100 * evaluate(run, sets / scored / 'second')['accuracy']:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("name", choices=["digits", "waved", "crowded", "hands"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unlabelled", action="store_true")
    print(*ablate(**vars(parser.parse_args())), sep=", ")
