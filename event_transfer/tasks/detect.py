"""Finding objects."""

from event_transfer.data.loader import Batch
from event_transfer.engine.task import Outcome, Task
from event_transfer.losses import DetectionLoss
from event_transfer.models import Network


class Detect(Task):
    def __init__(self, model: Network) -> None:
        super().__init__()
        self.model, self.loss = model, DetectionLoss()

    def forward(self, batch: Batch) -> Outcome:
        cells = self.model(batch.events)
        return Outcome(self.loss.terms(cells, batch.labels), {}, static_logits=cells.logits)
