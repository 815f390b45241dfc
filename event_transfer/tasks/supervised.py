"""Learning from the recordings alone."""

from torch import Tensor

from event_transfer.data.loader import Batch
from event_transfer.engine.task import Outcome, Task
from event_transfer.losses import TETLoss
from event_transfer.models import Classifier


class Supervised(Task):
    def __init__(self, model: Classifier, loss: TETLoss) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, batch: Batch) -> Outcome:
        logits = self.model(batch.events).logits
        metrics = {"train_accuracy": batch_accuracy(logits, batch.labels)}
        return Outcome({"event": self.loss(logits, batch.labels)}, metrics)


def batch_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return (logits.detach().mean(0).argmax(1) == labels).float().mean()
