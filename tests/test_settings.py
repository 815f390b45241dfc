"""Every setting, in every kind of job, either has an effect or is refused.

A job is watched in stages, from its data to its finished run. The stages hold what the job does
and never its settings, and a changed job is followed only until one of them differs.
"""

import copy
import functools
import itertools
import re
from pathlib import Path
from unittest import mock

import makers
import pytest
import torch
from safetensors.torch import load_file
from spikingjelly.activation_based import layer, neuron
from torch import nn

from event_transfer import Backbone, InputError, compare
from event_transfer.config import ConfigFile
from event_transfer.data.filming import fitted, narrowing
from event_transfer.engine import runtime
from event_transfer.engine.memory import activation_bytes
from event_transfer.job import Config, plan, resolve
from event_transfer.losses.self_training import SelfTrainingLoss
from event_transfer.methods import METHODS
from event_transfer.nn import LIF, Conv, Norm, Spiking
from event_transfer.problems import few_shot
from event_transfer.training import fitting
from event_transfer.training.building import build_method, check_job, choose_path
from event_transfer.training.data import load_data
from event_transfer.training.running import train_in_place
from event_transfer.training.teachers import teacher_of

CPU = torch.device("cpu")


def jelly():
    return nn.Sequential(layer.Conv2d(2, 4, 3), layer.BatchNorm2d(4), neuron.LIFNode())


class Built(Backbone):
    """It takes nothing from the settings, and does not call its layers through `run`."""

    def __init__(self):
        super().__init__()
        self.conv, self.fire = Conv(2, 4, 3), Spiking(LIF(), Norm(4))

    def forward(self, x):
        return self.fire(self.conv(x), keep_membranes=True)


def darker(x):
    return x / 2


PLAIN = {"device": "cpu", "precision": "fp32", "fused": False, "epochs": 2, "warmup": 0}
SIZED = PLAIN | {"data": "classes", "size": 8, "batch_size": 12}
SMALL = SIZED | {"model": "small", "width": 0.125}
TEACHER = {"teacher": "small", "teacher_width": 0.125}
BOXES = PLAIN | {"data": "boxes", "size": 64, "batch_size": 4}
EVENTS = SMALL | {"time_steps": 2, "loss": "mean"}
KT = {"method": "kt", "time_steps": 2}

# In a deeper network nothing reaches the embedding after so few steps, and every episode is a tie.
FEW_SHOT = {"split": "classes", "test_share": 0.5, "model": Built}

KINDS = {
    **{
        name: ("folder", EVENTS | {"method": name} | (TEACHER if method.needs_teacher else {}))
        for name, method in METHODS.items()
    },
    "kt-without-alignment": ("folder", SMALL | KT | {"kt": 0, "val_share": 0.2}),
    "few-shot": ("folder", SIZED | KT | FEW_SHOT),
    "images": ("images", SMALL),
    "images-with-teacher": ("images", SMALL | TEACHER),
    "images-in-one-step": ("images", SMALL | {"model": "resnet19", "width": 0.06, "time_steps": 1}),
    "ann": ("images", SMALL | {"spiking": False}),
    "spikingjelly": ("folder", SIZED | KT | {"model": jelly}),
    "own-backbone": ("folder", SIZED | KT | {"model": Built}),
    "detection": ("detection", BOXES),
    "detection-with-teacher": ("detection", BOXES | {"teacher": "yolov8-small"}),
}

# Each value that differs from the job's own is tried.
CHANGES = {
    "recipe": ["demo"],
    "method": ["finetune", "tmkt"],
    "data": ["other"],
    "events": ["other/events"],
    "static": ["other/static"],
    "labels": ["labels.csv"],
    "unlabelled": ["hot"],
    "download": [True],
    "time_steps": [3],
    "size": [16],
    "sensor": ["40x40"],
    "framing": ["published"],
    "binary": [True],
    "normalise": [True, False],
    "window": ["40ms"],
    "roi": ["2,2,12,12"],
    "mask_hot_pixels": [True, False],
    "split": ["samples", "classes"],
    "test_share": [0.75],
    "val_share": [0.35],
    "split_seed": [1],
    "event_share": [0.5],
    "events_per_class": [2],
    "score_on": ["val"],
    "ways": [3],
    "shots": [2],
    "shift": [2],
    "rotate": [40],
    "zoom": [0.4],
    "flip": [True],
    "nda": [True],
    "crop": [64],
    "balanced": [True, False],
    "loss": ["tet", "mean"],
    "event_drop": [True],
    "event_mix": [True],
    "augment": [darker],
    "static_share": [0.5],
    "protocol": ["overlapping"],
    "channel": ["red"],
    "camera": [True, False, "wide", "fitted"],
    "sliding": ["cubic", "switch", "never", "time-mix"],
    "sliding_end": [0.3],
    "kt": [2],
    "align": ["mmd"],
    "kernel": ["rbf"],
    "debiased": [True],
    "gates": ["learned", "fixed", "off"],
    "static_weight": [0, 2],
    "shared_head": [True, False],
    "event_statistics": [True, False],
    "self_training": [3],
    "model": ["resnet19", "small"],
    "init": ["earlier/{kind}"],
    "norm": ["step"],
    "width": [0.25],
    "spiking": [True, False],
    "neuron": ["if", "plif"],
    "tau": [3],
    "threshold": [0.3],
    "surrogate": ["atan"],
    "levels": [2],
    "fused": [True],
    "int8": [True, False],
    "recompute": [True],
    "teacher": ["small", "resnet19"],
    "distill": ["temporal"],
    "reduction": ["l2", "squared"],
    "alpha": [3],
    "stages": ["layers.0.conv:layers.1.conv"],
    "teacher_size": [16],
    "teacher_width": [0.25],
    "teacher_epochs": [1],
    "teacher_folder": ["elsewhere"],
    "seed": [1],
    "epochs": [3],
    "min_steps": [30],
    "max_steps": [1],
    "batch_size": [3],
    "optimiser": ["sgd"],
    "lr": [0.02],
    "weight_decay": [0.3],
    "warmup": [0.5],
    "schedule": ["half"],
    "device": ["cuda"],
    "precision": ["bf16", "fp16"],
    "cuda_graph": [True],
    "checkpoint_seconds": [0],
    "tensorboard": [True],
}
CHANGES_FOR_BOXES = {
    "data": ["other-boxes"],
    "static": ["other-boxes"],
    "size": [96],
    "model": ["yolov5-small"],
    "teacher": ["yolov5-small"],
    "stages": ["1:1"],
}
# Where a change needs more than the job has in order to be valid, both sides get that.
GIVEN_WITH = {
    "split": {"test_share": 0.5},
    "labels": {"window": "40ms"},
    "mask_hot_pixels": {"events": "hot"},
    "self_training": {"unlabelled": "hot"},
    "crop": {"size": 96},
    "score_on": {"val_share": 0.3},
    "int8": {"fused": True, "precision": "bf16"},
    "cuda_graph": {"device": "auto", "epochs": 4},
}
# These only say where files come from or go, and every job that reads files accepts them.
PLACES = {"download", "teacher_folder"}
# These ask for nothing, so a job may accept them where it does no such thing anyway.
NOTHING = {"sliding": "never", "gates": "off"}
NOTHING |= dict.fromkeys(
    ("balanced", "camera", "event_statistics", "int8", "mask_hot_pixels", "normalise"), False
)
REFUSAL = (
    r"^{0} (would do nothing|cannot be|= \S+ would be the same|'cuda' cannot be used)"
    r"|^the setting {0} is for|so its {0} must be"
)

_runs = itertools.count()


def plain(value):
    """Turn tensors into bytes, so that `==` compares whole stages."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.detach().double().numpy().tobytes()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


def stages(job):
    check_job(job)
    data = load_data(job, job.open())
    parts = data.pairs.train, data.pairs.val, data.pairs.test, data.pairs.static
    yield "data", [part.digests.tolist() for part in parts if part]

    loader = data.loader(CPU)
    yield "batches", list(loader)

    with runtime.seeded(job.config.seed, CPU):
        task = build_method(job, len(data.classes))
    path = choose_path(job, task, loader.batch_size, loader.steps, CPU)
    switches = [(vars(m).get("fused"), vars(m).get("int8")) for m in task.modules()]
    yield "network", (task.state_dict(), switches)
    if path.path == "fused":
        return  # the other stages would compile

    if teacher := teacher_of(job):
        task, pictures = teacher.teach(task, data, CPU, train_in_place)
        loader = data.loader(CPU, pictures)
    with path.autocast():
        losses = task(loader[0]).losses
    sum(losses.values()).backward()
    yield "step", (losses, [p.grad for p in task.parameters()], task.state_dict())
    yield "memory", activation_bytes(task, loader[0], path)

    with (
        mock.patch.object(fitting, "write_checkpoint") as saved,
        mock.patch.object(fitting, "GraphedStep", wraps=fitting.GraphedStep) as graphed,
    ):
        run = train_in_place(Path("runs", str(next(_runs))), job)
    files = sorted(path.name for path in run.path.iterdir())
    weights = load_file(run.path / "model.safetensors")
    scores = {name: x for name, x in run.summary.items() if name.endswith(job.problem.measure)}
    yield "run", (weights, scores, files, saved.call_count, graphed.called)


def watched(job):
    """Return the job's stages. Copies of the iterator share them, so each is worked out once."""
    return itertools.tee(map(plain, stages(job)), 1)[0]


def first_difference(one, other):
    both = zip(copy.copy(one), copy.copy(other), strict=False)
    return next((mine[0] for mine, theirs in both if mine != theirs), None)


def job_of(kind, **changes):
    recipe, settings = KINDS[kind]
    return resolve(recipe, None, settings | changes)


@functools.cache
def usual_stages(kind, **changes):
    return watched(job_of(kind, **changes))


def changes_for(kind):
    return CHANGES | (CHANGES_FOR_BOXES if KINDS[kind][0] == "detection" else {})


@functools.cache
def verdicts(kind, name):
    """Return what becomes of each value: the first stage that it changes, `refused` or None."""
    shared, found = GIVEN_WITH.get(name, {}), {}
    try:
        usual = job_of(kind, **shared)
    except InputError:
        usual, shared = job_of(kind), {}
    for value in changes_for(kind)[name]:
        if name == "init":  # only a run of the same kind has weights that fit
            value = train_in_place(Path(value.format(kind=kind)), usual).path
        try:
            job = job_of(kind, **shared | {name: value})
            if name in job.unread:
                is_change = (name, value) not in NOTHING.items()
            else:
                is_change = getattr(job.config, name) != getattr(usual.config, name)
            if is_change:
                found[value] = first_difference(watched(job), usual_stages(kind, **shared))
        except InputError as error:
            if not re.search(REFUSAL.format(name), str(error)):
                raise
            found[value] = "refused"
        # One other network is enough.
        if found and name in ("model", "teacher"):
            break
    return found


def write_labels(path, root):
    """Label the middle of each recording with its folder's name."""
    files = sorted(file.relative_to(root) for file in root.glob("*/*.bin"))
    rows = [f"{file.as_posix()},0.02,0.08,{file.parent}" for file in files]
    path.write_text("\n".join(["file,start,end,label", *rows]))


def write_with_a_hot_pixel(root):
    for label, number in itertools.product("abcdefghij", range(1, 6)):
        events = makers.events()
        events["x"][::3], events["y"][::3] = 5, 7
        makers.write_bin(root / label / f"image_{number:04}.bin", events)


@pytest.fixture(scope="module", autouse=True)
def _data(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("settings"))
        patch.setattr(makers, "_seeds", itertools.count())
        for name in ("classes", "other"):
            makers.class_folders(Path(name), "abcdefghij", count=5)
        for name in ("boxes", "other-boxes"):
            makers.boxes(Path(name), count=5, parts=["all"])
        write_labels(Path("labels.csv"), Path("classes/events"))
        write_with_a_hot_pixel(Path("hot"))
        patch.setattr(fitted, "_ITERATIONS", 1)
        patch.setattr(narrowing, "_TRIED", 64)
        patch.setattr(
            SelfTrainingLoss.__init__, "__defaults__", (0.0,)
        )  # no answer is sure so soon
        patch.setattr(few_shot, "EPISODES", 100)
        patch.setattr(runtime, "compiler_problem", lambda device: None)
        patch.setattr(runtime, "has_int8", lambda: True)
        yield


def test_every_setting_has_a_change_to_try():
    assert CHANGES.keys() == Config.model_fields.keys()


@pytest.mark.parametrize("kind", KINDS)
def test_each_setting_has_an_effect_or_is_refused(kind):
    places = PLACES if job_of(kind).sees_images else PLACES | {"static"}
    found = {name: verdicts(kind, name) for name in CHANGES if name not in places}
    assert [name for name in found if not found[name] or None in found[name].values()] == []


def test_each_setting_has_an_effect_in_some_kind_of_job():
    exempt = (
        PLACES | {"recipe"} | (set() if torch.cuda.is_available() else {"device", "cuda_graph"})
    )

    def has_effect(name):
        return any({*verdicts(kind, name).values()} - {None, "refused"} for kind in KINDS)

    assert [name for name in CHANGES if name not in exempt and not has_effect(name)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_settings_that_a_job_refuses_would_have_changed_nothing(kind):
    """A comparison relies on this, since it gives each variant the settings of the others.

    This also shows that a job repeats, without which any change would seem to have an effect.
    """
    (recipe, settings), usual = KINDS[kind], job_of(kind)
    # No comparison mixes problems, or variants that cut windows with those that cannot.
    unread = usual.unread.keys() - {"crop", "events_per_class", "window", "labels"}
    forced = {name: changes_for(kind)[name][0] for name in unread}
    job = plan(recipe, ConfigFile(), settings | forced)
    assert job.settings() == usual.settings()
    assert first_difference(watched(job), usual_stages(kind)) is None


@pytest.mark.parametrize("name", ["window", "labels"])
def test_a_comparison_refuses_a_variant_that_cannot_cut_windows(name):
    settings = EVENTS | {"method": "baseline", name: CHANGES[name][0]}
    with pytest.raises(InputError, match=f"^{name} would do nothing"):
        compare("folder", vary={"framing": ["area", "published"]}, **settings)


@pytest.mark.parametrize(
    ("recipe", "settings", "reader"),
    [
        ("demo", {"protocol": "overlapping"}, "datasets whose recordings may have twins"),
        ("detection", {"data": "parts", "val_share": 0}, "datasets that have no validation part"),
        ("detection", {"data": "parts", "split_seed": 0}, "runs that cut a test or a validation"),
        (
            "demo",
            {"method": "finetune", "static_weight": 0},
            "the methods kt, ckd, tmkt and shared",
        ),
        ("demo", {"int8": True, "device": "cuda"}, "the fused path in bf16, on a CPU"),
        ("detection", {"tau": 3}, "runs of 2 time steps or more"),
    ],
)
def test_a_refusal_names_what_would_read_the_setting(recipe, settings, reader):
    makers.boxes(Path("parts"), count=2, parts=("train", "val", "test"))
    with pytest.raises(InputError, match=f"would do nothing in this run. It is read by {reader}"):
        resolve(recipe, None, settings).open()
