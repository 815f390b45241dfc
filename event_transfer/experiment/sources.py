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
from event_transfer.experiment.networks import OWN, Model
from event_transfer.progress import say


@dataclass(frozen=True)
class Request:
    """A config, and the objects given for `events`, `static` or `model`, which it cannot hold."""

    config: Config
    datasets: dict[str, Any]
    model: Model


def request(recipe: str, file: str | os.PathLike[str] | None, settings: dict[str, Any]) -> Request:
    datasets = {
        side: settings[side]
        for side in ("events", "static")
        if not isinstance(settings.get(side), str | os.PathLike | None)
    }
    own = settings["model"] if callable(settings.get("model")) else None
    stand_ins = dict.fromkeys(datasets) | ({} if own is None else {"model": OWN})
    config = resolve(recipe, file, settings | stand_ins)
    return Request(config, datasets, config.model if own is None else own)


def open_sources(asked: Request, with_static: bool) -> tuple[Collection, Collection | None]:
    """The recordings and, if wanted, the static images."""
    config = asked.config
    if config.recipe == "demo":
        if config.events or config.static or asked.datasets:
            raise InputError("the demo makes its own data: for yours, use the recipe folder")
        events, static = demo.digits()
        return events, static if with_static else None

    found, missing = [], []
    sides = ("events", "static") if with_static else ("events",)
    for side, source, adapt in zip(
        sides, DATASETS[config.recipe], (from_tonic, from_torchvision), strict=False
    ):
        chosen: Path | None = getattr(config, side)
        folder = Path(os.path.abspath(chosen or config.data))  # noqa: PTH100 (keeps a link's name)
        if side in asked.datasets:
            found.append(adapt(asked.datasets[side]))
        elif collection := _find(source, folder, chosen is not None, config.download):
            found.append(collection)
        elif side == "static" and not chosen and found and found[0].originals:
            found.append(found[0].originals)
        else:
            missing.append(source.missing(folder, f"--{side}"))
    if missing:
        raise InputError("\n".join(missing))
    if not with_static:
        return found[0], None
    if not any(map(is_training, found[1].samples)):
        raise InputError(f"{found[1].root}: only training images are used, and there are none")
    return match_parts(*found)


def is_simulated(config: Config, events: Collection) -> bool:
    if events.root is None:
        return config.recipe == "demo"
    return any((folder / MARKER).is_file() for folder in (events.root, events.root.parent))


def _find(source: Source, folder: Path, chosen: bool, download: bool) -> Collection | None:
    found = source.find(folder, chosen)
    if found is None and download and source.fetch:
        say(f"downloading {source.title} into {folder}")
        source.download(folder)
        return source.find(folder, chosen)
    return found
