"""A job: one run's settings, and the parts that answer for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from event_transfer.data.splits.prepare import Selection
from event_transfer.datasets import DATASETS, Dataset, Listed
from event_transfer.engine.settings import Hardware, Optimisation
from event_transfer.errors import InputError, unknown
from event_transfer.inputs import Input
from event_transfer.inputs.unlabelled import unlabelled_recordings
from event_transfer.job.schema import Choice, names_of, readers_of
from event_transfer.methods import Method
from event_transfer.methods.teaching import Teaching
from event_transfer.networks import NetworkPlan
from event_transfer.own import OWN, Own
from event_transfer.problems import Problem
from event_transfer.settings import Mark, Need

# Such a value asks for nothing, so a job that does not read its setting still does as it says.
_NOTHING = (None, False, "never", "off", "auto")


@dataclass(frozen=True)
class Job:
    """`config` has every setting as an attribute, and `given` has those that the user chose."""

    config: Any
    method: type[Method]
    given: Mapping[str, Any] = field(default_factory=dict)

    @property
    def dataset(self) -> Dataset:
        return DATASETS[self.config.recipe]

    @cached_property
    def input(self) -> Input:
        return self.dataset.input(self.config)

    @cached_property
    def problem(self) -> Problem:
        # A comparison gives its teacher to every variant, also to those that it cannot teach.
        config = self.config if self.sees_images else self.updated(teacher=None).config
        return self.dataset.problem_for(config.split)(config)

    @cached_property
    def network(self) -> NetworkPlan:
        return NetworkPlan(self.config, self.input.channels)

    @property
    def sees_images(self) -> bool:
        return self.method.uses_static or not self.input.can_pair

    @property
    def label(self) -> str:
        """This word names the way in which the job trains."""
        return self.method.label_for(self.problem.settings)

    @property
    def own_parts(self) -> dict[str, Own]:
        return {name: value for name, value in self.config if isinstance(value, Own)}

    @property
    def films_widely(self) -> bool:
        return self.reads("camera") in ("adaptive", "wide")

    def selection(self) -> Selection:
        """Return what decides the split and the classes."""
        from_images = "none"
        if self.method.learns_without_labels:
            is_open = self.dataset.images_name_classes and self.films_widely
            from_images = "all" if is_open else "recorded"
        return self.config.pick(Selection, filmed=self.dataset.filmed, from_images=from_images)

    def reads(self, name: str) -> Any:
        """Return a setting's value, or None if the job does not read it."""
        return None if name in self.unread else getattr(self.config, name)

    def check_method(self) -> None:
        """Refuse a method that does not suit the data, or lacks its teacher."""
        if self.method.uses_static and not self.input.can_pair:
            raise InputError(
                f"{self.config.recipe} has no recordings to transfer to, so its method must be "
                "baseline or another one without a static stream"
            )
        if self.config.events_per_class == 0 and not self.method.learns_without_labels:
            raise InputError(
                f"{self.label} needs labelled samples: events_per_class = 0 is for shared alone"
            )
        if self.method.needs_teacher and not self.config.teacher:
            raise InputError(f"{self.label} needs a teacher: give --teacher")

    def updated(self, **values: Any) -> Self:
        """Return the job with other values, which are not checked."""
        return replace(self, config=self.config.model_copy(update=values))

    def open(self) -> Listed:
        """List the data. Only now can it be told whether the settings of the split do anything."""
        method = self.method
        listed = self.dataset.open(
            self.config, method.uses_static, not method.learns_without_labels
        )
        if folder := self.reads("unlabelled"):
            listed = listed._replace(unlabelled=unlabelled_recordings(folder))
        idle = self.problem.idle_cuts(listed.samples)
        if not listed.samples.has_twins:
            idle["protocol"] = "datasets whose recordings may have twins among the images"
        for name, reader in idle.items():
            if name in self.given and name not in self.unread:
                raise _does_nothing(name, reader)
        return listed

    def pinned(self, listed: Listed) -> Self:
        """Return the job with the folders that were found, which hold in any working directory."""
        found = {"static": listed.static, self.input.side: listed.samples}
        roots = {side: samples.root for side, samples in found.items() if samples and samples.root}
        return self.updated(**roots, teacher_folder=self.config.teacher_folder.absolute())

    def fixed(self) -> dict[str, tuple[Any, str]]:
        """Return the settings that can have only one value in this job, with it and the reason."""
        found = {
            name: (value, f"{self.label} always has {name} = {value}")
            for name, value in self.method.fixed.items()
        }
        return found | self.problem.fixed() | self.network.fixed() | self.input.fixed()

    @cached_property
    def unread(self) -> dict[str, str]:
        """This maps each setting that has no effect on the job to what would read it."""
        parts = Choice, type(self.dataset), type(self.input), type(self.problem), self.method
        declared = names_of(*parts, NetworkPlan, Teaching, Optimisation, Hardware)
        found = {}
        for name, marks in self._marks.items():
            needs = (mark for mark in marks if isinstance(mark, Need))
            if name not in declared:
                found[name] = readers_of(name)
            elif unmet := next((need for need in needs if not need.holds(self)), None):
                found[name] = unmet.reader
        return found

    def refusals(self) -> dict[str, InputError]:
        """Return an error for each given setting that the job would not follow."""
        found, fixed = {}, self.fixed()
        for name, asked in self.given.items():
            if name not in self._marks:
                found[name] = unknown("setting", name, self._marks)
            elif name in fixed and asked != fixed[name][0]:
                found[name] = InputError(f"{name} cannot be {asked}, because {fixed[name][1]}")
            elif name in self.unread and not self._may_idle(name, asked):
                found[name] = _does_nothing(name, self.unread[name])
        return found

    def settings(self) -> dict[str, Any]:
        """Return the settings that the job reads, as its config.json has them."""
        return self.config.model_dump(mode="json", exclude={"download", *self.unread})

    def essentials(self, *leaving: str) -> dict[str, Any]:
        """Return the settings that decide what is learned. The user's files may lie anywhere."""
        own = {name: f"{OWN} {part.name}" for name, part in self.own_parts.items() if part.file}
        return {
            name: own.get(name, value)
            for name, value in self.settings().items()
            if name not in leaving and not self.is_incidental(name)
        }

    def is_incidental(self, name: str) -> bool:
        return any(mark in self._marks[name] for mark in (Mark.INCIDENTAL, Mark.PLACE))

    def _may_idle(self, name: str, asked: Any) -> bool:
        """Accept a value that asks for nothing, and a place unless the dataset reads no files."""
        marks = self._marks[name]
        if asked in _NOTHING:
            return Mark.ALWAYS_ASKS not in marks
        return Mark.PLACE in marks and name in names_of(type(self.dataset), Teaching)

    @cached_property
    def _marks(self) -> dict[str, list[Any]]:
        return {name: info.metadata for name, info in type(self.config).model_fields.items()}


def _does_nothing(name: str, reader: str) -> InputError:
    return InputError(f"{name} would do nothing in this run. It is read by {reader}")
