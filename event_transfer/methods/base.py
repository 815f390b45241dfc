"""What a job asks of its method."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from event_transfer.data.filming.camera import Kind
from event_transfer.engine.task import Task
from event_transfer.models import Network
from event_transfer.problems import Problem
from event_transfer.settings import Need, Part, Portion, setting, switch


class Method(Task):
    """Subclass this, and write `forward(batch)`, which returns an `Outcome`.

    A nested `Settings`, derived from its parent's, declares the method's own settings.
    `self.settings` has all settings of the run, and `self.criterion(logits, labels)` is its loss
    for one stream. Modules and parameters that the method holds are trained and checkpointed, but
    only `self.model` is saved.

    `defaults` changes other settings' defaults, and `fixed` has those that cannot be changed.
    `streams` is the number of batches that the network runs on in a step. A method that
    `learns_without_labels` takes batches that have no labelled recording, or unlabelled ones.
    """

    defaults: ClassVar[Mapping[str, Any]] = {}
    fixed: ClassVar[Mapping[str, Any]] = {}
    needs_teacher: ClassVar[bool] = False
    uses_static: ClassVar[bool] = False
    learns_without_labels: ClassVar[bool] = False
    streams: ClassVar[int] = 1

    class Settings(Part.Settings):
        """A plain method has no settings of its own."""

    def __init__(self, model: Network, problem: Problem) -> None:
        super().__init__()
        self.model, self.problem, self.settings = model, problem, problem.settings
        self.criterion = problem.criterion()

    @classmethod
    def label_for(cls, settings: Any) -> str:
        """Return the word that names a run of this method, in its folder's name for example."""
        return getattr(settings.method, "name", settings.method)


class PairedMethod(Method):
    """A method whose batches pair each recording with a static image of its class."""

    defaults: ClassVar[Mapping[str, Any]] = {"sliding": "never"}
    uses_static, streams = True, 2

    class Settings(Method.Settings):
        static_share: Portion = setting(1.0, "Trains on this share of each class's static images.")
        protocol: Literal["held-out", "overlapping"] = setting(
            "held-out", "`overlapping` leaves the twins of test recordings among the static images."
        )
        channel: Literal["value", "red", "green", "blue"] = setting(
            "value", "What is kept of a colour image: the V of HSV, or one colour."
        )
        camera: Annotated[Kind, switch("adaptive", "off")] = setting(
            "off",
            "Films the images, in place of repeating them. `adaptive`, or true, suits the "
            "recordings. `wide` ignores them, and `fitted` gives all films their common motion.",
        )
        sliding: Annotated[
            Literal["cubic", "switch", "never", "time-mix"], switch("cubic", "never")
        ] = setting(
            "cubic",
            "How recordings replace static images over the run. True is `cubic` and false `never`.",
        )
        sliding_end: Portion = setting(
            1.0,
            "The share of the run after which `cubic` has replaced every image.",
            Need("runs with sliding = cubic", lambda job: job.config.sliding == "cubic"),
        )
