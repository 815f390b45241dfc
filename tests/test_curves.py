"""Short loss curves of every method and kind of task, which a refactoring must leave as they are.

After a change that is meant to move them, store new ones with `python tests/test_curves.py`.
On one machine they repeat exactly, so storing them before and after a change shows any difference.
"""

import contextlib
import json
import tempfile
from pathlib import Path

import makers
import numpy as np
import pytest
from PIL import Image

from event_transfer import distill, train

STORED = Path(__file__).with_name("curves.json")
CLASSES, SAMPLES = 6, 5

PLAIN = {"device": "cpu", "precision": "fp32", "fused": False, "epochs": 4, "warmup": 0, "lr": 1e-3}
IMAGES = PLAIN | {"model": "small", "width": 0.125, "size": 8, "time_steps": 2, "batch_size": 12}
EVENTS = IMAGES | {"time_steps": 3}
BOXES = PLAIN | {"size": 64, "batch_size": 4, "lr": 1e-4, "optimiser": "sgd"}
TEACHER = {"teacher": "small", "teacher_width": 0.125}
AS_RELEASED = {"method": "shared", "normalise": False}
FEW_SHOT = {"split": "classes", "test_share": 0.34, "ways": 2}

JOBS = {
    "baseline": (train, "folder", EVENTS | {"method": "baseline"}),
    "finetune": (train, "folder", EVENTS | {"method": "finetune"}),
    "kt-cka": (train, "folder", EVENTS | {"method": "kt", "norm": "step"}),
    "kt-mmd": (train, "folder", EVENTS | {"method": "kt", "align": "mmd"}),
    "tmkt": (train, "folder", EVENTS | {"method": "tmkt"}),
    "ckd": (train, "folder", EVENTS | TEACHER | {"method": "ckd"}),
    "shared": (train, "folder", EVENTS | AS_RELEASED | {"camera": "fitted"}),
    "shared-without-camera": (train, "folder", EVENTS | AS_RELEASED | {"camera": False}),
    "kt-with-teacher": (train, "folder", EVENTS | TEACHER | {"method": "kt"}),
    "few-shot": (train, "folder", EVENTS | FEW_SHOT | {"method": "kt"}),
    "images": (train, "images", IMAGES | {"model": "resnet19", "width": 0.125, "size": 6}),
    **{
        f"distill-{kind}": (distill, "images", IMAGES | TEACHER | {"distill": kind})
        for kind in ("sad", "logits", "multi-level", "temporal", "ckd")
    },
    "detection": (train, "detection", BOXES | {"model": "yolov8-small"}),
    "detection-with-teacher": (distill, "detection", BOXES | {"spiking": False}),
    "spiking-detection": (distill, "detection", BOXES),
}
# Another CPU or thread count rounds differently. That sends the camera's fit another way, and flips
# spikes in a deep detector, so each of those two jobs has a smooth sibling that is held tightly.
TOLERANCES = {"shared": 0.15, "spiking-detection": 0.4, "detection-with-teacher": 0.01}


def write_data(root):
    """Write recordings, images and boxes of noise, no two of which share a name or a seed."""
    random = np.random.default_rng(0)
    for label, number in np.ndindex(CLASSES, SAMPLES):
        events = makers.events(400, seed=random.integers(2**32))
        makers.write_bin(root / f"folder/events/class{label}/take{label}{number}.bin", events)
        for folder in ("folder/static", "images/static"):
            pixels = random.integers(256, size=(8, 8, 3), dtype="u1")
            path = root / f"{folder}/class{label}/photo{label}{number}.png"
            Image.fromarray(pixels).save(makers.place(path))
    for number, part in enumerate(["train"] * 5 + ["val"] * 2):
        pixels, rows = random.integers(128, size=(64, 64, 3), dtype="u1"), []
        for label, (width, height) in enumerate([(18, 26), (28, 14)]):
            x, y = 32 * label + random.integers(32 - width), random.integers(64 - height)
            pixels[y : y + height, x : x + width, label] = 255
            box = np.divide([x + width / 2, y + height / 2, width, height], 64)
            rows.append(" ".join(map(str, (label, *box))))
        Image.fromarray(pixels).save(makers.place(root / f"detection/images/{part}/{number}.png"))
        makers.place(root / f"detection/labels/{part}/{number}.txt").write_text("\n".join(rows))
    (root / "detection/classes.txt").write_text("tall\nwide")
    return root


def curves(job, root):
    """Train the job, and return the logged values of the loss and of each of its terms."""
    start, recipe, settings = JOBS[job]
    with contextlib.chdir(root):
        records = list(start(recipe, data=recipe, out=f"runs/{job}", **settings).records())
    names = sorted({name for record in records for name in record if name.startswith("loss")})
    return {name: [record[name] for record in records if name in record] for name in names}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("curves"))


@pytest.mark.parametrize("job", JOBS)
def test_the_losses_follow_their_stored_curves(job, root):
    stored, tolerance = json.loads(STORED.read_text())[job], TOLERANCES.get(job, 2e-4)
    expected = {name: pytest.approx(curve, tolerance, abs=1e-5) for name, curve in stored.items()}
    assert curves(job, root) == expected


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data = write_data(Path(folder))
        rows = [f' "{job}": {json.dumps(curves(job, data))}' for job in JOBS]
    STORED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
