"""Read and convert a collection once, in parallel, and map the result from disk ever after.

A cache file is all values, then the `FACTS` of each. Its name is a hash of the folder and the
settings, and a hash of the files' names, sizes and times.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import platformdirs
import torch
from filelock import FileLock

from event_transfer.atomic import replacing
from event_transfer.data.collection import Collection, Sample
from event_transfer.errors import InputError, reading
from event_transfer.progress import bar

# Raise this when a reader or a conversion changes its output.
_VERSION = 4
_CHUNK = 20  # samples to a thread at a time
T = TypeVar("T")
# For each sample: a digest of its values, the strays that it lost, whether it was frames of other
# values than counts, an image's own width and height, and a recording's duration.
FACTS = np.dtype(
    [
        ("digest", "<u8"),
        ("strays", "<i8"),
        ("uncounted", "?"),
        ("size", "<i4", 2),
        ("seconds", "<f8"),
    ]
)


class BadFiles(InputError):
    """This error names every sample of a collection that cannot be read, with the cause."""

    def __init__(self, problems: dict[Sample, str]) -> None:
        self.problems = problems
        lines = list(problems.values())
        if len(lines) > 1:
            more = ["... `event-transfer data check` lists them all"] if lines[5:] else []
            lines = [f"{len(lines)} files cannot be read:", *lines[:5], *more]
        super().__init__("\n  ".join(lines))


class Converted(NamedTuple):
    """A conversion returns this in place of an array, where it has `FACTS` to report."""

    values: Any
    strays: int = 0
    uncounted: bool = False
    size: tuple[int, int] = (0, 0)
    seconds: float = 0.0


class Conversion(NamedTuple):
    """`convert` turns what a collection reads into an array. `key` holds all its settings."""

    convert: Callable[[Any], Any]
    shape: tuple[int, ...]
    dtype: str | np.dtype
    key: str


@dataclass(frozen=True)
class Loaded:
    """Row i of `values` is sample i. Equal rows have equal `digests`.

    `finish` is the last step from a batch of values to the network's input. It is not cached, so
    that digests and splits are the same with it and without.
    """

    collection: Collection
    values: np.ndarray
    facts: np.ndarray
    finish: Callable[[torch.Tensor], torch.Tensor] = lambda values: values

    @property
    def digests(self) -> np.ndarray:
        return self.facts["digest"]

    @property
    def noun(self) -> str:
        return "image" if self.values.dtype == np.uint8 else "recording"


def cache_folder() -> Path:
    chosen = os.environ.get("EVENT_TRANSFER_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("event-transfer")


def load(collection: Collection, conversion: Conversion, title: str) -> Loaded:
    if not collection.samples:  # an empty file cannot be mapped
        nothing = np.zeros((0, *conversion.shape), conversion.dtype)
        return Loaded(collection, nothing, np.zeros(0, FACTS))
    row_bytes = np.dtype((conversion.dtype, conversion.shape)).itemsize + FACTS.itemsize

    def is_whole(file: IO[bytes], size: int) -> bool:
        return size == len(collection.samples) * row_bytes

    def write(file: IO[bytes]) -> None:
        _write(file, collection, conversion, title)

    with cached(collection, conversion[1:], write, is_whole) as file:
        return _map(file, collection, conversion)


@contextmanager
def cached(
    collection: Collection,
    key: object,
    write: Callable[[IO[bytes]], None],
    is_whole: Callable[[IO[bytes], int], bool],
) -> Iterator[IO[bytes]]:
    """Open the file that `write` makes of a collection. It is written only if it is not up to date.

    `key` has all that its content depends on. `is_whole` is given a file and its size.
    """
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if not collection.files:  # nothing would tell when it has changed
        with tempfile.TemporaryFile(dir=folder) as scratch:
            write(scratch)
            scratch.flush()
            yield scratch
        return

    place, state = collection.origin or (collection.root, None)
    prefix = short_hash((_VERSION, str(place), key))
    ids = [sample.id for sample in collection.samples]
    path = folder / f"{prefix}-{short_hash((ids, list(map(stamp, collection.files)), state))}.bin"
    with FileLock(folder / f"{prefix}.lock"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            is_there = is_whole(file, path.stat().st_size)
        if not (path.is_file() and is_there):
            for stale in folder.glob(f"{prefix}-*"):
                with suppress(PermissionError):  # Windows keeps a file that another run maps
                    stale.unlink()
            with replacing(path) as partial, partial.open("wb") as written:
                write(written)
        with path.open("rb") as file:
            yield file


def each(function: Callable[[Sample], T], collection: Collection, title: str) -> Iterator[T]:
    """Yield `function` of each sample, using threads. Raise all faults last, as `BadFiles`."""
    problems: dict[Sample, str] = {}
    causes: list[InputError] = []

    def attempt(sample: Sample) -> T | InputError:
        try:
            with reading(collection.name(sample)):
                return function(sample)
        except InputError as error:
            return error

    def attempt_all(samples: Sequence[Sample]) -> list[T | InputError]:
        return list(map(attempt, samples))

    samples, workers = collection.samples, min(torch.get_num_threads(), 8)
    chunks = [samples[start : start + _CHUNK] for start in range(0, len(samples), _CHUNK)]
    with ThreadPoolExecutor(workers) as pool, bar(title, len(samples)) as advance:
        # A few chunks at a time, so that results never pile up in memory.
        for start in range(0, len(chunks), 4 * workers):
            group = chunks[start : start + 4 * workers]
            for chunk, results in zip(group, pool.map(attempt_all, group), strict=True):
                for sample, result in zip(chunk, results, strict=True):
                    if isinstance(result, InputError):
                        problems[sample] = str(result)
                        causes = causes or [result]
                    else:
                        yield result
                    advance()
    if problems:
        raise BadFiles(problems) from causes[0]


def _write(file: IO[bytes], collection: Collection, conversion: Conversion, title: str) -> None:
    def row(sample: Sample) -> tuple[bytes, tuple[Any, ...]]:
        result = conversion.convert(collection.read(sample))
        values, *found = result if isinstance(result, Converted) else Converted(result)
        data = np.asarray(values, conversion.dtype).tobytes()
        digest = int.from_bytes(hashlib.sha256(data).digest()[:8], "little")
        return data, (digest, *found)

    facts = []
    for data, found in each(row, collection, title):
        file.write(data)
        facts.append(found)
    file.write(np.array(facts, FACTS).tobytes())


def _map(file: IO[bytes], collection: Collection, conversion: Conversion) -> Loaded:
    count = len(collection.samples)
    values = np.memmap(file, conversion.dtype, "r", shape=(count, *conversion.shape))
    facts = np.memmap(file, FACTS, "r", offset=values.nbytes, shape=count)
    return Loaded(collection, np.asarray(values), np.array(facts))


def stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 70,000 files is slow)
    except OSError:
        return None  # reading it will say what is wrong
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
