"""Make the validation sets of things that move by themselves, on which `shared` was tuned.

    python scripts/moving_things.py DATA OUT

Each set has `photos`, and two halves of recordings, `first` and `second`:

- `digits` are the real recordings of N-MNIST's training part, and other digits of MNIST.
- `waved` are short stretches of them on a larger sensor, thinned and with one polarity.
- `crowded` are such stretches among heavy noise and a piece of another recording.
- `hands` are simulated: a few outlines from held-out photos, squashed, in front of a still wall.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from torchvision.datasets import MNIST

from event_transfer import read_events
from event_transfer.data.filming.simulator import _crossings

random = np.random.default_rng(0)


def save(path: Path, rows: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **dict(zip("txyp", rows[rows[:, 0].argsort(kind="stable")].T, strict=True)))


def with_noise(rows: np.ndarray, side: int, share: float) -> np.ndarray:
    count = round(share * len(rows)) + 20
    return np.r_[rows, random.integers((rows[:, 0].max() + 1, side, side, 2), size=(count, 4))]


def stretch(rows: np.ndarray, side: int) -> np.ndarray:
    """Return most of one saccade, thinned, somewhere on a sensor of that side."""
    start = random.integers(3) * 100_000 + random.integers(30_000)
    kept = (abs(rows[:, 0] - start - 40_000) < 40_000) & (random.random(len(rows)) < 0.7)
    return rows[kept] + [-start, *random.integers(side - 33, size=2), 0]


def digits(data: Path, out: Path) -> None:
    mnist = MNIST(data / "mnist")
    for number in range(10_000, 14_000):  # no recording here was filmed from these
        image, label = mnist[number]
        (folder := out / "digits/photos" / str(label)).mkdir(parents=True, exist_ok=True)
        image.save(folder / f"photo-{number}a.png")
    files = sorted(data.glob("nmnist/Train/*/*.bin"))
    read = [np.stack([events[name] for name in "txyp"], 1) for events in map(read_events, files)]
    for number, (file, rows) in enumerate(zip(files, read, strict=True)):
        name = Path(("first", "second")[number % 2], file.parent.name, f"take-{number}b.npz")
        other = stretch(read[random.integers(len(read))], 34)[:, [0, 2, 1, 3]] + [0, 24, 0, 0]
        crowded = np.r_[stretch(rows, 40), other[other[:, 1] < 40][::2]]
        save(out / "digits" / name, rows)
        save(out / "waved" / name, with_noise(stretch(rows, 52), 52, 0.05) | [0, 0, 0, 1])
        save(out / "crowded" / name, with_noise(crowded, 40, 0.8))
    for name in ("waved", "crowded"):
        (out / name / "photos").symlink_to("../digits/photos")


def outline(photo: Path) -> np.ndarray:
    red, green, blue = np.asarray(Image.open(photo).convert("RGB")).transpose(2, 0, 1) / 255
    warmth = ndimage.gaussian_filter((red - blue) / (red + green + blue + 0.2), 0.8)
    wall = np.median(warmth[:8])
    hand = ndimage.binary_dilation(warmth > wall + 0.4 * (np.percentile(warmth, 92) - wall))
    squashed = ndimage.affine_transform(1.0 * hand, [1.2, 0.92], [-10, 4], order=1)
    wrist = np.clip((94 - np.arange(len(hand))) / 12, 0, 1)[:, None]
    return ndimage.gaussian_filter(squashed * wrist, 1)


def wave(shape: np.ndarray, side: int = 128, views: int = 12) -> np.ndarray:
    wall = ndimage.gaussian_filter(random.standard_normal((side, side)), side / 12)
    wall = random.choice([0.12, 0.9]) * np.exp(0.3 * wall / wall.std())
    zoom, tilt, heading = random.uniform(0.5, 0.75), random.normal(0, 0.15), random.uniform(0, 7)
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    turn *= len(shape) / (zoom * side)
    way = side * np.exp(random.uniform(-3.2, -1.3)) * np.array([np.sin(heading), np.cos(heading)])
    middle, levels = side / 2 + random.uniform(-0.35, 0.35, 2) * side * (1 - zoom), []
    for share in np.linspace(-0.5, 0.5, views + 1):
        offset = len(shape) / 2 - turn @ (middle + share * way)
        cover = ndimage.affine_transform(shape, turn, offset, wall.shape, order=1)
        levels.append(np.log(0.4 * cover + (1 - cover) * wall + 0.05))
    thresholds = random.uniform(0.15, 0.3) * np.ptp(levels) * random.lognormal(0, 0.25, wall.shape)
    rows = _crossings(np.stack(levels, -1), thresholds, 100_000 / views)
    return with_noise(rows, side, random.uniform(0.05, 0.3)) | [0, 0, 0, 1]


def hands(data: Path, out: Path) -> None:
    for label, count in (("five", 96), ("one", 120), ("two", 176)):
        photos = sorted((data / "hands/static" / label).iterdir())
        (folder := out / "hands/photos" / label).mkdir(parents=True)
        for photo in photos[40:]:
            (folder / photo.name).symlink_to(photo.absolute())
        shapes = [*map(outline, photos[:40:8])]
        for number in range(count):
            name = Path(("first", "second")[number % 2], label, f"take-{number}b.npz")
            save(out / "hands" / name, wave(shapes[number % len(shapes)]))


if __name__ == "__main__":
    digits(*map(Path, sys.argv[1:]))
    hands(*map(Path, sys.argv[1:]))
