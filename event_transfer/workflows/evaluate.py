"""Score a saved run."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from event_transfer.data.collection import Collection
from event_transfer.data.examples import Examples
from event_transfer.data.splits.unseen import own_rows, unseen_rows
from event_transfer.data.twins.pairing import is_training
from event_transfer.engine.runtime import choose_device
from event_transfer.engine.scoring import ready_to_score
from event_transfer.errors import InputError
from event_transfer.inputs.images import load_channel
from event_transfer.inputs.measuring import longest_duration, stray_notes
from event_transfer.job import Job, saved_job
from event_transfer.models import Network
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.settings import seconds
from event_transfer.training.lessons import lessons_of, seen_in
from event_transfer.training.saved_model import load_model
from event_transfer.workflows.timelines import Timelines


def evaluate(
    run: str | os.PathLike[str],
    events: Any = None,
    *,
    labels: str | os.PathLike[str] | None = None,
    window: float | str | None = None,
    stride: float | str | None = None,
    threshold: float | None = None,
    sensor: tuple[int, int] | None = None,
    binary: bool = False,
    device: str = "auto",
    model: Any = None,
) -> dict[str, Any]:
    """Score a run's test samples, or those of `events`: a folder, a dataset or its function.

    Of `events`, the test part is scored if there is one, less whatever training has seen. `sensor`
    is their camera's (width, height), where it is not the run's and the files do not state it.
    `model` is the run's network, if it is your own. `binary` is as for `load_model`. With a
    `window`, the recordings are cut into windows of that length, each of which is scored.

    Return `accuracy` in 0..1, the number of `recordings`, whether they are `simulated`, and the
    run's `twins`. A detector has `map`, `map50`, `precision50`, `recall50`, the number of `boxes`
    and `by_snr` in place of `accuracy`.

    With `labels`, the timelines of `predict` are scored against those intervals, with its `window`,
    `stride` and `threshold`. `accuracy` is then the share of the `intervals` that are `right`, and
    of the labelled `segments`, the `false_segments` overlap no interval.
    """
    folder, target = Run.open(run), choose_device(device)
    network = load_model(folder, model=model, binary=binary)
    if labels is not None:
        window = window or f"{network.preprocessing.window_for(None)}s"
        job = _job_for(folder, events or saved_job(folder).config.events, labels=labels)
        samples = job.dataset.open(job.config, False).samples
        has_test = any(sample.part == "test" for sample in samples.samples)
        samples = samples.where(lambda sample: sample.part == "test" or not has_test)
        timelines = Timelines(network.to(target), samples, sensor, window, stride, threshold)
        about = {"simulated": job.dataset.is_simulated(samples), "twins": folder.summary["twins"]}
        return timelines.score(folder.read("seen.json")) | about
    if (stride, threshold) != (None, None):
        raise InputError("stride and threshold are for timelines: give their --labels")
    if events is not None:
        job, examples = other_examples(folder, network, events, sensor, window)
    elif sensor or window:
        raise InputError("--sensor and --window are for other recordings: name them with --events")
    else:
        job, examples = saved_job(folder), own_examples(folder, network, "test")
    ready_to_score(network, examples, target, job.config.fused is not False)
    return {
        **job.problem.score(network, examples),
        "recordings": len(examples),
        "simulated": job.dataset.is_simulated(examples.collection),
        "twins": folder.summary["twins"],
        "input": examples.noun,
        **({"split_in_time": True} if _shares_recordings(folder, examples) else {}),
    }


def own_examples(run: Run, network: Network, part: str) -> Examples:
    """Return that part of the run's own data."""
    job = saved_job(run)
    ids = run.read("splits.json")[job.input.side][part]
    if not ids:
        raise InputError(run.how_to_score)
    if not job.dataset.can_reopen(job.config):
        raise InputError(
            f"{run.path} was trained on a dataset object, so its {part} part is not on disk: "
            "name the data to score with --events"
        )
    inputs = job.input.load(network.preprocessing, job.dataset.open(job.config, False).samples)
    rows = own_rows(inputs, part, ids, run.read("seen.json"))
    return job.problem.to_score(inputs, rows, network.class_names)


def other_examples(
    run: Run, network: Network, source: Any, sensor: tuple[int, int] | None, window: Any = None
) -> tuple[Job, Examples]:
    """Return the samples of `source` that training has not seen, and the job that reads them."""
    trained = saved_job(run)
    job = _job_for(run, source, labels=None)
    samples = job.dataset.open(job.config, False).samples
    preprocessing = _windowed(run, network.preprocessing, samples, window)
    inputs = job.input.load_new(preprocessing, samples, sensor)
    for note in samples.notes + stray_notes(inputs):
        say(f"note: {note}")
    static = partial(_static_examples, run, trained, network.class_names)
    seen = run.read("seen.json")
    # Earlier runs may have framed or cut the same samples in another way.
    lessons = seen.get("earlier", []) if preprocessing is network.preprocessing else lessons_of(run)
    is_known = seen_in(lessons, Examples.of(inputs), job, preprocessing)
    seen["frames"] += inputs.digests[is_known].tolist()
    rows = unseen_rows(inputs, seen, static, job.config.split, job.config.protocol)
    return job, job.problem.to_score(inputs, rows, network.class_names)


def _windowed(run: Run, preprocessing: Any, samples: Collection, window: Any) -> Any:
    """Return the preprocessing with that window, which a run with no labelled clips can choose."""
    if window is None:
        clip_seconds = getattr(preprocessing, "clip_seconds", None)
        has_labels = run.read("splits.json")["events"]["train"]
        if has_labels or not clip_seconds or longest_duration(samples) <= clip_seconds[1]:
            return preprocessing
        say(f"note: the recordings are cut into windows of {preprocessing.window_for(None):g} s")
    return replace(preprocessing, window=preprocessing.window_for(seconds(window, "window")))


def _job_for(run: Run, source: Any, labels: Any) -> Job:
    """Return the job that reads other samples as the run read its own."""
    trained = saved_job(run)
    recipe = trained.dataset.recipe_for_others(trained.config.recipe)
    return saved_job(run, recipe=recipe, labels=labels, **{trained.input.side: source})


def _shares_recordings(run: Run, examples: Examples) -> bool:
    windows, spans = examples.source.collection.windows, run.read("seen.json").get("spans", {})
    return any(windows[name].tape.mark in spans for name in examples.ids if windows)


def _static_examples(run: Run, job: Job, classes: list[str]) -> Examples | None:
    """Return the static images that the run trained on, if they are all still in their folder."""
    ids = run.read("splits.json")["static"]["train"]
    if not (ids and (found := job.dataset.find_static(job.config))):
        return None
    images = found.where(is_training)
    row_of = {sample.id: row for row, sample in enumerate(images.samples)}
    if not row_of.keys() >= set(ids):
        return None
    loaded = load_channel(images, job.config.size, job.config.channel)
    return Examples(loaded, [row_of[name] for name in ids], classes)
