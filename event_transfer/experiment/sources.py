"""From the folders or datasets that a user names to listed collections."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from event_transfer.config import Config, resolve
from event_transfer.data.collection import Collection
from event_transfer.data.datasets import DATASETS, Source, demo
from event_transfer.data.datasets.objects import from_tonic, from_torchvision
from event_transfer.data.leaks import is_training, match_parts
from event_transfer.data.simulate import MARKER
from event_transfer.errors import InputError
from event_transfer.experiment.networks import OWN, Model, file_of, kind_of
from event_transfer.models import MODELS
from event_transfer.progress import say


@dataclass(frozen=True)
class Request:
    """A config, and the objects given for the data or the networks, which it cannot hold."""

    config: Config
    datasets: dict[str, Any]
    model: Model
    teacher: Model | None


def request(recipe: str, file: str | os.PathLike[str] | None, settings: dict[str, Any]) -> Request:
    datasets = {
        side: settings[side]
        for side in ("events", "static")
        if not isinstance(settings.get(side), str | os.PathLike | None)
    }
    own = {name: settings[name] for name in ("model", "teacher") if callable(settings.get(name))}
    settings = settings | dict.fromkeys(datasets) | dict.fromkeys(own, OWN)
    config = resolve(recipe, file, settings)
    if config.model in MODELS and not MODELS[config.model].can_spike:
        config = resolve(recipe, file, settings | {"spiking": False})
    return Request(
        config, datasets, own.get("model", config.model), own.get("teacher", config.teacher)
    )


def open_sources(asked: Request, with_static: bool) -> tuple[Collection, Collection | None]:
    """What is classified and, if that is recordings and they are wanted, the static images."""
    config = asked.config
    if config.recipe in ("demo", "digits"):
        if config.events or config.static or asked.datasets:
            own = "images" if config.of_images else "folder"
            raise InputError(f"the demo makes its own data: for yours, use the recipe {own}")
        if config.of_images:
            return demo.images(), None
        events, static = demo.digits()
        return events, static if with_static else None
    if config.of_images and (config.events or "events" in asked.datasets):
        raise InputError(f"{config.recipe} takes images: name their folder with --static")

    found: list[Collection] = []
    missing = []
    sides = ("events", "static") if with_static and not config.of_images else (config.side,)
    for side, source in zip(sides, DATASETS[config.recipe], strict=False):
        chosen: Path | None = getattr(config, side)
        folder = Path(os.path.abspath(chosen or config.data))  # noqa: PTH100 (keeps a link's name)
        if side in asked.datasets:
            found.append(_listed(asked.datasets[side], side, config))
        elif collection := _find(source, folder, chosen is not None, config.download):
            found.append(collection)
        elif side == "static" and not chosen and found and found[0].originals:
            found.append(found[0].originals)
        else:
            missing.append(source.missing(folder, f"--{side}"))
    if missing:
        raise InputError("\n".join(missing))
    if len(found) == 1:
        return found[0], None
    if not any(map(is_training, found[1].samples)):
        raise InputError(f"{found[1].root}: only training images are used, and there are none")
    return match_parts(*found)


def pinned(config: Config, events: Collection, static: Collection | None) -> Config:
    """With the folders that were found, so that it means the same from any working directory."""
    folders = {"static": static and static.root, config.side: events.root}
    files = {
        name: str(Path(value).expanduser().absolute())
        for name in ("model", "teacher")
        if (value := getattr(config, name)) and (file_of(value) or _is_run(name, value))
    }
    folders["teacher_folder"] = config.teacher_folder.absolute()
    return config.model_copy(update=folders | files)


def _is_run(setting: str, value: str) -> bool:
    return setting == "teacher" and value != OWN and kind_of(value) == "run"


def is_simulated(config: Config, events: Collection) -> bool:
    if events.root is None or config.recipe == "ranfh":  # the released RanFH is simulated too
        return config.recipe in ("demo", "ranfh")
    return any((folder / MARKER).is_file() for folder in (events.root, events.root.parent))


def _listed(dataset: Any, side: str, config: Config) -> Collection:
    if isinstance(dataset, Collection):
        return dataset
    if config.detects:
        raise InputError(f"{config.recipe} reads a folder in YOLO's layout, not a dataset object")
    return (from_tonic if side == "events" else from_torchvision)(dataset)


def _find(source: Source, folder: Path, chosen: bool, download: bool) -> Collection | None:
    found = source.find(folder, chosen)
    if found is None and download and source.fetch:
        say(f"downloading {source.title} into {folder}")
        source.download(folder)
        return source.find(folder, chosen)
    return found
