"""The run folder: settings, splits, metrics and weights."""

from event_transfer.runs.folder import Run, Score
from event_transfer.runs.weights import FORMAT_VERSION, read_weights, write_weights

__all__ = ["FORMAT_VERSION", "Run", "Score", "read_weights", "write_weights"]
