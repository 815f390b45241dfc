"""Read settings from recipes, config files and the command line. No torch is loaded for this."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from event_transfer.errors import InputError, read_text, reading, unknown

_PACKAGE = Path(__file__).parent
RECIPES = {path.stem: path for path in sorted(_PACKAGE.glob("recipes/*.toml"))}
# A wheel has the studies inside the package, and a clone has them beside it.
STUDIES = {
    path.stem: path
    for folder in (_PACKAGE.parent, _PACKAGE)
    for path in sorted(folder.glob("configs/*.toml"))
}


@dataclass(frozen=True)
class ConfigFile:
    """This holds the content of a TOML file or of a run's config.json.

    `vary` has a list of values for each setting that a study varies, and each of `variants` has
    settings that go together.
    """

    path: Path | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    vary: dict[str, list[Any]] = field(default_factory=dict)
    variants: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_saved(self) -> bool:
        """A file that a run wrote also holds settings that nobody chose."""
        return self.path is not None and _is_json(self.path) and "recipe" in self.settings


def read_config(file: str | os.PathLike[str] | None) -> ConfigFile:
    """Read a file, or else the study of that name: `mmd`, `mmd.toml` or `configs/mmd.toml`."""
    if file is None:
        return ConfigFile()
    path = Path(file)
    if not path.is_file() and path.parent in (Path(), Path("configs")):
        if (name := path.name.removesuffix(".toml")) in STUDIES:
            path = STUDIES[name]
        elif not path.suffix and not path.exists():
            raise unknown("study or config file", name, STUDIES)
    with reading(path):
        items = (json.loads if _is_json(path) else tomllib.loads)(read_text(path)).items()
        settings = normalised(items)
        if _is_json(path) and {"recipe", "sensor", "checkpoint_seconds"} <= settings.keys():
            _from_older_format(settings)
        vary, variants = settings.pop("vary", {}), settings.pop("variant", [])
        if not isinstance(vary, dict):
            raise InputError("vary is a section: write [vary], and the settings below it")
        if not (isinstance(variants, list) and all(isinstance(item, dict) for item in variants)):
            raise InputError("write [[variant]], with two brackets, above each variant's settings")
        for name, value in settings.items():
            if isinstance(value, dict):
                raise InputError(f"settings have no sections: remove [{name}]")
        for name, values in vary.items():
            if not isinstance(values, list):
                raise InputError(f"{name} is under [vary] and no list: move it above that line")
        return ConfigFile(
            path,
            settings,
            normalised((key, [*map(_or_none, values)]) for key, values in vary.items()),
            [normalised((key, _or_none(x)) for key, x in item.items()) for item in variants],
        )


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `key=value` pairs. A value is `none`, or text that its setting converts."""
    pairs = (_split(assignment, "--set takes key=value") for assignment in assignments)
    return {name: _or_none(value) for pair in pairs for name, value in normalised([pair]).items()}


def parse_variations(variations: Iterable[str]) -> dict[str, list[Any]]:
    """Read `key=value,value` pairs. A comma in square brackets belongs to its value."""
    pairs = (_split(variation, "--vary takes key=value,value") for variation in variations)
    return {
        name: [_or_none(value.strip()) for value in re.split(r",(?![^\[]*\])", values)]
        for name, values in normalised(pairs).items()
    }


def normalised(settings: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return the settings under their proper spelling: `Batch-Size` is `batch_size`."""
    found: dict[str, Any] = {}
    for key, value in settings:
        name = key.lower().replace("-", "_")
        if name == "seeds":
            raise InputError("seeds is no setting of a run: give it to compare as --seeds")
        if name in found:
            raise InputError(f"{name} is set twice")
        found[name] = value
    return found


def _from_older_format(saved: dict[str, Any]) -> None:
    """Give an older run's settings the values that say what it did."""
    saved.setdefault("mask_hot_pixels", False)
    if "normalise" not in saved:
        saved["normalise"] = False
        if saved.get("camera") is True:
            saved["camera"] = "fitted"


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _split(assignment: str, usage: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"{usage}; got {assignment!r}")
    return key, value


def _or_none(value: Any) -> Any:
    return None if str(value).lower() == "none" else value
