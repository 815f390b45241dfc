"""Apply a saved model to files."""

import os
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from event_transfer.atomic import check_empty, new_folder
from event_transfer.data.cache import each
from event_transfer.data.collection import Collection, Sample
from event_transfer.data.datasets import cifar10
from event_transfer.data.examples import Examples
from event_transfer.data.folders import files_below
from event_transfer.data.formats import READERS, read_recording, text
from event_transfer.data.images import IMAGE_SUFFIXES, ImagePreprocessing, read_image
from event_transfer.data.picture import with_boxes
from event_transfer.data.preprocessing import check_camera, sensor_of
from event_transfer.engine.detections import CONFIDENT, detect_all
from event_transfer.engine.runtime import choose_device
from event_transfer.engine.scoring import class_logits, ready_to_score
from event_transfer.errors import InputError, some
from event_transfer.experiment.data import load_inputs
from event_transfer.experiment.networks import Model
from event_transfer.experiment.saved_model import load_model
from event_transfer.models import Detector, Network
from event_transfer.progress import say

AnyPath = str | os.PathLike[str]


def predict(
    run: AnyPath,
    files: AnyPath | Iterable[AnyPath],
    *,
    sensor: tuple[int, int] | None = None,
    threshold: float = CONFIDENT,
    draw: AnyPath | None = None,
    binary: bool = False,
    device: str = "auto",
    model: Model | None = None,
) -> list[dict[str, Any]]:
    """The `file`, `label` and `confidence` of each recording or image, in files or below folders.

    A detector gives an entry for each box whose confidence is above `threshold`, with its `box`,
    x1, y1, x2, y2 in the image's pixels. It draws them into the new folder `draw`, if that is
    given. The other arguments are those of `evaluate`.
    """
    network, target = load_model(run, model=model, binary=binary), choose_device(device)
    if draw is not None and not isinstance(network, Detector):
        raise InputError("only a detector has boxes to draw")
    if draw is not None:
        check_empty(Path(draw))
    if not 0 <= threshold < 1:
        raise InputError(f"threshold must be from 0 to below 1; got {threshold}")
    given = [files] if isinstance(files, str | os.PathLike) else list(files)
    sizes: dict[str | int, Any] = {}
    if isinstance(network.preprocessing, ImagePreprocessing):
        examples = _images(network.preprocessing, _listed(given, IMAGE_SUFFIXES), sizes)
    else:
        examples = _recordings(network, _listed(given, READERS), sensor)
    examples.to(target)
    ready_to_score(network, len(examples) * network.preprocessing.time_steps, target)

    if isinstance(network, Detector):
        found = dict(zip(examples.ids, detect_all(network, examples, threshold), strict=True))
        if draw is not None:
            _draw(found, network.class_names, Path(draw))
        return [
            _entry(file, network, label, score)
            | {"box": (np.tile(sizes[file], 2) * corners).round(2).tolist()}
            for file, boxes in found.items()
            for label, *corners, score in boxes.tolist()
        ]
    scores, labels = class_logits(network, examples).softmax(1).max(1)
    best = zip(examples.ids, labels.tolist(), scores.tolist(), strict=True)
    return [_entry(file, network, label, score) for file, label, score in best]


def _entry(file: str | int, network: Network, label: float, score: float) -> dict[str, Any]:
    return {"file": file, "label": network.class_names[int(label)], "confidence": score}


def _listed(given: list[AnyPath], suffixes: Container[str]) -> list[Sample]:
    files: list[Path] = []
    for path in map(Path, given):
        if not path.is_dir():
            files.append(path)
        elif below := [path / n for n in files_below(path) if Path(n).suffix.lower() in suffixes]:
            files += _without_tables(below)
        else:
            raise InputError(f"{path} holds no file of the kinds that this model reads")
    if not files:
        raise InputError("there is no file to predict")
    return [Sample(file, "") for file in dict.fromkeys(map(str, files))]


def _without_tables(files: list[Path]) -> list[Path]:
    """Text beside recordings of other formats is labels or notes."""
    is_text = {file: READERS.get(file.suffix.lower()) is text.read for file in files}
    if all(is_text.values()) or not (skipped := [file for file in files if is_text[file]]):
        return files
    say(f"note: skipped text files beside other recordings, unless named: {some(skipped, 3)}")
    return [file for file in files if not is_text[file]]


def _images(
    preprocessing: ImagePreprocessing, samples: list[Sample], sizes: dict[str | int, Any]
) -> Examples:
    """It fills `sizes` as it reads."""

    def read(sample: Sample) -> Any:
        image = read_image(str(sample.id))
        sizes[sample.id] = image.size
        return image

    return Examples.of(load_inputs(preprocessing, Collection(samples, read)))


def _recordings(
    network: Network, samples: list[Sample], sensor: tuple[int, int] | None
) -> Examples:
    preprocessing, sensors = network.preprocessing, []
    reader = cifar10.read_upright if network.recipe == "cifar10dvs" else read_recording

    def read(sample: Sample) -> Any:
        if network.recipe == "nomniglot" and Path(str(sample.id)).with_suffix(".csv").exists():
            raise InputError("a file of N-Omniglot holds 20 drawings: evaluate scores those")
        recording = reader(str(sample.id))
        sensors.append(sensor_of(recording))
        return recording

    if sensor and preprocessing.sensor != "extent":
        preprocessing = replace(preprocessing, sensor=sensor)
    try:
        return Examples.of(load_inputs(preprocessing, Collection(samples, read)))
    finally:
        # Another camera is also the cause of events that lie outside the sensor.
        if sensor is None and len(sensors) == len(samples):
            check_camera(preprocessing.sensor, np.array(sensors))


def _draw(found: dict[str | int, np.ndarray], names: list[str], folder: Path) -> None:
    paths = {file: Path(os.path.abspath(str(file))) for file in found}  # noqa: PTH100 (keeps a link's name)
    above = os.path.commonpath([path.parent for path in paths.values()])

    def draw(sample: Sample) -> None:
        target = partial / f"{paths[sample.id].relative_to(above)}.png"
        target.parent.mkdir(parents=True, exist_ok=True)
        picture = with_boxes(read_image(str(sample.id)), found[sample.id], names)
        picture.save(target, compress_level=1)

    with new_folder(folder) as partial:
        list(each(draw, Collection([Sample(file, "") for file in found], draw), "drawing"))
