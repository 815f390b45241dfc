"""One run's folder. A second run is never let into it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from event_transfer.atomic import replacing
from event_transfer.errors import InputError, reading


class Score(NamedTuple):
    accuracy: float
    recordings: int
    simulated: bool
    twins: str
    part: str = "test"
    input: str = "recordings"

    @property
    def scored(self) -> str:
        return f"{self.recordings:,} {'simulated ' if self.simulated else ''}{self.input}"

    @property
    def measure(self) -> str:
        return f"{'validation' if self.part == 'val' else 'test'} accuracy"

    @property
    def caveat(self) -> str:
        leaked = self.twins == "overlapping"
        return " (overlapping protocol: test pictures were in training)" if leaked else ""

    def __str__(self) -> str:
        return f"{self.measure} {self.accuracy:.2%} on {self.scored}{self.caveat}"


@dataclass(frozen=True)
class Run:
    """A run folder. It can be used wherever a path can."""

    path: Path

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        if not Path(path, "config.json").is_file():
            raise InputError(f"{os.fspath(path)} is not a run folder: it has no config.json")
        return cls(Path(path))

    @classmethod
    def create(cls, path: Path) -> Self:
        check_free(path)
        path.mkdir(parents=True, exist_ok=True)
        try:
            # Of two runs that start at once, only one can create this.
            (path / "metrics.jsonl").touch(exist_ok=False)
        except FileExistsError:
            raise _taken(path) from None
        return cls(path)

    @classmethod
    def create_numbered(cls, stem: Path) -> Self:
        """The first free one of `stem-1`, `stem-2` and so on."""
        for number in count(1):
            with suppress(InputError):
                return cls.create(stem.with_name(f"{stem.name}-{number}"))
        raise AssertionError

    @property
    def summary(self) -> dict[str, Any]:
        return self.read("summary.json")

    @property
    def test_accuracy(self) -> float:
        if (accuracy := self.summary["test_accuracy"]) is None:
            raise InputError(f"{self.path} was scored on its validation part alone: evaluate it")
        return float(accuracy)

    @property
    def score(self) -> Score:
        """On the test recordings, or on the validation ones where the run was asked for that."""
        summary = self.summary
        part = "val" if summary["test_accuracy"] is None else "test"
        counted = summary[f"{part}_accuracy"], summary[f"{part}_recordings"]
        return Score(
            *counted,
            summary["simulated"],
            summary["twins"],
            part,
            summary.get("input", "recordings"),
        )

    def read(self, name: str) -> Any:
        with reading(self.path / name):
            return json.loads((self.path / name).read_text(encoding="utf-8"))

    def write(self, name: str, value: object) -> None:
        with replacing(self.path / name) as partial:
            partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")

    def log(self, record: dict[str, Any]) -> None:
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


@contextmanager
def finishing(path: Path) -> Iterator[Path]:
    """A folder to train into, which becomes `path` only once the run has finished. Hold a lock."""
    partial = path.with_name(f"{path.name}.partial")
    if partial.exists():
        shutil.rmtree(partial)
    yield partial
    partial.rename(path)


def check_free(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise _taken(path)


def _taken(path: Path) -> InputError:
    return InputError(f"{path} already exists and is not an empty folder: choose another --out")
