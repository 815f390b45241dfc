"""Read and write one run's folder, and its score."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from event_transfer.atomic import replacing, writing
from event_transfer.errors import InputError, reading

FORMAT_VERSION = 2
CHECKPOINT, INPUTS, LOG = "checkpoint.pt", "inputs.json", "metrics.jsonl"
_CAVEATS = {
    "overlapping": " (overlapping protocol: test pictures were in training)",
    "searched": " (twins held out by likeness: some may remain)",
    "unknown": " (twins unknown: test pictures may be in training)",
}
BOARD, WEIGHTS = "tensorboard", "model.safetensors"
_MEASURES = {"accuracy": "accuracy", "map": "mAP@50:95"}
_SHOWN = {"map50": "mAP@50", "precision50": "precision", "recall50": "recall"}
_DETAILS = (*_SHOWN, "boxes", "by_snr")
_COUNTED = {"segments": "segments", "false_segments": "false"}


class Score(NamedTuple):
    """`value` is the measure that `key` names, in 0..1, and `details` has any further ones."""

    value: float
    key: str
    recordings: int
    simulated: bool
    twins: str
    part: str
    input: str
    details: dict[str, Any]

    @classmethod
    def of(cls, result: dict[str, Any], part: str = "test") -> Self:
        """Return the score in what `evaluate` gives."""
        key = next(key for key in _MEASURES if key in result)
        about = result["recordings"], result["simulated"], result["twins"]
        details = {
            name: result[name] for name in (*_DETAILS, *_COUNTED, "split_in_time") if name in result
        }
        return cls(result[key], key, *about, part, result.get("input", "recordings"), details)

    @property
    def accuracy(self) -> float:
        if self.key != "accuracy":
            raise InputError(f"this run's score is its {self.name}: its summary has the {self.key}")
        return self.value

    @property
    def trials(self) -> int:
        """This is the number of things that could each be right or wrong."""
        return self.details.get("boxes", self.recordings)

    @property
    def scored(self) -> str:
        return f"{self.recordings:,} {'simulated ' if self.simulated else ''}{self.input}"

    @property
    def name(self) -> str:
        return _MEASURES[self.key]

    @property
    def measure(self) -> str:
        return f"{'validation' if self.part == 'val' else 'test'} {self.name}"

    @property
    def caveat(self) -> str:
        in_time = " (split in time: training saw other stretches of the same recordings)"
        return in_time * self.details.get("split_in_time", False) + _CAVEATS.get(self.twins, "")

    def __str__(self) -> str:
        line = f"{self.measure} {self.value:.2%} on {self.scored}{self.caveat}"
        more = [
            f"{_SHOWN[key]} {value:.2%}" for key, value in self.details.items() if key in _SHOWN
        ]
        more += [
            f"{self.details[key]:,} {word}" for key, word in _COUNTED.items() if key in self.details
        ]
        return "; ".join(filter(None, [line, ", ".join(more)]))


@dataclass(frozen=True)
class Run:
    """This is a run's folder. It can be used wherever a path can."""

    path: Path

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        if not Path(path, "config.json").is_file():
            raise InputError(f"{os.fspath(path)} is not a run folder: it has no config.json")
        return cls(Path(path))

    @property
    def weights(self) -> Path:
        if not (path := self.path / WEIGHTS).is_file():
            raise InputError(f"{path} is missing: the run has not finished, so resume it")
        return path

    @property
    def has_begun(self) -> bool:
        """A run has begun once it has saved any training."""
        return (self.path / CHECKPOINT).is_file()

    @property
    def is_finished(self) -> bool:
        return (self.path / "summary.json").is_file()

    @property
    def summary(self) -> dict[str, Any]:
        if not self.is_finished:
            raise InputError(f"{self.path} has not finished: resume it")
        return self.read("summary.json")

    @property
    def is_scored(self) -> bool:
        """A finished run is scored, unless it had no test samples."""
        return self.is_finished and "test_recordings" in self.summary

    @property
    def how_to_score(self) -> str:
        return (
            f"{self.path} has no score of its own, since it had nothing to test on. For one, put "
            f"labelled samples in class folders, and run: event-transfer evaluate {self.path} "
            "--events DIR"
        )

    @property
    def test_accuracy(self) -> float:
        if (score := self.score).part != "test":
            raise InputError(f"{self.path} was scored on its validation part alone: evaluate it")
        return score.accuracy

    @property
    def score(self) -> Score:
        """The score is on the test part, unless the run was asked for the validation part."""
        summary = self.summary
        if not self.is_scored:
            raise InputError(self.how_to_score)
        tested = any(summary.get(summary_key("test", key)) is not None for key in _MEASURES)
        part = "test" if tested else "val"
        keys = {name: summary_key(part, name) for name in (*_MEASURES, *_DETAILS, "recordings")}
        found = {name: summary[key] for name, key in keys.items() if key in summary}
        return Score.of(summary | found, part)

    def read(self, name: str) -> Any:
        with reading(self.path / name):
            value = json.loads((self.path / name).read_text(encoding="utf-8-sig"))
            check_version(value)
            return value

    def records(self) -> list[dict[str, Any]]:
        """Return the records of the epochs so far, less a line that was not written to its end."""
        with reading(path := self.path / LOG):
            text = path.read_text(encoding="utf-8") if path.exists() else ""
            return list(map(json.loads, text.split("\n")[:-1]))

    def keep_records(self, step: int) -> None:
        """Drop the records after that step, since training continues from there."""
        lines = [json.dumps(record) + "\n" for record in self.records() if record["step"] <= step]
        with replacing(self.path / LOG) as partial:
            partial.write_text("".join(lines), encoding="utf-8")

    def write(self, name: str, value: object) -> None:
        with replacing(self.path / name) as partial:
            partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")

    def log(self, record: dict[str, Any]) -> None:
        with writing(path := self.path / LOG), path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


def summary_key(part: str, measure: str) -> str:
    """Return a key such as `test_accuracy` or `val_map`. A detector's test score is `map`."""
    return measure if part == "test" and measure in ("map", *_DETAILS) else f"{part}_{measure}"


def check_version(saved: dict[str, Any]) -> None:
    if saved.get("format_version", 0) > FORMAT_VERSION:
        raise InputError("this was saved by a newer event-transfer: upgrade it")
