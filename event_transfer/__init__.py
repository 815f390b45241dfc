"""Train spiking neural networks on event-camera data with help from static images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from event_transfer.analysis import measure_energy as measure_energy
    from event_transfer.data.formats import read_events as read_events
    from event_transfer.data.frames import to_frames as to_frames
    from event_transfer.errors import InputError as InputError
    from event_transfer.experiment import compare as compare
    from event_transfer.experiment import distill as distill
    from event_transfer.experiment import energy as energy
    from event_transfer.experiment import evaluate as evaluate
    from event_transfer.experiment import load_model as load_model
    from event_transfer.experiment import load_pairs as load_pairs
    from event_transfer.experiment import train as train
    from event_transfer.losses import CKALoss as CKALoss
    from event_transfer.losses import DistillationLoss as DistillationLoss
    from event_transfer.losses import KnowledgeTransferLoss as KnowledgeTransferLoss
    from event_transfer.losses import LogitLoss as LogitLoss
    from event_transfer.losses import MMDLoss as MMDLoss
    from event_transfer.losses import SADLoss as SADLoss
    from event_transfer.losses import TemporalLogitLoss as TemporalLogitLoss
    from event_transfer.losses import TETLoss as TETLoss
    from event_transfer.models import create_model as create_model

# Imported on first use, so that `--help` loads no torch and a loss loads nothing but torch.
_HOMES = {
    "CKALoss": "losses",
    "DistillationLoss": "losses",
    "InputError": "errors",
    "KnowledgeTransferLoss": "losses",
    "LogitLoss": "losses",
    "MMDLoss": "losses",
    "SADLoss": "losses",
    "TETLoss": "losses",
    "TemporalLogitLoss": "losses",
    "compare": "experiment",
    "create_model": "models",
    "distill": "experiment",
    "energy": "experiment",
    "evaluate": "experiment",
    "load_model": "experiment",
    "load_pairs": "experiment",
    "measure_energy": "analysis",
    "read_events": "data.formats",
    "to_frames": "data.frames",
    "train": "experiment",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
