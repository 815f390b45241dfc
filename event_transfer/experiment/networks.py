"""From the `model` that a user gives to the argument of `create_model`."""

import copy
import runpy
from collections.abc import Callable

from torch import nn

from event_transfer.errors import InputError, reading

# A name, `FILE.py:FUNCTION`, a function that builds a network, or a network.
Model = str | Callable[[], nn.Module] | nn.Module

# What config.json and saved weights call a network that is no part of this package.
OWN = "own"


def is_own(model: Model) -> bool:
    return not isinstance(model, str) or ".py:" in model


def network_of(model: Model) -> str | nn.Module:
    """A name as it is, or else a new copy of the user's network."""
    if isinstance(model, nn.Module):
        return copy.deepcopy(model)
    if isinstance(model, str):
        if not is_own(model):
            return model
        file, _, function = model.rpartition(":")
        with reading(file):
            names = runpy.run_path(file)
            if function not in names:
                raise InputError(f"it defines no {function}")
            return network_of(names[function])
    if not isinstance(network := model(), nn.Module):
        raise InputError(f"the function for the model must return a module; got {network!r}")
    return network
