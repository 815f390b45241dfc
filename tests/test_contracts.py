"""What every method, problem and dataset must do. A new one is covered once it is registered."""

import contextlib
import copy
import itertools
from pathlib import Path

import makers
import numpy as np
import pytest
import torch
from makers import QUICK, TINY

from event_transfer import InputError, Method, evaluate, load_model, predict, train
from event_transfer.config import RECIPES
from event_transfer.datasets import DATASETS
from event_transfer.errors import NotApplicable
from event_transfer.job import resolve
from event_transfer.job.schema import PARTS
from event_transfer.methods import METHODS
from event_transfer.problems import Problem
from event_transfer.training.building import build_method
from event_transfer.training.data import load_data

CPU = torch.device("cpu")
PROBLEMS = {part.__name__: part for part in PARTS.values() if issubclass(part, Problem)}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def data_of(recipe, **settings):
    job = resolve(recipe, None, settings)
    return load_data(job, job.open())


@pytest.mark.parametrize("name", METHODS)
def test_a_method(name, own):
    method = METHODS[name]
    settings = TINY | {"data": own, "method": name, "width": 0.25, "precision": "fp32"}
    settings |= {"camera": False} | ({"teacher": "small"} if method.needs_teacher else {})
    data = data_of("folder", **settings)
    job, batch = data.job, data.loader(CPU)[0]
    assert issubclass(method, Method) and job.label == name
    assert {*method.defaults, *method.fixed} <= job.settings().keys()
    assert (batch.static is not None) == method.uses_static

    task, calls = build_method(job, len(data.classes)), []
    twin = copy.deepcopy(task)  # the check of memory runs on a copy
    task.model.backbone.register_forward_hook(lambda *_: calls.append(None))
    for one in (task, twin):
        one.fuse(False, False)
    outcome = task(batch)
    assert len(calls) == method.streams
    assert twin(batch).losses == outcome.losses
    figures = [*outcome.losses.values(), *outcome.metrics.values()]
    assert all(x.shape == () and x.isfinite() for x in figures)
    assert outcome.static_logits.shape == (2, 4, 3)  # a teacher guides these
    sum(outcome.losses.values()).backward()
    # Training on several ranks counts on a gradient for every parameter.
    assert all(p.grad is not None for p in task.parameters() if p.requires_grad)

    mixed = data_of("folder", **settings | {"event_mix": True}).loader(CPU)[0]
    assert all(x.isfinite() for x in task(mixed).losses.values())  # its labels are probabilities

    run = train("folder", **settings)
    assert {f"loss_{term}" for term in outcome.losses} <= run.records()[-1].keys()
    assert load_model(run).state_dict().keys() == task.model.state_dict().keys()
    assert evaluate(run)["accuracy"] == run.test_accuracy


def seven_classes(root):
    return makers.class_folders(root, "abcdefg", count=4)


# For each problem: a recipe that poses it, its data, and its settings.
POSED_BY = {
    "Classification": ("folder", makers.class_folders, TINY),
    "FewShot": ("folder", seven_classes, TINY | {"split": "classes", "test_share": 0.7}),
    "Detection": ("detection", makers.boxes, QUICK | {"size": 64}),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem(name):
    recipe, make, settings = POSED_BY[name]
    settings = settings | {"data": make(Path("data")), "method": "baseline", "precision": "fp32"}
    data, run = data_of(recipe, **settings), train(recipe, **settings)
    problem, test, network = data.job.problem, data.pairs.test, load_model(run)
    assert type(problem) is PROBLEMS[name] and isinstance(network, problem.network)
    assert network.class_names == problem.class_names(data.pairs)
    assert problem.teacher_recipe()[0] in RECIPES
    assert sum(problem.counts(test).values()) == sum(
        len(np.atleast_1d(x)) for x in problem.targets(test)
    )

    network.fuse(False)
    score = problem.score(network, test)[problem.measure]
    assert 0 <= score == run.score.value == evaluate(run)[problem.measure] <= 1

    files = [test.collection.root / file for file in test.ids]
    rows = predict(run, files, threshold=1e-6)
    assert {Path(row["file"]).name for row in rows} == {file.name for file in files}
    assert all(row["label"] in network.class_names and 0 < row["confidence"] <= 1 for row in rows)

    batch = data.loader(CPU)[0]
    output = network.train().requires_grad_()(batch.inputs)
    assert problem.has_embedding == hasattr(output, "embedding")
    for loss in (
        *problem.outcome(output, batch.labels).losses.values(),
        problem.loss(output, batch.labels),
    ):
        assert loss.shape == () and loss.isfinite() and loss.requires_grad

    problem.draw_data(data.loader(torch.device("cpu")), 2, Path("data.png"))
    assert Path("data.png").stat().st_size
    # A report leaves out a figure that does not apply, and fails on any other error.
    with contextlib.suppress(NotApplicable):
        problem.confusion(network, test)
    with contextlib.suppress(NotApplicable):
        problem.mistakes(network, test, np.arange(len(test)), 2)


def images_in(*folders):
    def make(root):
        for folder, label, number in itertools.product(folders, ("ant", "bee"), range(5)):
            makers.write_image(root / folder / label / f"{number}.png")
        return root

    return make


# For each dataset: its native layout, the sizes of its training, validation and test parts and of
# its static pool, and how its twins stand.
ALONE = "no static images"
LAYOUTS = {
    "demo": (None, [448, 0, 450, 899], "held out"),
    "folder": (makers.class_folders, [24, 0, 6, 30], "held out"),
    "cepdvs": (makers.cepdvs, [15, 9, 6, 15], "held out"),
    "cifar10dvs": (makers.cifar10dvs, [10, 0, 2, 10], "searched"),
    "ncaltech101": (makers.ncaltech101, [27, 0, 3, 33], "held out"),
    "nmnist": (makers.nmnist, [10, 0, 10, 12], "held out"),
    "nomniglot": (makers.nomniglot, [60, 0, 20, 60], "held out"),
    "digits": (None, [899, 0, 898, 0], ALONE),
    "images": (images_in("static"), [8, 0, 2, 0], ALONE),
    "cifar10": (images_in("cifar10/train", "cifar10/test"), [10, 0, 10, 0], ALONE),
    "cifar100": (images_in("cifar100/train", "cifar100/test"), [10, 0, 10, 0], ALONE),
    "tinyimagenet": (images_in("tinyimagenet/train", "tinyimagenet/val"), [10, 0, 10, 0], ALONE),
    "detection": (makers.boxes, [6, 0, 6, 0], ALONE),
    "ranfh": (makers.boxes, [6, 0, 6, 0], ALONE),
}


@pytest.mark.parametrize("recipe", sorted(DATASETS.keys() | RECIPES.keys()))
def test_a_dataset(recipe):
    (make, sizes, twins), dataset = LAYOUTS[recipe], DATASETS[recipe]
    settings = QUICK | ({"data": make(Path("data"))} if make else {})
    small = (
        {"model": "yolov8-small", "size": 64, "time_steps": 1}
        if dataset.problem
        else {"width": 0.125, "size": 16}
    )
    if make:
        with pytest.raises(InputError, match="not found in"):
            train(recipe, data="nowhere")
    run = train(recipe, **settings | small)
    data = data_of(recipe, **settings | small)
    pairs = data.pairs
    parts = pairs.train, pairs.val, pairs.test
    assert [*map(len, parts), len(pairs.static or ())] == sizes
    assert len({name for part in parts for name in part.ids}) == sum(sizes[:3])
    assert pairs.train[0][0].shape[1:] == (dataset.input.channels, small["size"], small["size"])
    assert (run.summary["twins"], run.summary["simulated"]) == (twins, dataset.simulated)
    assert evaluate(run)[data.job.problem.measure] == run.score.value
