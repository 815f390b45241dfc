"""Runs with no labelled recording or very few, on simulated shapes that move by themselves."""

import json
import shutil

import makers
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from typer.testing import CliRunner

import event_transfer as et
from event_transfer import InputError
from event_transfer.cli import app
from event_transfer.data.filming.simulator import Simulator
from event_transfer.training import fitting
from event_transfer.workflows.check import check_data, show_data

SHAPES = ("bar", "cross", "ring")
SMALL = {"size": 16, "time_steps": 2, "width": 0.5, "fused": False, "device": "cpu", "shift": 1}
BRIEF = SMALL | {"max_steps": 3, "batch_size": 8}


def drawing(shape, random, side=40, radius=14):
    image = Image.new("L", (side, side), 230)
    pen, r = ImageDraw.Draw(image), radius * random.uniform(0.85, 1.1)
    x, y = random.uniform(r + 4, side - r - 4, 2)
    if shape == "ring":
        pen.ellipse((x - r, y - r, x + r, y + r), outline=30, width=round(r / 3))
    else:
        pen.line((x - r, y - r, x + r, y + r), 30, round(r / 2.5))
    if shape == "cross":
        pen.line((x - r, y + r, x + r, y - r), 30, round(r / 2.5))
    return image


def recording(shape, random, side=60, clips=1):
    """A shape that is small, off centre and lighter than its background. A clip lasts 0.3 s."""
    parts = []
    for number in range(clips):
        image = 1 - np.asarray(drawing(shape, random, side, side / 5)) / 255
        parts.append(Simulator(0.4, amplitude=4).record(image, random))
        parts[-1]["t"] += 300_000 * number
    return np.concatenate(parts)


def save(path, events):
    np.savez(makers.place(path), **{name: events[name] for name in "txyp"})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for shape in SHAPES:
        for number in range(8):
            drawing(shape, random).save(makers.place(root / f"photos/{shape}/photo{number}a.png"))
            save(root / f"clips/{shape}/clip{number}b.npz", recording(shape, random))
            save(root / f"more/{shape}/more{number}c.npz", recording(shape, random))
        save(root / f"long/{shape}/long.npz", recording(shape, random, clips=8))
    return root


@pytest.fixture(scope="module")
def run(data):
    return et.train("folder", static=data / "photos", out=data / "run", max_steps=250, **SMALL)


def test_photos_alone_recognise_recordings(run, data):
    assert et.evaluate(run, data / "clips")["accuracy"] > 0.85


def test_such_a_run_has_no_score_and_says_how_to_get_one(run, data):
    assert run.summary["test_accuracy"] is None
    for ask in (lambda: run.score, lambda: et.evaluate(run)):
        with pytest.raises(InputError, match=r"evaluate .*run --events DIR"):
            ask()
    result = CliRunner().invoke(app, ["resume", str(run.path)])
    assert result.exit_code == 0 and "--events DIR" in result.stdout


def test_each_file_may_be_from_another_camera(run, tmp_path):
    random = np.random.default_rng(1)
    for shape, side in zip(SHAPES, (40, 200, 90), strict=True):
        save(tmp_path / f"{shape}.npz", recording(shape, random, side))
    assert [row["label"] for row in et.predict(run, tmp_path)] == list(SHAPES)


def test_the_saved_preprocessing_gives_the_answers_of_predict(run, data):
    model, file = et.load_model(run), data / "clips/ring/clip0b.npz"
    logits = model(torch.from_numpy(model.preprocessing(file))[:, None]).logits.mean(0)
    confidence = logits.softmax(1).max().item()
    assert confidence == pytest.approx(et.predict(run, file)[0]["confidence"], abs=1e-5)


def test_long_recordings_are_scored_in_windows(run, data):
    asked, usual = (et.evaluate(run, data / "long", window=one) for one in ("300ms", None))
    lengths = np.array([np.ptp(et.read_events(file)["t"]) + 1 for file in data.glob("long/*/*")])
    assert asked["recordings"] == sum(lengths // 300_000)
    assert usual["recordings"] == sum(lengths // 100_000)
    assert asked["accuracy"] > 0.7


def test_a_stream_needs_no_sensor(run):
    events = recording("ring", np.random.default_rng(2), side=120, clips=4)
    events["x"][5000] = 20_000  # a stray must not become the edge of the sensor
    found, told = (
        et.Stream(run, window="300ms", stride="300ms", sensor=sensor).push(events)
        for sensor in (None, (124, 124))
    )
    assert [row["label"] for row in found] == [row["label"] for row in told] == ["ring"] * 3
    assert found[-1]["confidence"] == pytest.approx(told[-1]["confidence"], abs=1e-4)


@settings(max_examples=8)
@given(st.lists(st.floats(0, 1), max_size=6))
def test_any_chunking_gives_the_same_rows_while_the_sensor_grows(run, shares):
    events = recording("cross", np.random.default_rng(3), clips=2)
    events["x"][len(events) // 2 :] += 30
    stream, cuts = et.Stream(run), sorted(int(share * len(events)) for share in shares)
    rows = [row for chunk in np.split(events, cuts) for row in stream.push(chunk)]
    assert rows and rows == et.Stream(run).push(events)


def test_an_empty_view_is_background(run):
    noise = makers.events(300, (64, 64), duration=1_000_000)
    assert {row["label"] for row in et.Stream(run).push(noise)} == {None}


def test_a_report_leaves_out_what_needs_recordings(run, tmp_path):
    assert "no score yet" in et.report(run, out=tmp_path / "report").read_text()
    assert et.energy(run).totals()


def test_recordings_that_are_named_and_missing_are_still_an_error(data, tmp_path):
    with pytest.raises(InputError, match="Recordings: not found"):
        et.train("folder", static=data / "photos", events=tmp_path / "typo", **BRIEF)
    with pytest.raises(InputError, match="Recordings: not found"):
        et.train("folder", static=data / "photos", method="kt", **BRIEF)
    with pytest.raises(InputError, match="Recordings: not found"):
        et.train("folder", static=data / "photos", data=tmp_path, **BRIEF)


def folders(data, **others):
    return {"static": data / "photos", "events": data / "clips"} | others


def weights(run):
    return {name: x.tolist() for name, x in load_file(run.weights).items()}


def test_the_folders_of_unlabelled_recordings_are_no_labels(data, tmp_path):
    for number, file in enumerate(sorted((data / "more").glob("*/*"))):
        for target in (f"flat/{number:02}.npz", f"lying/{number // 8}/test/bar/{number:02}.npz"):
            shutil.copy(file, makers.place(tmp_path / target))
    flat, lying = (
        et.train("folder", static=data / "photos", unlabelled=path, out=f"{path}-run", **BRIEF)
        for path in (tmp_path / "flat", tmp_path / "lying")
    )
    assert weights(flat) == weights(lying)
    assert "loss_unlabelled" in flat.records()[-1]


def test_a_cuda_graph_takes_unlabelled_recordings_when_they_join(data, tmp_path):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    given = SMALL | {"static": data / "photos", "unlabelled": data / "more", "device": "cuda"}
    run = et.train("folder", **given, cuda_graph=True, max_steps=200, out=tmp_path / "run")
    assert run.records()[0]["loss_unlabelled"] == 0 < run.records()[-1]["loss_unlabelled"]


def test_unlabelled_recordings_set_the_running_statistics(data, tmp_path):
    loader = et.load_pairs("folder", static=data / "photos", unlabelled=data / "more", **BRIEF)
    assert loader[0].unlabelled is None
    batch, model = loader[-1], et.create_model("small", 3, size=16, norm="merged", fused=False)
    first = model.backbone.layers[0]
    job = loader.origin.job
    job.method(model, job.problem)(batch)
    mean = first.conv(batch.unlabelled[0]).mean((0, 1, 3, 4))
    assert torch.allclose(first.spiking.norm.running_mean, 0.1 * mean, atol=1e-6)


def test_test_recordings_are_left_out_of_the_unlabelled_ones(data, tmp_path):
    # As frames of another length, and with their last events lost.
    for file in (data / "clips").glob("*/*"):
        frames = et.to_frames(et.read_events(file)[:-5], 5, (64, 64))
        np.savez(tmp_path / f"{file.parent.name}-{file.name}", frames=frames)
    pairs = et.load_pairs("folder", **folders(data, unlabelled=tmp_path), **BRIEF).data
    assert {*pairs.unlabelled.ids} == {name.replace("/", "-") for name in pairs.train.ids}
    assert len(pairs.test) == 6


def test_a_trimmed_test_recording_is_left_out_too(data, tmp_path):
    for file in (data / "clips").glob("*/*"):
        save(tmp_path / file.parent.name / file.name, et.read_events(file)[100:-300])
    pairs = et.load_pairs("folder", **folders(data, unlabelled=tmp_path), **BRIEF).data
    assert pairs.unlabelled.ids == pairs.train.ids


@pytest.mark.parametrize("roi", [None, (5, 5, 50, 50)])
def test_a_long_recording_loses_the_stretches_that_test_clips_were_cut_from(data, tmp_path, roi):
    stretches = {}
    for shape in SHAPES:
        events = et.read_events(data / f"long/{shape}/long.npz")
        for start in (450_000, 1_650_000):
            clip = events[(events["t"] >= start) & (events["t"] < start + 300_000)]
            save(tmp_path / (name := f"{shape}/from{start}.npz"), clip)
            stretches[name] = shape, start, start + 300_000
    given = folders(data, events=tmp_path, unlabelled=data / "long", roi=roi)
    pairs = et.load_pairs("folder", **given, **BRIEF).data
    windows = [pairs.unlabelled.collection.windows[name] for name in pairs.unlabelled.ids]

    def is_shown(name):
        shape, start, end = stretches[name]
        return any(shape in w.tape.file.id and w.start < end and start < w.end for w in windows)

    assert not any(map(is_shown, pairs.test.ids))
    assert all(map(is_shown, pairs.train.ids))


@pytest.mark.parametrize(("folder", "window"), [("more", None), ("more", "100ms"), ("long", None)])
def test_unlabelled_recordings_are_never_scored_later(data, tmp_path, folder, window):
    given = {"static": data / "photos", "unlabelled": data / folder}
    run = et.train("folder", **given, out=tmp_path / "run", **BRIEF)
    with pytest.raises(InputError, match="nothing to score"):
        et.evaluate(run, data / folder, window=window)
    assert et.evaluate(run, data / "clips")["recordings"] == 24


def test_a_clip_cut_from_an_unlabelled_recording_is_not_scored_later(data, tmp_path):
    given = {"static": data / "photos", "unlabelled": data / "long"}
    run = et.train("folder", **given, out=tmp_path / "run", **BRIEF)
    shutil.copytree(data / "clips", tmp_path / "clips")
    events = et.read_events(data / "long/ring/long.npz")
    events["t"] -= events["t"] % 1000
    save(tmp_path / "clips/ring/cut.npz", events[abs(events["t"] - 1_000_000) < 150_000])
    assert et.evaluate(run, tmp_path / "clips")["recordings"] == 24


def test_films_have_the_level_of_recordings_that_are_not_normalised(data):
    loader = et.load_pairs("folder", **folders(data), camera="wide", normalise=False, **BRIEF)
    films, real = (np.mean([batch[side].mean() for batch in loader]) for side in (1, 0))
    assert 0.5 < films / real < 2


def test_no_labels_still_know_the_length_of_a_clip(data):
    loader = et.load_pairs("folder", **folders(data), events_per_class=0, **BRIEF)
    assert loader.origin.preprocessing.clip_seconds[0] == pytest.approx(0.3, abs=0.01)


def test_a_run_with_unlabelled_recordings_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    shutil.copytree(data / "more", tmp_path / "more")
    given = BRIEF | {"static": data / "photos", "unlabelled": tmp_path / "more"}
    whole, write = et.train("folder", **given, out=tmp_path / "whole"), fitting.write_checkpoint

    def stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "write_checkpoint", stop)
        et.train("folder", **given, out=tmp_path / "cut", checkpoint_seconds=0)
    (tmp_path / "more/bar/more0c.npz").unlink()
    with pytest.raises(InputError, match="unlabelled recordings gone: bar/more0c"):
        et.resume(tmp_path / "cut")
    assert weights(et.resume(tmp_path / "cut", unlabelled=data / "more")) == weights(whole)


def test_no_labels_is_a_value_to_compare(data, tmp_path):
    vary = {"events_per_class": [0, 1]}
    comparison = et.compare("folder", vary, seeds=1, out=tmp_path, **folders(data), **BRIEF)
    splits = [variant.runs[0].read("splits.json")["events"] for variant in comparison.variants]
    assert [len(one["train"]) for one in splits] == [0, 3]
    assert splits[0]["test"] == splits[1]["test"]


def test_what_cannot_be_compared_or_learned_is_refused_at_once(data, tmp_path):
    with pytest.raises(InputError, match="needs test samples"):
        et.compare("folder", {"lr": [1, 2]}, static=data / "photos", out=tmp_path, **BRIEF)
    with pytest.raises(InputError, match="baseline needs labelled samples"):
        et.train("folder", events=data / "clips", method="baseline", events_per_class=0)
    with pytest.raises(InputError, match="unlabelled would do nothing"):
        et.train("folder", **folders(data, unlabelled=data / "more"), method="kt")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["shared", "baseline"])
def test_one_recording_of_each_class_trains(data, tmp_path, method):
    for shape in SHAPES:
        shutil.copy(
            data / f"clips/{shape}/clip0b.npz", makers.place(tmp_path / f"one/{shape}/a.npz")
        )
    given = folders(data, events=tmp_path / "one", method=method)
    loader = et.load_pairs("folder", **given, **SMALL)
    assert (loader.batch_size, len(loader)) == (32, 1000)
    if method == "shared":  # each recording comes once in a batch, and films fill the rest
        plain = et.load_pairs("folder", **given, **SMALL | {"shift": 0})
        shown = plain[0].inputs.transpose(0, 1)
        assert [
            sum(torch.allclose(x, one, atol=1e-5) for x in shown) for one, _ in plain.data.train
        ] == [1] * 3
    run = et.train("folder", **given, out=tmp_path / "run", **BRIEF)
    assert not run.is_scored
    assert et.evaluate(run, data / "clips")["recordings"] == 21


def test_a_test_share_of_0_trains_on_everything(data, tmp_path):
    run = et.train("folder", **folders(data), test_share=0, out=tmp_path / "run", **BRIEF)
    assert len(run.read("splits.json")["events"]["train"]) == 24


def test_a_class_with_photos_and_no_recordings_is_learned(data, tmp_path):
    shutil.copytree(data / "clips", tmp_path / "two", ignore=shutil.ignore_patterns("ring"))
    given = folders(data, events=tmp_path / "two")
    run = et.train("folder", **given, out=tmp_path / "run", max_steps=150, epochs=150, **SMALL)
    assert "classes that train on their images alone: ring" in run.summary["notes"]
    assert [row["label"] for row in et.predict(run, data / "more/ring")].count("ring") >= 5


def test_a_misspelled_name_does_not_become_a_class_of_its_own(data, tmp_path):
    shutil.copytree(data / "photos", tmp_path, dirs_exist_ok=True)
    (tmp_path / "ring").rename(tmp_path / "rings")
    pairs = et.load_pairs("folder", **folders(data, static=tmp_path), **BRIEF).data
    assert pairs.classes == list(SHAPES)
    assert "classes with images but no recordings, left out: rings" in pairs.notes


def test_a_teacher_guides_films_alone(data, tmp_path):
    teacher = {"teacher": "small", "teacher_epochs": 1, "teacher_folder": tmp_path / "teachers"}
    run = et.train("folder", static=data / "photos", out=tmp_path / "run", **teacher, **BRIEF)
    assert run.records()[-1]["loss_sad"] > 0


def test_a_later_run_frames_recordings_as_the_one_it_starts_from(run, data, tmp_path):
    given = {"events": data / "clips", "method": "baseline", "init": run, "max_steps": 1}
    later = et.train("folder", **given, out=tmp_path / "run", fused=False)
    assert et.load_model(later).preprocessing.normalise


def test_a_config_from_before_the_wide_camera_means_the_fitted_one(data, tmp_path):
    run = et.train("folder", **folders(data), out=tmp_path / "run", **BRIEF)
    saved = run.read("config.json") | {"camera": True}
    del saved["normalise"], saved["min_steps"]
    (tmp_path / "old.json").write_text(json.dumps(saved))
    loader = et.load_pairs("folder", config=tmp_path / "old.json")
    assert loader.camera.fitted_share == 1 and not loader.origin.preprocessing.normalise


@pytest.mark.parametrize("more", [{}, {"unlabelled": "long", "events": "clips"}])
def test_the_data_is_checked_and_shown(data, tmp_path, more):
    given = {name: data / folder for name, folder in ({"static": "photos"} | more).items()}
    findings = check_data("folder", **given, size=16)
    assert not findings.problems and findings.data.classes == list(SHAPES)
    show_data("folder", tmp_path / "shown.png", 3, **given, size=16)
    assert Image.open(tmp_path / "shown.png").width > (1200 if more else 500)


def test_a_bad_unlabelled_file_is_named(data, tmp_path):
    shutil.copytree(data / "more", tmp_path, dirs_exist_ok=True)
    (tmp_path / "cut.npz").write_bytes(b"PK")
    (problem,) = check_data("folder", static=data / "photos", unlabelled=tmp_path).problems
    assert "cut.npz" in problem
