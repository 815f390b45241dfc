"""Turn listed collections into cached inputs, splits and batches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from event_transfer.data.collection import Collection
from event_transfer.data.examples import Examples
from event_transfer.data.loader import Loader
from event_transfer.data.splits.prepare import PairedData, prepare
from event_transfer.datasets import Listed
from event_transfer.inputs.images import load_channel, load_colours
from event_transfer.inputs.measuring import stray_notes
from event_transfer.job import Job
from event_transfer.training.unlabelled import Unlabelled, load_unlabelled

# The least films in an epoch that has no labelled recording. Both take about the same time.
_FILMS, _FILMS_BESIDE_UNLABELLED = 640, 448


@dataclass(frozen=True)
class RunData:
    """This is a run's data. Its `job` has the folders and the sensor that were found.

    `images` are the static ones, or else the samples themselves.
    """

    job: Job
    pairs: PairedData
    simulated: bool
    images: Collection
    preprocessing: Any
    unlabelled: Unlabelled | None = None

    @property
    def classes(self) -> list[str]:
        return self.job.problem.class_names(self.pairs)

    @property
    def noun(self) -> str:
        return self.pairs.test.noun

    def loader(self, device: torch.device, pictures: Examples | None = None) -> Loader:
        return self.job.problem.loader(self.pairs, self.preprocessing, device, pictures)

    def held_out(self, size: int, *parts: str) -> dict[str | int, int]:
        """Return the digest in colour of each image that shows a sample of those parts."""
        samples = [self.images.samples[row] for part in parts for row in self.pairs.held_out[part]]
        if not samples:
            return {}
        digests = load_colours(replace(self.images, samples=samples, files=[]), size).digests
        return {s.id: digest for s, digest in zip(samples, digests.tolist(), strict=True)}


def load_data(job: Job, listed: Listed) -> RunData:
    samples, static, unlabelled = listed
    of_the_camera = samples if samples.samples else unlabelled or samples
    job = job.pinned(listed).updated(**job.input.measure(of_the_camera))
    config, preprocessing = job.config, job.input.preprocessing(of_the_camera)
    inputs = job.input.with_parts(job.input.load(preprocessing, samples))
    elsewhere = static and samples.originals and samples.originals.root != static.root
    images, originals = (
        load_channel(side, config.size, config.channel) if side else None
        for side in (static, samples.originals if elsewhere else None)
    )
    pairs = prepare(inputs, images, originals, job.selection())
    job.problem.check_data(pairs)
    # With none of its labels used, a training part still tells how long the clips are.
    rows = np.setdiff1d(np.arange(len(inputs.values)), pairs.withheld.rows)
    preprocessing = job.input.fitted(preprocessing, pairs.train or Examples.of(inputs).where(rows))
    notes = [*samples.notes, *stray_notes(inputs), *(static.notes if static else []), *pairs.notes]
    films = 0 if pairs.train else _FILMS_BESIDE_UNLABELLED if unlabelled else _FILMS
    pairs = replace(pairs, notes=notes, full_size=max(pairs.full_size, films))
    if static and pairs.static and job.films_widely and config.channel == "value":
        colours = load_colours(static, config.size)
        pairs = replace(pairs, colours=Examples(colours, pairs.static.rows.tolist(), pairs.classes))
    data = RunData(job, pairs, job.dataset.is_simulated(samples), static or samples, preprocessing)
    return _with_unlabelled(data, unlabelled) if unlabelled else data


def _with_unlabelled(data: RunData, recordings: Collection) -> RunData:
    pairs, preprocessing = data.pairs, data.preprocessing
    found = load_unlabelled(recordings, preprocessing, pairs.withheld)
    if not (pairs.train or pairs.withheld or found.preprocessing.window):
        preprocessing = data.job.input.fitted(preprocessing, found.examples)
    pairs = replace(pairs, unlabelled=found.examples, notes=pairs.notes + found.notes)
    return replace(data, pairs=pairs, preprocessing=preprocessing, unlabelled=found)
