"""From the `model` that a user gives to the argument of `create_model`."""

import copy
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from torch import nn

from event_transfer.config import Config
from event_transfer.errors import InputError, reading
from event_transfer.models import MODELS, check_model
from event_transfer.models.pretrained import is_pretrained

# A name, `FILE.py:FUNCTION`, a function that builds a network, or a network.
Model = str | Callable[[], nn.Module] | nn.Module

# What config.json and saved weights call a network that is no part of this package.
OWN = "own"


def is_own(model: Model) -> bool:
    return not isinstance(model, str) or file_of(model) is not None


def kind_of(source: Model) -> Literal["own", "pretrained", "named", "run"]:
    if not isinstance(source, str) or is_own(source):
        return "own"
    return "pretrained" if is_pretrained(source) else "named" if source in MODELS else "run"


def check_network(model: Model, size: int, config: Config) -> None:
    """It must be one of ours, and of the kind that the recipe trains."""
    if not is_own(model):
        check_model(str(model), size)
    if is_own(model) or MODELS[str(model)].detects != config.detects:
        fitting = [name for name, kind in MODELS.items() if kind.detects == config.detects]
        name = "a network of your own" if is_own(model) else model
        raise InputError(f"{name} does not fit {config.recipe}: choose from {', '.join(fitting)}")


def file_of(model: str) -> Path | None:
    if model.endswith(".py"):
        raise InputError(f"name the function that builds the network too: {model}:FUNCTION")
    file = model.rpartition(":")[0]
    return Path(file).expanduser() if file.endswith(".py") else None


def network_of(model: Model) -> str | nn.Module:
    """A name as it is, or else a new copy of the user's network."""
    if isinstance(model, nn.Module):
        return copy.deepcopy(model)
    if isinstance(model, str):
        file = file_of(model)
        return _build_from(file, model.rpartition(":")[2]) if file else model
    if not isinstance(network := model(), nn.Module):
        raise InputError(f"the function for the model must return a module; got {network!r}")
    return network


def _build_from(file: Path, function: str) -> str | nn.Module:
    """The file can import those beside it, as when Python runs it."""
    sys.path.insert(0, folder := str(file.resolve().parent))
    try:
        with reading(file):
            if function not in (names := runpy.run_path(str(file))):
                raise InputError(f"it defines no {function}")
            return network_of(names[function])
    finally:
        sys.path.remove(folder)
