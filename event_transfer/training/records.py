"""Record what a run is trained on, so that it continues only with the same."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from event_transfer.data.examples import Examples
from event_transfer.engine.task import Task
from event_transfer.errors import InputError, some
from event_transfer.fingerprints import fingerprint
from event_transfer.job import Job, first_change, saved_job
from event_transfer.runs import FORMAT_VERSION, Run
from event_transfer.runs.folder import INPUTS
from event_transfer.training.data import RunData
from event_transfer.training.lessons import PARTS, record_data


class Changed(InputError):
    """A run cannot continue from its checkpoint."""


def check_settings(run: Run, job: Job) -> None:
    """Refuse other settings than the run began with. One without a checkpoint may have any."""
    if not run.has_begun:
        return
    if not (run.path / INPUTS).exists():
        raise Changed(f"{run.path} has no {INPUTS} to be checked against, and cannot go on")
    now = {name: x for name, x in _settings(job).items() if name not in job.input.unmeasured()}
    # Format 1 does not name a network from a file, and lacks the settings that came later.
    before = saved_job(run).config.model_dump(mode="json")
    before |= {
        name: now[name] for name, own in job.own_parts.items() if own.file and name == "model"
    }
    if found := first_change(before | run.read(INPUTS)["settings"], now):
        name, value = found
        raise Changed(f"{run.path} was begun with {name} = {value}, not {now[name]}")


def record_inputs(run: Run, data: RunData, task: Task) -> None:
    """Record the inputs. A run that continues must have the same, though they may have moved."""
    pairs, job = data.pairs, data.job
    marks = {f"{part} {job.input.noun}": _marks(job, getattr(pairs, part)) for part in PARTS}
    marks["static images"] = _marks(job, pairs.static) if pairs.static else {}
    marks["unlabelled recordings"] = _marks(job, pairs.unlabelled) if pairs.unlabelled else {}
    marks["classes"] = {name: number for number, name in enumerate(data.classes)}
    marks["networks"] = dict(_code(job, task))
    marks["own parts"] = dict(_own_parts(job))
    marks["training part's"] = {"size": pairs.full_size}
    if run.has_begun and (changes := list(_changes(run.read(INPUTS)["marks"], marks))):
        raise Changed(f"{run.path} was begun with other inputs: {'; '.join(changes)}")
    record_data(run, data, task.model.learned_from)
    run.write("config.json", job.settings())
    run.write(
        INPUTS, {"format_version": FORMAT_VERSION, "settings": _settings(job), "marks": marks}
    )


def _settings(job: Job) -> dict[str, Any]:
    """Return the settings that must not change. A teacher is compared by its weights instead."""
    return job.essentials("teacher")


def _marks(job: Job, examples: Examples) -> dict[str, int]:
    """Return a checksum of each sample's content and label."""
    listed = zip(examples.ids, examples.digests, job.problem.targets(examples), strict=True)
    return {str(name): _checksum([digest, target]) for name, digest, target in listed}


def _code(job: Job, task: Task) -> Iterator[tuple[str, int]]:
    """Yield checksums of the user's files, of layers that are not ours, and of the teacher."""
    for name, own in job.own_parts.items():
        if own.file and not job.is_incidental(name):
            yield f"the {name}'s file", zlib.crc32(own.file.read_bytes())
    if task.model.backbone.own or not task.model.backbone.fusable:
        kinds = [type(module).__name__ for module in task.model.backbone.modules()]
        yield "the model's layers", zlib.crc32(" ".join(kinds).encode())
    if task.teacher:
        weights = task.teacher.network.state_dict().values()
        yield "the teacher", _checksum(x.cpu().flatten().view(torch.uint8).numpy() for x in weights)


def _own_parts(job: Job) -> Iterator[tuple[str, int]]:
    """Yield checksums of what the user's files import, and of objects that nothing else covers."""
    for name, own in job.own_parts.items():
        if own.file and not job.is_incidental(name):
            yield f"the {name}'s imports", zlib.crc32(b"".join(own.imports()))
        elif name not in ("events", "static", "model", "teacher"):
            yield name, fingerprint(own.value, whole=False)


def _checksum(arrays: Iterable[Any]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(array.tobytes(), total)
    return total


def _changes(before: dict[str, dict[str, int]], now: dict[str, dict[str, int]]) -> Iterator[str]:
    for kind, old in before.items():
        new = now[kind]
        found = {
            "gone": [name for name in old if name not in new],
            "new": [name for name in new if name not in old],
            "changed": [name for name in old if new.get(name, old[name]) != old[name]],
        }
        yield from (f"{kind} {how}: {some(names, 3)}" for how, names in found.items() if names)
