"""Train a few epochs of `ncaltech101` on a GPU, and work out how long the whole run would take.

The files are random, in the numbers of the real dataset. A step's time does not depend on them.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import event_transfer
from event_transfer.config import parse_assignments

RECORDINGS, CLASSES, EVENTS, EPOCHS = 8709, 101, 200, 300
CONTEXT = 0.6e9  # bytes that CUDA itself takes of a card, outside torch's allocator


def write_files(root: Path) -> dict[str, Path]:
    random = np.random.default_rng(0)
    folders = {"events": root / "Caltech101", "static": root / "101_ObjectCategories"}
    for number in range(RECORDINGS):
        events, image = (
            folder / f"class{number % CLASSES}" / f"image_{number // CLASSES:04}"
            for folder in folders.values()
        )
        for path in (events, image):
            path.parent.mkdir(parents=True, exist_ok=True)
        # An event is x, y, and three bytes with the polarity's bit and the time.
        records = random.integers(0, [240, 180, 2, 256, 256], (EVENTS, 5), np.uint8)
        records[:, 2] <<= 7
        records[:, 3:] = np.arange(0, 300 * EVENTS, 300, ">u2")[:, None].view(np.uint8)
        events.with_suffix(".bin").write_bytes(records.tobytes())
        pixels = random.integers(256, size=(24, 24, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(image.with_suffix(".jpg"))
    return folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--gigabytes", type=float, help="leave the run a card of only this size")
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()
    spare = torch.cuda.mem_get_info()[0] + CONTEXT - args.gigabytes * 1e9 if args.gigabytes else 0
    ballast = torch.empty(max(int(spare), 0), dtype=torch.uint8, device="cuda")
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"epochs": args.epochs, "fused": True} | parse_assignments(args.settings)
        folders = write_files(Path(scratch))
        run = event_transfer.train("ncaltech101", out=Path(scratch, "run"), **folders, **settings)
        first, *_, last = run.records()
    epoch = (last["seconds"] - first["seconds"]) / (args.epochs - 1)
    whole = first["seconds"] + (EPOCHS - 1) * epoch
    print(
        f"{1e3 * epoch / first['step']:.1f} ms a step, {first['seconds']:.0f} s for the first "
        f"epoch, {whole / 60:.1f} minutes for {EPOCHS * first['step']:,} steps, "
        f"{(torch.cuda.max_memory_allocated() - len(ballast)) / 1e9:.1f} GB allocated at the peak"
    )


if __name__ == "__main__":
    main()
