"""Learning from one stream."""

from torch import Tensor

from event_transfer.data.loader import Batch
from event_transfer.engine.task import Outcome, Task
from event_transfer.losses import TETLoss
from event_transfer.models import Network


class Supervised(Task):
    """On the recordings alone, or on images alone."""

    def __init__(self, model: Network, loss: TETLoss) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, batch: Batch) -> Outcome:
        logits = self.model(batch.events).logits
        metrics = {"train_accuracy": batch_accuracy(logits, batch.labels)}
        return Outcome({"event": self.loss(logits, batch.labels)}, metrics, static_logits=logits)


class Finetune(Supervised):
    """On the static stream alone, which sliding turns into the recordings."""

    def forward(self, batch: Batch) -> Outcome:
        assert batch.static is not None and batch.slid is not None
        outcome = super().forward(batch._replace(events=batch.static))
        outcome.metrics["slid"] = batch.slid.float().mean()
        return outcome


def batch_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    classes = labels.argmax(1) if labels.ndim == 2 else labels
    return (logits.detach().mean(0).argmax(1) == classes).float().mean()
