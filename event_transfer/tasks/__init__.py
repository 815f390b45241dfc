"""What is optimised. A task takes a batch and returns named losses."""

from event_transfer.tasks.detect import Detect
from event_transfer.tasks.distill import Distill
from event_transfer.tasks.supervised import Finetune, Supervised
from event_transfer.tasks.tmkt import TimeMixedTransfer
from event_transfer.tasks.transfer import Transfer

__all__ = ["Detect", "Distill", "Finetune", "Supervised", "TimeMixedTransfer", "Transfer"]
