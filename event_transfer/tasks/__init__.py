"""What is optimised. A task takes a batch and returns named losses."""

from event_transfer.tasks.supervised import Supervised
from event_transfer.tasks.transfer import Transfer

__all__ = ["Supervised", "Transfer"]
