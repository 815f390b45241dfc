"""Settings from files and from the command line."""

import json
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from event_transfer.config.schema import Config
from event_transfer.errors import InputError, read_text, reading, unknown


def read_settings(path: Path) -> dict[str, Any]:
    """Of a TOML file, or a run's config.json."""
    with reading(path):
        return known(item for item in _load(path) if item[0].lower() not in ("vary", "variant"))


def read_variations(path: Path) -> dict[str, list[Any]]:
    """The file's section `[vary]`, where each setting has a list of values."""
    with reading(path):
        section: object = next((value for key, value in _load(path) if key.lower() == "vary"), {})
        if not isinstance(section, dict):
            raise InputError("vary is a section: write [vary], and the settings below it")
        variations = known(section.items())
        for name, values in variations.items():
            if not isinstance(values, list):
                raise InputError(f"{name} is under [vary] and no list: move it above that line")
        return {name: [*map(_or_none, values)] for name, values in variations.items()}


def read_variants(path: Path) -> list[dict[str, Any]]:
    """The file's `[[variant]]` sections, each with settings that go together."""
    with reading(path):
        listed: Any = next((value for key, value in _load(path) if key.lower() == "variant"), [])
        if not (isinstance(listed, list) and all(isinstance(item, dict) for item in listed)):
            raise InputError("write [[variant]], with two brackets, above each variant's settings")
        return [known((key, _or_none(value)) for key, value in item.items()) for item in listed]


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` pairs. A value is `none`, or text for the schema to convert."""
    pairs = (_split(assignment, "--set takes key=value") for assignment in assignments)
    return {name: _or_none(value) for pair in pairs for name, value in known([pair]).items()}


def parse_variations(variations: Iterable[str]) -> dict[str, list[Any]]:
    """`key=value,value` pairs. A comma in square brackets belongs to its value."""
    pairs = (_split(variation, "--vary takes key=value,value") for variation in variations)
    return {
        name: [_or_none(value.strip()) for value in re.split(r",(?![^\[]*\])", values)]
        for name, values in known(pairs).items()
    }


def known(settings: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The settings under their proper names."""
    found: dict[str, Any] = {}
    for key, value in settings:
        name = key.lower().replace("-", "_")
        if isinstance(value, dict):
            raise InputError(f"settings have no sections: remove [{key}]")
        if name == "seeds":
            raise InputError("seeds is no setting of a run: give it to compare as --seeds")
        if name not in Config.model_fields:
            raise unknown("setting", key, Config.model_fields)
        if name in found:
            raise InputError(f"{name} is set twice")
        found[name] = value
    return found


def _load(path: Path) -> Iterable[tuple[str, Any]]:
    parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    return parse(read_text(path)).items()


def _split(assignment: str, usage: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"{usage}; got {assignment!r}")
    return key, value


def _or_none(value: Any) -> Any:
    return None if str(value).lower() == "none" else value
