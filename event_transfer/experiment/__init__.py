"""The one place where a config becomes objects."""

from event_transfer.experiment.comparing import compare
from event_transfer.experiment.data import load_pairs
from event_transfer.experiment.evaluation import energy, evaluate
from event_transfer.experiment.saved_model import load_model
from event_transfer.experiment.training import distill, train

__all__ = ["compare", "distill", "energy", "evaluate", "load_model", "load_pairs", "train"]
