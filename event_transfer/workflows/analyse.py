"""Show what a saved run has learned, as numbers and figures."""

import os
from dataclasses import asdict, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from event_transfer.analysis import Energy, measure_energy
from event_transfer.analysis.attention import Attention, Look, grad_cam, usual_layer
from event_transfer.analysis.confusion import Confusion
from event_transfer.analysis.curves import Curves
from event_transfer.analysis.embedding import Domains, Embedding, embed
from event_transfer.analysis.landscape import Landscape, measure_landscape
from event_transfer.analysis.mistakes import Mistakes
from event_transfer.analysis.samples import as_picture
from event_transfer.data.examples import Examples, in_batches
from event_transfer.data.loader import Loader
from event_transfer.data.loader.augment import Augmentation
from event_transfer.engine.runtime import choose_device
from event_transfer.engine.scoring import fuse_for, ready_to_score, scoring_batch, time_sample
from event_transfer.errors import InputError, NotApplicable, some
from event_transfer.job import saved_job
from event_transfer.models import Network
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.training.data import load_data
from event_transfer.training.saved_model import load_model
from event_transfer.workflows.evaluate import own_examples

_PLAIN = asdict(Augmentation()) | {"sliding": "never", "event_drop": False, "event_mix": False}
_PLAIN["augment"] = None


class Analysis:
    """Each method gives one analysis of a report. Results have a `figure()`, and most `rows()`.

    They use the part that the run was scored on. `model` is the run's network, if it is your own.
    """

    def __init__(
        self, run: str | os.PathLike[str], *, device: str = "auto", model: Any = None
    ) -> None:
        self.run, self._device = Run.open(run), choose_device(device)
        self._job = saved_job(self.run, **_PLAIN)
        self._problem = self._job.problem
        # In a report, the model may be meant for another of the runs.
        self._model = model if "model" in self._job.own_parts else None

    def curves(self) -> Curves:
        return Curves({os.fspath(self.run): self.run.records()})

    def confusion(self) -> Confusion:
        ready_to_score(self._network, self._examples, self._device)
        return self._problem.confusion(self._network, self._examples)

    def mistakes(self, samples: int = 12) -> Mistakes:
        """Return up to that many misclassified samples, drawn at random from the scored ones."""
        order = self._drawn(len(self._examples))
        return self._problem.mistakes(self._network, self._examples, order, samples)

    def scores_by_snr(self) -> dict[str, float]:
        """Return the mAP at each signal-to-noise ratio that the scored files are named after."""
        if not (self.run.is_scored and (scores := self.run.score.details.get("by_snr"))):
            raise NotApplicable("the run has no scores by signal-to-noise ratio")
        return dict(scores)

    def energy(self, timed: bool = False) -> Energy:
        """Return the mean cost over up to 8 batches, and with `timed` also a sample's seconds."""
        if self.run.is_scored:
            size = scoring_batch(self._network)
            batches = [self._frames(chosen) for chosen in in_batches(self._drawn(8 * size), size)]
        else:  # what it trained on must do, which may be films
            loader = self._loader(self._job.method.uses_static)
            batches = [batch.inputs for batch in islice(loader, 8)]
        cost = measure_energy(self._network, batches)
        return replace(cost, seconds=time_sample(self._network, batches[0])) if timed else cost

    def embedding(self, samples: int = 300) -> Embedding:
        """Lay out the embeddings of that many samples of each domain with t-SNE."""
        if not self._problem.has_embedding:
            raise NotApplicable(f"a network for {self._problem.title} has no embedding of a sample")
        return embed(self._network, self._domains(samples), list(self._examples.classes))

    def attention(self, samples: int | None = None, layer: str | None = None) -> Attention:
        """Return Grad-CAM++ at a module of the backbone, for 8 samples or a detector's 2."""
        count = samples or self._problem.looks
        domains = self._domains(count)
        layer = layer or usual_layer(self._network, next(iter(domains.values()))[0])
        ids = [self._examples.ids[index] for index in self._drawn(count)]
        looks = {
            domain: [
                self._look(frames[:, [i]], layer, ids[i], self._examples.classes[label])
                for i, label in enumerate(labels.tolist())
            ]
            for domain, (frames, labels) in domains.items()
        }
        return Attention(layer, looks)

    def landscape(self, points: int = 21, seed: int = 0) -> Landscape:
        """Measure the problem's plain loss around the weights, on a batch of training samples."""
        batch = (self._paired or self._loader(with_static=False)).probe(
            4 * scoring_batch(self._network)
        )
        fuse_for(self._network, points**2 * batch.inputs[..., 0, 0, 0].numel())
        return measure_landscape(
            self._network,
            lambda network: self._problem.loss(network(batch.inputs), batch.labels),
            points,
            seed,
        )

    @cached_property
    def _network(self) -> Network:
        return load_model(self.run, model=self._model).to(self._device)

    @cached_property
    def _examples(self) -> Examples:
        examples = own_examples(self.run, self._network, self._job.config.score_on)
        examples.to(self._device)
        return examples

    @cached_property
    def _paired(self) -> Any:
        """This is the loader, if the run has static images of the scored classes on disk."""
        if not (
            self._job.method.uses_static and self._examples.classes == self._network.class_names
        ):
            return None
        try:
            return self._loader(with_static=True)
        except InputError as error:
            say(f"note: {self.run.path}: left out the static images: {str(error).splitlines()[0]}")
            return None

    def _loader(self, with_static: bool) -> Loader:
        job = self._job
        if not (
            job.dataset.can_reopen(job.config) or (job.config.static and not job.config.events)
        ):
            raise InputError("the run's data was an object, and is not on disk")
        data = load_data(job, job.open() if with_static else job.dataset.open(job.config, False))
        if data.classes != self._network.class_names:
            raise InputError(f"the data now has other classes than the run: {some(data.classes)}")
        return data.loader(self._device)

    def _drawn(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self._examples))[:count]

    def _frames(self, chosen: np.ndarray) -> Tensor:
        return self._examples.scaled(chosen).transpose(0, 1)

    def _domains(self, count: int) -> Domains:
        """Return scored samples and, as the static stream shows them, images of their classes."""
        chosen = self._drawn(count)
        labels = self._examples.labels[chosen]
        domains = {self._job.input.noun: (self._frames(chosen), torch.from_numpy(labels))}
        if self._paired:
            static, rows = self._paired.static_frames(labels)
            name = "static images, filmed" if self._paired.camera else "static images"
            domains[name] = static, torch.from_numpy(self._paired.data.static.labels[rows])
        return domains

    def _look(self, frames: Tensor, layer: str, file: str | int, label: str) -> Look:
        heat, output = grad_cam(self._network, frames, layer)
        view, names = as_picture(frames[:, 0].cpu().numpy()), self._network.class_names
        view, title = self._problem.annotated(view, output, file, label, names)
        return Look(view, heat[0].cpu().numpy(), title)


def energy(run: str | os.PathLike[str], *, device: str = "auto", model: Any = None) -> Energy:
    """Return the cost and the time of one sample, as means over up to 256 of the scored ones."""
    return Analysis(run, device=device, model=model).energy(timed=True)
