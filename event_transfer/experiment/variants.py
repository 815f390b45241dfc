"""The variants of a comparison. Their settings and folders are all checked before any run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from event_transfer.config import IMAGE_RECIPES, Config, read_variations
from event_transfer.data.cache import short_hash, stamp
from event_transfer.errors import InputError
from event_transfer.experiment.building import check_request
from event_transfer.experiment.methods import method_of
from event_transfer.experiment.networks import file_of, kind_of
from event_transfer.experiment.saved_model import WEIGHTS
from event_transfer.experiment.sources import Request, open_sources, request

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
        identity = self.config.essentials("seed")
        sources = open_sources(self.asked, method_of(self.config).uses_static)
        for side, found in zip((self.config.input, "images"), sources, strict=True):
            if found:
                identity[side] = short_hash([found.samples, [*map(stamp, found.files)]])
        if boxes := sources[0].boxes:
            identity["labels"] = short_hash(
                [sources[0].names, [b.tolist() for b in boxes.values()]]
            )
        teacher = self.config.teacher or ""
        files = [file_of(self.config.model), file_of(teacher)]
        marks: list[object] = [file.read_bytes() for file in files if file]
        if teacher and kind_of(teacher) == "run":
            marks.append(stamp(teacher if Path(teacher).is_file() else f"{teacher}/{WEIGHTS}"))
        identity["network files"] = short_hash(marks)
        return identity


def plan_variants(
    recipe: str,
    file: str | os.PathLike[str] | None,
    settings: Mapping[str, Any],
    vary: Mapping[str, Any],
    listed: Sequence[Mapping[str, Any]],
) -> list[Plan]:
    """Each of `listed` with every combination of `vary` and of the file's, less what is set."""
    names = {name: None for variant in listed for name in variant}
    from_file = {} if file is None else read_variations(Path(file))
    vary = {**{name: from_file[name] for name in from_file if name not in settings}, **vary}
    if both := (vary.keys() | names.keys()) & settings.keys() or vary.keys() & names.keys():
        raise InputError(f"{min(both)} is both set and varied")
    fixed = _FIXED | {"static"} if recipe in IMAGE_RECIPES else _FIXED
    _check_variations({name: [None] for name in names} | vary, fixed)
    plans: dict[str, Plan] = {}
    for variant, *values in product(listed or [{}], *vary.values()):
        asked = request(
            recipe, file, {**settings, **variant, **dict(zip(vary, values, strict=True))}
        )
        check_request(asked)
        if asked.datasets or callable(asked.model) or callable(asked.teacher):
            raise InputError(
                "compare cannot tell later whether an object has changed: give folders for the "
                "data, and FILE.py:FUNCTION for a network of your own"
            )
        resolved = asked.config.model_dump(mode="json")
        plan = Plan(asked, {name: _text(resolved[name]) for name in (*names, *vary)})
        if plans.setdefault(plan.name, plan) is not plan:
            raise InputError(f"the variant {plan.name} is listed twice")
    return list(plans.values())


def _check_variations(vary: Mapping[str, Any], fixed: set[str]) -> None:
    if not vary:
        raise InputError("nothing to compare: give --vary KEY=A,B, or a config file with [vary]")
    for name, values in vary.items():
        if name == "seed":
            raise InputError("seed cannot be varied: give their number as --seeds")
        if name in fixed:
            raise InputError(f"{name} cannot be varied: all variants are scored on one split")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"{name} needs a list of values to vary; got {values!r}")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
