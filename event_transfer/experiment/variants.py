"""The variants of a comparison. All are checked here, so that no mistake waits for its turn."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from event_transfer.config import Config, read_variations
from event_transfer.data.cache import short_hash, stamp
from event_transfer.errors import InputError
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.networks import file_of
from event_transfer.experiment.sources import Request, open_sources, request
from event_transfer.experiment.training import check_request

# Variants that differ in these would not be scored alike.
_FIXED = {"recipe", "data", "events", "download", "ways", "shots", "score_on"}
_FIXED |= {"split", "split_seed", "test_share", "val_share"}
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Plan:
    """One variant. `varied` has the values that set it apart, as text."""

    asked: Request
    varied: dict[str, str]

    @property
    def config(self) -> Config:
        return self.asked.config

    @property
    def name(self) -> str:
        """For its folder."""
        name = ",".join(f"{key}={quote(value, '')}" for key, value in sorted(self.varied.items()))
        return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-{short_hash(name)}"

    def identity(self) -> dict[str, Any]:
        """What makes two runs of a seed the same: the settings, and the files as they now are."""
        apart = {"seed", "device", "data", "events", "static"}
        identity = self.config.model_dump(mode="json", exclude=apart)
        sources = open_sources(self.asked, method_of(self.config).uses_static)
        for side, found in zip(("recordings", "images"), sources, strict=True):
            identity[side] = found and short_hash([found.samples, [*map(stamp, found.files)]])
        if file := file_of(self.config.model):
            identity["network code"] = short_hash(file.read_bytes())
        return identity


def plan_variants(
    recipe: str,
    file: str | os.PathLike[str] | None,
    settings: Mapping[str, Any],
    vary: Mapping[str, Any],
) -> list[Plan]:
    """Every combination of `vary` and of what the file varies, unless `settings` fix that."""
    if both := vary.keys() & settings.keys():
        raise InputError(f"{min(both)} is both set and varied")
    from_file = {} if file is None else read_variations(Path(file))
    vary = {**{name: from_file[name] for name in from_file if name not in settings}, **vary}
    _check_variations(vary)
    plans: dict[str, Plan] = {}
    for values in product(*vary.values()):
        asked = request(recipe, file, {**settings, **dict(zip(vary, values, strict=True))})
        check_request(asked)
        if asked.datasets or not isinstance(asked.model, str):
            raise InputError(
                "compare cannot tell later whether an object has changed: give folders for the "
                "data, and FILE.py:FUNCTION for a network of your own"
            )
        resolved = asked.config.model_dump(mode="json")
        plan = Plan(asked, {name: _text(resolved[name]) for name in vary})
        if plans.setdefault(plan.name, plan) is not plan:
            raise InputError(f"the variant {plan.name} is listed twice")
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


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
