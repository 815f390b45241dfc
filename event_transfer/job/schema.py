"""Join the settings that the parts declare into the one flat config that users see."""

from collections.abc import Iterable, Mapping
from typing import Any

import pydantic

from event_transfer.datasets.base import Stored
from event_transfer.engine.settings import Hardware, Optimisation
from event_transfer.errors import InputError
from event_transfer.inputs import Images, Recordings
from event_transfer.methods import METHODS, Method, PairedMethod
from event_transfer.methods.teaching import Teaching
from event_transfer.networks import NetworkPlan
from event_transfer.own import or_own
from event_transfer.problems import Classification, Detection, FewShot
from event_transfer.settings import Part, setting

MethodName = or_own(str)


class Choice(Part):
    title = "every run"

    class Settings(Part.Settings):
        recipe: str = setting(..., "The dataset, and the settings that suit it.")
        method: MethodName = setting("kt", "One of the methods by name, or your own.")  # type: ignore[valid-type]


# A message names each built-in part by its key here.
_PARTS: list[Any] = [Choice, Stored, Recordings, Images, Classification, FewShot, Detection]
_PARTS += [NetworkPlan, Teaching, Optimisation, Hardware]
PARTS: dict[str, type] = {part.title: part for part in _PARTS}
PARTS |= {f"the method {name}": method for name, method in METHODS.items()}


def names_of(*parts: Any) -> list[str]:
    """Return the settings that these parts declare."""
    return list({name: None for part in parts for name in part.Settings.model_fields})


def readers_of(name: str) -> str:
    """Say which built-in parts declare a setting."""
    titles = [title for title, part in PARTS.items() if name in names_of(part)]
    methods = [title.rpartition(" ")[2] for title in titles if title.startswith("the method ")]
    if len(methods) > 1:
        return f"the methods {', '.join(methods[:-1])} and {methods[-1]}"
    return titles[0]


def _joined(parts: Iterable[Any]) -> Any:
    groups = list({part.Settings: None for part in parts})
    # A group that another one extends is already part of that one.
    bases = [one for one in groups if not any(one in other.__mro__[1:] for other in groups)]
    return pydantic.create_model("Config", __base__=tuple(bases))


Config = _joined(PARTS.values())


def config_class(method: type[Method]) -> Any:
    """Return `Config`, with the settings of a user's method added."""
    if method in METHODS.values():
        return Config
    parent = next(
        kind for kind in method.__mro__ if kind in (Method, PairedMethod, *METHODS.values())
    )
    if not issubclass(method.Settings, parent.Settings):  # type: ignore[attr-defined]
        raise InputError(f"{method.__name__}.Settings must derive from {parent.__name__}.Settings")
    for name in {*names_of(method)} - {*names_of(parent)}:
        if name in Config.model_fields:
            raise InputError(
                f"{method.__name__} declares {name}, which is already a setting of "
                f"{readers_of(name)}: give it another name"
            )
    return _joined([method, *PARTS.values()])


def validated(kind: Any, values: Mapping[str, Any], origins: Mapping[str, object]) -> Any:
    """Return the config. `origins` has the file that a setting came from, for an error to name."""
    try:
        return kind(**values)
    except pydantic.ValidationError as invalid:
        errors = invalid.errors()
    causes = [error["msg"].removeprefix("Value error, ") for error in errors]
    if not errors[0]["loc"]:
        raise InputError(causes[0])
    name = str(errors[0]["loc"][0])
    mine = [cause for cause, error in zip(causes, errors, strict=True) if error["loc"][0] == name]
    origin = f"{origins[name]}: " if name in origins else ""
    cause = "; or ".join(cause[0].lower() + cause[1:] for cause in mine)
    raise InputError(f"{origin}{name} = {values.get(name)!r}: {cause}")


def first_change(before: Mapping[str, Any], now: Mapping[str, Any]) -> tuple[str, Any] | None:
    """Return the first setting that differs, and its old value. A missing one had its default."""
    before = Config.model_construct().model_dump(mode="json") | dict(before)
    if isinstance(before["camera"], bool):  # as format 1 has it
        before["camera"] = "fitted" if before["camera"] else "off"
    return next(((n, before.get(n)) for n, value in now.items() if before.get(n) != value), None)
