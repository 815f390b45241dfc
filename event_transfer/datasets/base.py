"""A job asks its dataset to list the samples that a recipe trains on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, NoReturn

from pydantic import AfterValidator

from event_transfer.data.collection import Collection, Sample
from event_transfer.data.folders.classes import MARKER
from event_transfer.data.twins.pairing import is_training, match_parts
from event_transfer.data.windows.intervals import labelled_recordings
from event_transfer.datasets.source import Source
from event_transfer.errors import InputError, reading
from event_transfer.fingerprints import dataset_fingerprint
from event_transfer.inputs import Images, Input, Recordings
from event_transfer.inputs.recordings import WINDOWS
from event_transfer.own import Own, or_own
from event_transfer.problems import Classification, FewShot, Problem
from event_transfer.progress import say
from event_transfer.settings import Absolute, Mark, Need, Part, setting

Origin = or_own(Path | None)
_USUAL_DATA = Path("data")
_CLASSIFYING: Mapping[str, type[Problem]] = {"samples": Classification, "classes": FewShot}


class Listed(NamedTuple):
    """This holds the samples that are scored and trained on, any static images, and any
    recordings without labels.
    """

    samples: Collection
    static: Collection | None = None
    unlabelled: Collection | None = None


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A dataset lists samples. `problem` is what its labels pose, or None for classification.

    `filmed` recordings were made from the static images, but their names do not say from which.
    `check_file` refuses a file of the dataset that cannot be predicted on its own.
    Where the `images_name_classes`, those that no recording shows are classes too.
    """

    title: ClassVar[str]

    input: type[Input]
    problem: type[Problem] | None = None
    simulated: bool = False
    filmed: bool = False
    images_name_classes: bool = False
    check_file: Callable[[str], None] = lambda path: None

    class Settings(Part.Settings):
        """A dataset that reads no files has no settings."""

    def problem_for(self, split: str) -> type[Problem]:
        return self.problem or _CLASSIFYING[split]

    def open(self, settings: Any, with_static: bool, needs_samples: bool = True) -> Listed:
        """List the data. Unless it `needs_samples`, static images alone may do."""
        raise NotImplementedError

    def can_reopen(self, settings: Any) -> bool:
        """Return whether a saved run's settings are enough to list its samples again."""
        return True

    def find_static(self, settings: Any) -> Collection | None:
        """Return a saved run's static images, if they still lie in their folder."""
        return None

    def recipe_for_others(self, recipe: str) -> str:
        """Return the recipe that reads other data for a run of this dataset."""
        return recipe

    def is_simulated(self, samples: Collection) -> bool:
        folders = (samples.root, samples.root.parent) if samples.root else ()
        return self.simulated or any((folder / MARKER).is_file() for folder in folders)


@dataclass(frozen=True, kw_only=True)
class Generated(Dataset):
    """The package makes such a dataset by itself."""

    title = "the demos"

    make: Callable[[], Listed]

    def open(self, settings: Any, with_static: bool, needs_samples: bool = True) -> Listed:
        made = self.make()
        return made if with_static else Listed(made.samples)

    def recipe_for_others(self, recipe: str) -> str:
        return self.input.general_recipe


@dataclass(frozen=True, kw_only=True)
class Stored(Dataset):
    """Such a dataset lies in folders. The user's own objects can replace either side.

    `source` has the samples, and `static` the images that go with recordings.
    """

    title = "recipes that read files, such as the recipe folder and the recipe images"

    source: Source
    static: Source | None = None

    class Settings(Dataset.Settings):
        data: Annotated[Path, AfterValidator(Path.expanduser)] = setting(
            _USUAL_DATA, "The folder that is searched for the datasets.", Mark.PLACE
        )
        events: Origin = setting(  # type: ignore[valid-type]
            None,
            "The recordings' own folder, a tonic dataset, or a function that returns one.",
            Need("runs on recordings; --static names images", lambda job: job.input.can_pair),
            Mark.INCIDENTAL,
        )
        static: Origin = setting(  # type: ignore[valid-type]
            None,
            "The images' own folder, a torchvision dataset, or a function that returns one.",
            Need("methods with a static stream", lambda job: job.sees_images),
            Mark.PLACE,
        )
        labels: Absolute | None = setting(
            None,
            "A table of labelled intervals in long recordings, or a folder of DVS Gesture's.",
            Need("runs on recordings", lambda job: job.input.can_pair),
            WINDOWS,
            Mark.INCIDENTAL,
        )
        unlabelled: Absolute | None = setting(
            None,
            "A folder of recordings without labels, in any layout and of any length.",
            Need("the method shared", lambda job: job.method.learns_without_labels),
            Mark.INCIDENTAL,
        )
        download: bool = setting(False, "Fetches a dataset that is not found.", Mark.PLACE)

    def open(self, settings: Any, with_static: bool, needs_samples: bool = True) -> Listed:
        samples = (
            _labelled(settings)
            if settings.labels
            else self._side(self.source, self.input, settings)
        )
        static = None
        if with_static:
            assert self.static is not None
            static = self._side(self.static, Images, settings)
            if isinstance(static, str) and not settings.static:
                static = getattr(samples, "originals", None) or static
        # Recordings that are missing by mistake must not pass for a wish to do without them.
        is_alone = settings.static and settings.data == _USUAL_DATA and self.images_name_classes
        is_meant = is_alone or settings.events_per_class == 0
        if isinstance(samples, str) and is_meant and not (needs_samples or settings.events):
            samples = Collection([], _nothing)
        if isinstance(samples, str) or isinstance(static, str):
            raise InputError("\n".join(side for side in (samples, static) if isinstance(side, str)))
        if static is None:
            return Listed(samples)
        if not any(map(is_training, static.samples)):
            raise InputError(f"{static.root}: only training images are used, and there are none")
        return Listed(*match_parts(samples, static))

    def can_reopen(self, settings: Any) -> bool:
        origin = getattr(settings, self.input.side)
        return bool(origin.file if isinstance(origin, Own) else origin)

    def find_static(self, settings: Any) -> Collection | None:
        in_folder = isinstance(settings.static, Path)
        return self.static.find(settings.static, chosen=True) if self.static and in_folder else None

    def _side(self, source: Source, kind: type[Input], settings: Any) -> Collection | str:
        """Return one side's samples, or else say where they were looked for."""
        if isinstance(chosen := getattr(settings, kind.side), Own):
            return self._own(chosen, kind)
        folder = Path(os.path.abspath(chosen or settings.data))  # noqa: PTH100 (keeps a link's name)
        found = source.find(folder, chosen is not None)
        if found is None and settings.download and source.fetch:
            say(f"downloading {source.title} into {folder}")
            source.download(folder)
            found = source.find(folder, chosen is not None)
        return found or source.missing(folder, f"--{kind.side}")

    def _own(self, own: Own, kind: type[Input]) -> Collection:
        given = own.load(kind.side)
        if isinstance(given, Collection):
            return given
        if self.problem:
            raise InputError(f"{self.problem.title} reads a folder of {self.source.layout}")
        is_dataset = hasattr(given, "__len__") and not isinstance(given, type)
        if is_dataset and not own.file:
            return kind.listed(given)
        with reading(own.label):
            listed = kind.listed(dataset := given if is_dataset else given())
            # It is cached until its code, its values or its files change.
            parts = [list(part) for _, part in groupby(listed.samples, attrgetter("part"))]
            ends = [part[end] for part in parts for end in (0, len(part) // 2, -1)]
            mark = dataset_fingerprint(dataset, lambda: [*map(listed.read, ends)])
        return replace(listed, files=[str(own.file or "")], origin=(f"{own} {own.name}", mark))


def _nothing(sample: Sample) -> NoReturn:
    raise KeyError(sample)


def _labelled(settings: Any) -> Collection:
    if isinstance(settings.events, Own):
        raise InputError("labels name files, so events must be the folder that those lie in")
    usual = settings.data / "events"
    root = settings.events or (usual if usual.is_dir() else settings.data)
    return labelled_recordings(root.absolute(), settings.labels)


def paired(recordings: Source, images: Source, **details: Any) -> Stored:
    return Stored(input=Recordings, source=recordings, static=images, **details)


def of_images(source: Source, **details: Any) -> Stored:
    return Stored(input=Images, source=source, **details)
