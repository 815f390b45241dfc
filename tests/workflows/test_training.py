import json
import re
import shutil
from pathlib import Path

import makers
import pytest
import torch
from makers import TINY
from torch.testing import assert_close

from event_transfer import (
    InputError,
    create_model,
    evaluate,
    load_model,
    load_pairs,
    read_events,
    train,
)
from event_transfer.engine import memory
from event_transfer.engine.optimiser import Schedule, adamw
from event_transfer.engine.runtime import choose_runtime
from event_transfer.engine.step import Step
from event_transfer.problems import Classification
from event_transfer.runs import Run


@pytest.fixture
def start(own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **settings: train("folder", **TINY | {"data": own, "method": "kt"} | settings)


def metrics(run):
    return [json.loads(line) for line in (run.path / "metrics.jsonl").read_text().splitlines()]


def new_recordings(root, label, sensor=(20, 16)):
    for number in range(4):
        makers.write_bin(root / label / f"new{number}.bin", makers.events(sensor=sensor))
    return root


def weights(run):
    return load_model(run).state_dict()


def test_the_demo_learns_on_the_fused_path(tmp_path, device):
    run = train("demo", method="kt", out=tmp_path, epochs=12, fused=True, device=str(device))
    assert run.test_accuracy > 0.8
    assert (run.summary["path"], run.summary["simulated"]) == ("fused", True)
    splits = run.read("splits.json")
    assert not {*splits["events"]["train"], *splits["events"]["test"]} & {
        *splits["static"]["train"]
    }
    last = metrics(run)[-1]
    assert last["cka"] > last["cka_shuffled"]
    assert len(set(last["gates"])) == 3


def test_real_nmnist_is_learned_from_one_recording_of_each_digit(real, tmp_path):
    folders = {"events": real / "nmnist", "static": real / "mnist", "out": tmp_path}
    run = train("nmnist", **folders, events_per_class=1, max_steps=300, fused=True)
    assert len(run.read("splits.json")["events"]["train"]) == 10
    assert run.test_accuracy >= 0.9


def test_the_run_folder(start):
    run = start(max_steps=8)
    names = {
        "config.json",
        "splits.json",
        "seen.json",
        "metrics.jsonl",
        "summary.json",
        "inputs.json",
    }
    assert {path.name for path in run.path.glob("[!.]*")} == names | {
        "model.safetensors",
        "checkpoint.pt",
    }
    assert [(record["epoch"], record["step"]) for record in metrics(run)] == [(1, 6), (2, 8)]
    checkpoint = torch.load(run.path / "checkpoint.pt", weights_only=True)
    assert checkpoint["step"] == 8
    assert {"loss.eta", "static_head.weight"} < checkpoint["task"].keys()
    model = load_model(run)
    assert (model.class_names, model.training) == (["ant", "bee", "cat"], False)
    assert_close(model.head.weight, checkpoint["task"]["model.head.weight"])


def test_config_json_repeats_the_run(start, tmp_path):
    first = start(seed=3, kt=0.2, data="data")
    again = train("folder", config=first.path / "config.json")
    assert_close(weights(again), weights(first), rtol=0, atol=0)
    assert not torch.equal(
        weights(start(seed=4, kt=0.2))["head.weight"], weights(first)["head.weight"]
    )


def test_training_leaves_the_callers_random_state_alone(start):
    before = torch.get_rng_state()
    start()
    assert torch.equal(torch.get_rng_state(), before)


def test_a_run_is_never_overwritten(start):
    first, second = start(), start()
    assert [first.path, second.path] == [Path("runs/folder-kt-1"), Path("runs/folder-kt-2")]
    before = first.summary
    with pytest.raises(InputError, match="already exists"):
        start(out=first)
    assert first.summary == before


@pytest.mark.parametrize(
    "mistake",
    [{"model": "vgg"}, {"method": "tk"}, {"size": 4}, {"device": "gpu"}, {"data": "nowhere"}],
)
def test_a_mistake_leaves_no_folder(start, mistake):
    with pytest.raises(InputError):
        start(**mistake)
    assert not Path("runs").exists()


def test_the_switches_are_independent(start):
    def observed(**settings):
        last = metrics(start(max_steps=6, **settings))[-1]
        return last["slid"] > 0, "loss_align" in last, round(last["gates"][0], 4)

    sliding, aligned, gate = observed()
    assert (sliding, aligned) == (True, True)
    assert gate not in (0.7311, 1)
    assert observed(sliding=False)[:2] == (False, True)
    assert observed(kt=0) == (True, False, 1)
    assert observed(gates="off", align="mmd") == (True, True, 1)
    assert observed(gates="fixed", sliding="switch") == (True, True, 0.7311)


def test_the_baseline_needs_no_images(start, own):
    shutil.rmtree(own / "static")
    run = start(method="baseline")
    assert run.read("splits.json")["static"] == {"train": []}
    assert metrics(run)[0]["loss"] == metrics(run)[0]["loss_event"]


def test_validation_chooses_the_model_and_the_test_part_is_scored_once(start, monkeypatch):
    scored, states, scores = [], [], iter([0.2, 0.9, 0.4, 0.5])

    def spy(model, examples):
        scored.append(examples.ids)
        states.append(model.head.weight.detach().clone())
        return next(scores)

    monkeypatch.setattr(Classification, "validate", staticmethod(spy))
    run = start(val_share=0.2, epochs=3, max_steps=None)
    parts = run.read("splits.json")["events"]
    assert scored == [parts["val"]] * 3 + [parts["test"]]
    assert (run.summary["epoch"], run.summary["val_accuracy"], run.test_accuracy) == (2, 0.9, 0.5)
    assert torch.equal(states[3], states[1])
    assert not torch.equal(states[3], states[2])


def test_a_loss_that_is_not_finite_stops_the_run(start):
    with pytest.raises(InputError, match="loss became"):
        start(lr=1e30, max_steps=6)


def test_evaluate_agrees_with_the_loaded_model(start):
    run = start(max_steps=30)
    model, test = load_model(run), load_pairs("folder", config=run.path / "config.json").data.test
    right = [model(frames[:, None]).logits.mean(0).argmax() == label for frames, label in test]
    assert evaluate(run)["accuracy"] == run.test_accuracy == pytest.approx(sum(right) / len(right))


def test_evaluate_scores_no_training_recording(start, own, tmp_path):
    run = start(events_per_class=1)
    moved = shutil.move(own / "events", tmp_path / "moved")
    assert evaluate(run, moved)["recordings"] == run.summary["test_recordings"] == 6
    with pytest.raises(InputError, match="not found"):
        evaluate(run)
    for name in run.read("splits.json")["events"]["test"]:
        (moved / name).unlink()
    with pytest.raises(InputError, match="nothing to score"):
        evaluate(run, moved)


def test_evaluate_takes_new_recordings_by_class_name(start, tmp_path):
    run = start()
    assert evaluate(run, new_recordings(tmp_path / "new", "Cat"))["recordings"] == 4
    with pytest.raises(InputError, match="no class dog"):
        evaluate(run, new_recordings(tmp_path / "other", "dog"))


def test_evaluate_leaves_out_recordings_of_training_pictures(start, tmp_path):
    run, folder = start(), new_recordings(tmp_path / "new", "ant")
    picture = run.read("splits.json")["static"]["train"][0]
    makers.write_bin((folder / picture).with_suffix(".bin"), makers.events())
    assert evaluate(run, folder)["recordings"] == 4


@pytest.mark.parametrize("sensor", [(40, 32), (10, 8)])
def test_evaluate_asks_for_the_size_of_another_camera(start, tmp_path, sensor):
    run, folder = start(), new_recordings(tmp_path / "new", "ant", sensor)
    with pytest.raises(InputError, match="--sensor"):
        evaluate(run, folder)
    assert evaluate(run, folder, sensor=sensor)["recordings"] == 4


def test_a_loaded_model_preprocesses_as_its_run_did(start, own):
    run = start()
    test = load_pairs("folder", config=run.path / "config.json").data.test
    frames = load_model(run).preprocessing(read_events(own / "events" / test.ids[0]))
    assert torch.equal(torch.from_numpy(frames), test[0][0])


def test_a_short_run_compiles_nothing(start, capsys):
    assert start(fused="auto").summary["path"] == "unfused"
    assert "too short to repay compiling" in capsys.readouterr().err


def test_a_batch_that_does_not_fit_names_one_that_does(start, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 2_000_000)
    with pytest.raises(InputError, match=r"a batch of 24 does not fit.*--batch-size \d") as refusal:
        start(batch_size=24, recompute=False)
    assert not Path("runs").exists()
    start(batch_size=int(re.search(r"--batch-size (\d+)", str(refusal.value))[1]), recompute=False)


def test_a_batch_that_does_not_fit_is_recomputed_and_learns_the_same(start, monkeypatch, capsys):
    roomy, counts = start(batch_size=24), []
    assert "recomputes" not in capsys.readouterr().err
    for free in (7_000_000, 4_000_000):
        monkeypatch.setattr(memory, "free_bytes", lambda device, free=free: free)
        assert_close(weights(start(batch_size=24)), weights(roomy), rtol=0, atol=0)
        counts.append(int(re.search(r"recomputes (\d+)", capsys.readouterr().err)[1]))
    assert counts[0] < counts[1]
    monkeypatch.setattr(memory, "free_bytes", lambda device: 1_000_000)
    with pytest.raises(InputError, match=r"does not fit.*--batch-size \d+$"):
        start(batch_size=24)


def test_running_out_of_memory_names_a_smaller_batch(start, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Step, "__call__", exhausted)
    with pytest.raises(InputError, match="--batch-size 8"):
        start(batch_size=16)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_step_never_waits_for_the_gpu(own):
    augmented = {"rotate": 10, "nda": True, "event_drop": True, "event_mix": True}
    loader = load_pairs("folder", data=own, **TINY | {"device": "cuda"} | augmented)
    task = makers.method_on(create_model("small", 3, size=8), "kt", event_statistics=True).cuda()
    step = Step(task, adamw(task, 1e-3, 0), choose_runtime(loader.device, "auto"))
    step(loader[0], 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        outcome = step(loader[1], 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert outcome.losses["event"].isfinite()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", ["kt", "shared", "tmkt"])
def test_a_cuda_graph_trains_as_plain_steps_do(start, method):
    settings = {"device": "cuda", "fused": True, "precision": "fp32", "max_steps": 12}
    plain, graphed = (start(method=method, cuda_graph=on, **settings) for on in (False, True))
    assert metrics(graphed)[-1]["loss"] == pytest.approx(metrics(plain)[-1]["loss"], rel=0.02)
    assert_close(weights(graphed), weights(plain), rtol=0.05, atol=0.01)


def test_damaged_weights_are_named(start):
    path = start().path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"model\.safetensors"):
        load_model(path.parent)


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_a_stored_run_of_each_format_still_opens(stored):
    run = Run.open(Path(__file__).with_name(stored))
    assert evaluate(run)["accuracy"] == pytest.approx(run.test_accuracy, abs=0.01)


def test_learning_rate_schedules():
    cosine, step = Schedule(0.1, 0.1, "cosine"), Schedule(0.1, 0.1, "step")
    rates = [cosine.at(at, 100) for at in (0, 9, 10, 55, 100)]
    assert rates == pytest.approx([0.01, 0.1, 0.1, 0.050005, 1e-5])
    assert [step.at(at, 100) for at in (4, 79, 80)] == pytest.approx([0.05, 0.1, 0.01])
    twice = [Schedule(0.1, 0.1, "twice").at(at, 200) for at in range(200)]
    assert twice == [cosine.at(at, 100) for at in range(100)] * 2
