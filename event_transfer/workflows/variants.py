"""Plan the variants of a comparison, and check them all before any run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from event_transfer.analysis.tables import setting_text
from event_transfer.config import ConfigFile
from event_transfer.data.cache import short_hash, stamp
from event_transfer.data.collection import class_names
from event_transfer.data.loader import Sampling
from event_transfer.errors import InputError
from event_transfer.job import Job, plan
from event_transfer.methods.teaching import kind_of
from event_transfer.own import Own
from event_transfer.runs.folder import WEIGHTS
from event_transfer.training.building import check_job
from event_transfer.training.data import load_data

# Variants that differ in these would not be scored alike.
_FIXED = {"recipe", "data", "events", "labels", "download", "ways", "shots", "score_on"}
_FIXED |= {"split", "split_seed", "test_share", "val_share"}
# These decide what a sample is, so no variant may ignore them.
_CUTS = {"window", "labels"}
# Whether these change anything depends on the data.
_LIMITS = {"epochs", "min_steps", "max_steps", "batch_size", "sensor", "channel", "protocol"}
_LIMITS |= {"events_per_class", "event_share", "static_share"}
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Plan:
    """This is one variant. `varied` has the values that set it apart, as text."""

    job: Job
    varied: dict[str, str]

    @property
    def name(self) -> str:
        """This is the name of its folder."""
        name = ",".join(f"{key}={quote(value, '')}" for key, value in sorted(self.varied.items()))
        return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-{short_hash(name)}"

    @property
    def work(self) -> str:
        """Two variants with the same `work` differ only in settings that neither reads."""
        read = self.job.settings()
        own = {name: _which(part) for name, part in self.job.own_parts.items() if name in read}
        return ascii(sorted((read | own).items()))

    def identity(self) -> dict[str, Any]:
        """Return what makes two runs of a seed the same: the settings and today's files."""
        job, listed = self.job, self.job.open()
        identity = job.essentials("seed")
        for side, found in zip(
            (job.input.noun, "images", "unlabelled recordings"), listed, strict=True
        ):
            if found and found.samples:
                identity[side] = short_hash([found.samples, [*map(stamp, found.files)]])
        identity |= job.problem.label_marks(listed.samples)
        own = [part for name, part in sorted(job.own_parts.items()) if name not in job.unread]
        marks: list[object] = [p.file.read_bytes() if p.file else p.checksum for p in own]
        marks += [found.origin for found in listed if found and found.origin]
        if job.config.init:
            marks.append(stamp(str(job.config.init / WEIGHTS)))
        if (teacher := job.reads("teacher")) and kind_of(teacher) == "run":
            marks.append(stamp(teacher if Path(teacher).is_file() else f"{teacher}/{WEIGHTS}"))
        imports = short_hash([part.imports() for part in own])
        return identity | {"network files": short_hash(marks), "imports": imports}


def plan_variants(
    recipe: str,
    file: ConfigFile,
    settings: Mapping[str, Any],
    vary: Mapping[str, Any],
    listed: Sequence[Mapping[str, Any]],
) -> list[Plan]:
    """Join each of `listed` with every combination of `vary` and of what the file varies."""
    names = {name: None for variant in listed for name in variant}
    vary = {**{name: file.vary[name] for name in file.vary if name not in settings}, **vary}
    if both := (vary.keys() | names.keys()) & settings.keys() or vary.keys() & names.keys():
        raise InputError(f"{min(both)} is both set and varied")
    _check_variations({name: [None] for name in names} | vary)
    asked = [
        {**settings, **variant, **dict(zip(vary, values, strict=True))}
        for variant, *values in product(listed or [{}], *vary.values())
    ]
    jobs = [plan(recipe, file, given) for given in asked]
    texts = {name: _texts(name, jobs, asked) for name in (*names, *vary)}
    plans: dict[str, Plan] = {}
    for number, job in enumerate(jobs):
        one = Plan(job, {name: column[number] for name, column in texts.items()})
        if plans.setdefault(one.name, one) is not one:
            raise InputError(f"the variant {one.name} is listed twice")
    _check_effects(list(plans.values()))
    for one in plans.values():
        check_job(one.job)
    return list(plans.values())


def _check_variations(vary: Mapping[str, Any]) -> None:
    if not vary:
        raise InputError("nothing to compare: give --vary KEY=A,B, or a config file with [vary]")
    for name, values in vary.items():
        if name == "seed":
            raise InputError("seed cannot be varied: give their number as --seeds")
        if name in _FIXED:
            raise InputError(f"{name} cannot be varied: all variants are scored on one split")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"{name} needs a list of values to vary; got {values!r}")


def _check_effects(plans: list[Plan]) -> None:
    """A setting must be read by at least one variant, and a varied one must change something."""
    jobs, refusals = [one.job for one in plans], [one.job.refusals() for one in plans]
    pairs = list(zip(jobs, refusals, strict=True))
    for name, refusal in (item for found in refusals for item in found.items()):
        asking = [found for job, found in pairs if name in job.given]
        unread = all(name in job.unread for job in jobs)
        # A method's own values make it what it is, so a row must not claim others.
        contradicts = any(name in found for job, found in pairs if name in job.method.fixed)
        if unread or contradicts or name in _CUTS or all(name in found for found in asking):
            raise refusal
    if (side := jobs[0].input.side) in plans[0].varied:
        raise InputError(f"{side} cannot be varied: all variants are scored on one split")
    for name in plans[0].varied:
        if all(name in job.unread for job in jobs):
            raise InputError(
                f"varying {name} changes nothing. It is read by {jobs[0].unread[name]}"
            )
    if len(plans) > 1 and len({one.work for one in plans}) == 1:
        raise InputError(f"varying {', '.join(plans[0].varied)} changes nothing in these runs")


def check_scored(job: Job) -> None:
    """Refuse data that leaves nothing to compare the variants on."""
    config, samples = job.config, job.open().samples.samples
    is_cut = config.window or config.labels or config.split == "classes"
    can_cut = samples and config.test_share and (is_cut or len(samples) > len(class_names(samples)))
    if not (can_cut or config.score_on == "val" or any(one.part == "test" for one in samples)):
        raise InputError("a comparison needs test samples, and these runs would have none")


def check_data_differs(plans: list[Plan]) -> None:
    """Refuse to vary only limits on the data or the steps that are never reached."""
    if len(plans) < 2 or not plans[0].varied.keys() <= _LIMITS:
        return

    def trained_on(job: Job) -> str:
        data = load_data(job, job.open())
        parts = data.pairs.train, data.pairs.val, data.pairs.test, data.pairs.static
        length = job.config.pick(Sampling).length(data.pairs.full_size)
        return short_hash([length, [part.digests.tolist() for part in parts if part]])

    if len({trained_on(one.job) for one in plans}) == 1:
        raise InputError(
            f"varying {', '.join(plans[0].varied)} changes nothing: with this data, every variant "
            "would take the same steps on the same samples"
        )


def _which(part: Own) -> tuple[str, str, int]:
    return str(part), part.name, id(part.value)


def _texts(name: str, jobs: list[Job], asked: list[dict[str, Any]]) -> list[str]:
    """Return a setting's value in each job as text. Objects that share a name are numbered."""
    values = [
        (_text(job, name, given), _which(own) if (own := job.own_parts.get(name)) else None)
        for job, given in zip(jobs, asked, strict=True)
    ]
    alike = {text: [*{own: 0 for other, own in values if other == text}] for text, _ in values}
    return [
        f"{text}-{alike[text].index(own) + 1}" if own and len(alike[text]) > 1 else text
        for text, own in values
    ]


def _text(job: Job, name: str, given: Mapping[str, Any]) -> str:
    """A variant is named by what it was given, even where it does not read that."""
    if name in job.own_parts:
        return job.own_parts[name].label
    if name not in type(job.config).model_fields or name == "teacher":
        return setting_text(given.get(name, getattr(job.config, name, None)))
    asked = job.updated(**{name: job.given[name]}) if name in job.given else job
    return setting_text(asked.config.model_dump(mode="json")[name])
