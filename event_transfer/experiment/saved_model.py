"""A model with all that it takes to rebuild it, feed it and name its classes."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from event_transfer.atomic import replacing
from event_transfer.config import Config
from event_transfer.data.preprocessing import Preprocessing
from event_transfer.errors import InputError, reading
from event_transfer.experiment.data import from_config
from event_transfer.models import Classifier, create_model
from event_transfer.runs import Run, read_weights, write_weights

WEIGHTS = "model.safetensors"


def save_model(run: Run, state: Mapping[str, Tensor], config: Config, classes: list[str]) -> None:
    description = {
        "model": {"name": config.model, "size": config.size, "norm": config.norm},
        "class_names": classes,
        "preprocessing": asdict(from_config(Preprocessing, config)),
    }
    with replacing(run.path / WEIGHTS) as partial:
        write_weights(partial, state, description)


def load_model(run: str | os.PathLike[str], *, fused: bool = False) -> Classifier:
    """The model of a run folder or weights file, on the CPU and in evaluation mode.

    It has the attributes `class_names` and `preprocessing`. `fused=True` pays for long jobs.
    """
    path = Path(run) if Path(run).is_file() else Run.open(run).path / WEIGHTS
    if not path.is_file():
        raise InputError(f"{path} is missing: the run did not finish")
    state, saved = read_weights(path)
    with reading(path), torch.random.fork_rng(devices=[]):
        model = create_model(**saved["model"], num_classes=len(saved["class_names"]), fused=fused)
        model.load_state_dict(state)
        model.class_names = saved["class_names"]
        model.preprocessing = Preprocessing(**saved["preprocessing"])
    return model.eval()
