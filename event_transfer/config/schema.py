"""The settings of a run, and the values that each can take."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from event_transfer.config.methods import METHOD_SETTINGS
from event_transfer.errors import InputError

DETECTION_RECIPES = ("detection", "ranfh")
IMAGE_RECIPES = ("cifar10", "cifar100", "digits", "images", "tinyimagenet", *DETECTION_RECIPES)
# A detector can only have the defaults of these.
_FOR_CLASSIFIERS = (
    "split",
    "events_per_class",
    "distill",
    "teacher_size",
    "balanced",
    "event_drop",
    "event_mix",
    "cuda_graph",
)
# These do not change what is learned, or else what they name is compared by its content.
_INCIDENTAL = {"device", "recompute", "cuda_graph", "tensorboard", "checkpoint_seconds"}
_INCIDENTAL |= {"data", "events", "static", "teacher_folder"}

Share = Annotated[float, Field(ge=0, lt=1)]
Portion = Annotated[float, Field(gt=0, le=1)]
Side = Annotated[int, Field(gt=0, le=4096)]
Pixels = Annotated[int, Field(gt=0, le=2**15)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Config(pydantic.BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """Every setting is described in docs/settings.md. The defaults are the paper's."""

    recipe: str
    method: str = "kt"
    seed: Seed = 0

    data: Path = Path("data")
    events: Path | None = None
    static: Path | None = None
    download: bool = Field(False, exclude=True)

    time_steps: Annotated[int, Field(gt=0, le=1024)] = 10
    size: Side = 48
    sensor: tuple[Pixels, Pixels] | Literal["auto", "extent"] = "auto"
    framing: Literal["area", "published"] = "area"
    binary: bool = False
    channel: Literal["value", "red", "green", "blue"] = "value"

    split: Literal["samples", "classes"] = "samples"
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    val_share: Share = 0.0
    split_seed: Seed = 0
    events_per_class: PositiveInt | None = None
    event_share: Portion = 1.0
    static_share: Portion = 1.0
    protocol: Literal["held-out", "overlapping"] = "held-out"
    score_on: Literal["test", "val"] = "test"
    ways: Annotated[int, Field(ge=2)] = 5
    shots: PositiveInt = 1

    model: str = "vggsnn"
    norm: Literal["step", "merged"] = "step"
    width: PositiveFloat = 1.0
    spiking: bool = True
    levels: PositiveInt = 4

    loss: Literal["tet", "mean"] = "tet"
    kt: NonNegativeFloat = 0.5
    align: Literal["cka", "mmd"] = "cka"
    kernel: Literal["linear", "rbf"] = "linear"
    debiased: bool = False
    gates: Literal["learned", "fixed", "off"] = "learned"
    static_weight: NonNegativeFloat = 1.0
    shared_head: bool = False
    event_statistics: bool = False
    camera: bool = False
    sliding: Literal["cubic", "switch", "never", "time-mix"] = "cubic"
    sliding_end: Portion = 1.0

    teacher: str | None = None
    distill: Literal["sad", "logits", "multi-level", "temporal", "ckd"] = "sad"
    reduction: Literal["l2", "squared"] = "squared"
    alpha: NonNegativeFloat | None = None
    stages: str | None = None
    teacher_width: PositiveFloat = 1.0
    teacher_size: Side | None = None
    teacher_epochs: PositiveInt | None = None
    teacher_folder: Path = Path("runs", "teachers")

    epochs: PositiveInt = 300
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 120
    balanced: bool = False
    optimiser: Literal["adamw", "sgd"] = "adamw"
    lr: PositiveFloat = 5.86e-4
    weight_decay: NonNegativeFloat = 0.01
    warmup: Share = 5 / 300
    schedule: Literal["cosine", "step", "half", "twice"] = "cosine"

    crop: Annotated[int, Field(ge=64, multiple_of=32)] | None = None
    shift: NonNegativeInt = 0
    rotate: NonNegativeFloat = 0.0
    zoom: Share = 0.0
    flip: bool = False
    nda: bool = False
    event_drop: bool = False
    event_mix: bool = False

    device: str = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    fused: bool | Literal["auto"] = "auto"
    int8: bool = True
    recompute: bool = False
    cuda_graph: bool = False
    tensorboard: bool = False
    checkpoint_seconds: NonNegativeFloat = 60.0

    @property
    def of_images(self) -> bool:
        """Whether the run's input is images, which are then its only side, `static`."""
        return self.recipe in IMAGE_RECIPES

    @property
    def detects(self) -> bool:
        return self.recipe in DETECTION_RECIPES

    @property
    def measure(self) -> str:
        return "map" if self.detects else "accuracy"

    @property
    def side(self) -> str:
        """The setting that names the folder of what is classified."""
        return "static" if self.of_images else "events"

    @property
    def input(self) -> str:
        return "images" if self.of_images else "recordings"

    @property
    def channels(self) -> int:
        return 3 if self.of_images else 2

    @property
    def label(self) -> str:
        """How it is trained, in a word."""
        return self.distill if self.of_images and self.teacher else self.method

    def essentials(self, *leaving: str) -> dict[str, Any]:
        """The settings that decide what is learned."""
        unused = () if self.teacher else ("reduction",)
        return self.model_dump(mode="json", exclude={*_INCIDENTAL, *unused, *leaving})

    @pydantic.field_validator("teacher", mode="before")
    @classmethod
    def _path(cls, value: object) -> object:
        return os.path.expanduser(value) if isinstance(value, str | os.PathLike) else value  # noqa: PTH111 (a name keeps its form)

    @pydantic.field_validator("sliding", "gates", mode="before")
    @classmethod
    def _switch(cls, value: object, info: pydantic.ValidationInfo) -> object:
        on, off = ("cubic", "never") if info.field_name == "sliding" else ("learned", "off")
        return {"true": on, "on": on, "false": off, "off": off}.get(str(value).lower(), value)

    @pydantic.field_validator("sensor", mode="before")
    @classmethod
    def _pair(cls, value: object) -> object:
        """`[346, 260]` or `346x260`, as text."""
        match = re.fullmatch(r"\[? *(\d+) *[,x] *(\d+) *\]?", str(value))
        return match.groups() if match else value

    @pydantic.field_validator("data", "events", "static", "teacher_folder")
    @classmethod
    def _home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @pydantic.model_validator(mode="after")
    def _something_to_train_on(self) -> "Config":
        if self.test_share + self.val_share >= 1:
            raise ValueError("test_share and val_share leave nothing to train on")
        return self

    @pydantic.model_validator(mode="after")
    def _method_kept(self) -> "Config":
        needed = METHOD_SETTINGS.get(self.method, {}).get("sliding")
        if self.method in ("finetune", "tmkt") and self.sliding != needed:
            raise ValueError(f"{self.method} is sliding = {needed}; it cannot be {self.sliding}")
        if self.method == "ckd" and not self.teacher:
            raise ValueError("ckd needs a teacher: give --teacher")
        if self.teacher and self.event_mix:
            raise ValueError("event_mix cannot be used with a teacher, which sees unmixed pictures")
        return self

    @pydantic.model_validator(mode="after")
    def _fits_the_task(self) -> "Config":
        for name in _FOR_CLASSIFIERS if self.detects else ("crop",):
            if (value := getattr(self, name)) != Config.model_fields[name].default:
                kind = "classifiers" if self.detects else "detectors"
                raise ValueError(f"{name} = {value} is for {kind}, not for {self.recipe}")
        if (self.crop or 0) > self.size:
            raise ValueError(f"crop = {self.crop} is larger than size = {self.size}")
        return self


def first_change(before: Mapping[str, Any], now: Mapping[str, Any]) -> tuple[str, Any] | None:
    """Its name and its value before. A setting that is newer than `before` had its default."""
    before = Config.model_construct().model_dump(mode="json") | dict(before)
    return next(((n, before.get(n)) for n, value in now.items() if before.get(n) != value), None)


def validate(values: Mapping[str, Any], origins: Mapping[str, object]) -> Config:
    """`origins` gives the file that a setting came from, for an error to name."""
    try:
        return Config(**values)
    except pydantic.ValidationError as invalid:
        errors = invalid.errors()
    if not errors[0]["loc"]:
        raise InputError(errors[0]["msg"].removeprefix("Value error, "))
    name = str(errors[0]["loc"][0])
    causes = "; or ".join(error["msg"].lower() for error in errors if error["loc"][0] == name)
    origin = f"{origins[name]}: " if name in origins else ""
    raise InputError(f"{origin}{name} = {values.get(name)!r}: {causes}")
