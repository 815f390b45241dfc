"""Time `report` and `predict` as commands, start-up included. RECORDINGS is a folder to predict."""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path


def seconds(*arguments: object) -> float:
    command = [sys.executable, "-m", "event_transfer", *map(str, arguments)]
    return timeit.timeit(
        partial(subprocess.run, command, check=True, capture_output=True), number=1
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("recordings", type=Path)
    args = parser.parse_args()
    files = sorted(path for path in args.recordings.rglob("*") if path.is_file())
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1, 1_000, 10_000):
            (folder := Path(scratch, str(count))).mkdir()
            for number, file in zip(range(count), itertools.cycle(files)):
                shutil.copy(file, folder / f"{number}{file.suffix}")
            print(f"predict {count:,}: {seconds('predict', args.run, folder):.1f} s")
        print(f"report: {seconds('report', args.run, '--out', Path(scratch, 'report')):.1f} s")
