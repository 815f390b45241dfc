"""He et al.'s transfer: one backbone, a static stream and an event stream."""

from contextlib import nullcontext
from functools import partial

from torch import Tensor, nn

from event_transfer import ranks
from event_transfer.data.loader import Batch
from event_transfer.engine.task import Outcome, Task
from event_transfer.losses import CKALoss, KnowledgeTransferLoss
from event_transfer.models import Classifier
from event_transfer.nn import statistics_kept
from event_transfer.tasks.supervised import batch_accuracy


class Transfer(Task):
    """The static stream has a head of its own unless `shared_head`. It is no part of the model.

    With `event_statistics`, BatchNorm's running statistics come from the recordings alone.
    """

    model: Classifier

    def __init__(
        self,
        model: Classifier,
        loss: KnowledgeTransferLoss,
        shared_head: bool,
        event_statistics: bool = False,
    ) -> None:
        super().__init__()
        self.model, self.loss, self.event_statistics = model, loss, event_statistics
        head = model.head
        self.static_head = head if shared_head else nn.Linear(head.in_features, head.out_features)

    def forward(self, batch: Batch) -> Outcome:
        with statistics_kept(self.model) if self.event_statistics else nullcontext():
            features, embedding = self.model.backbone(batch.static)
        return self.outcome(batch, features, embedding)

    def outcome(self, batch: Batch, static_features: Tensor, static_embedding: Tensor) -> Outcome:
        assert batch.slid is not None
        static_logits = self.static_head(static_features)
        logits, embedding = self.model(batch.events)
        losses = self.loss.terms(static_logits, logits, static_embedding, embedding, batch.labels)
        metrics = {
            "train_accuracy": batch_accuracy(logits, batch.labels),
            "static_accuracy": batch_accuracy(static_logits, batch.labels),
            "slid": batch.slid.float().mean(),
        }
        snapshot = partial(self._snapshot, static_embedding, embedding, batch.slid)
        return Outcome(losses, metrics, snapshot, static_logits)

    def _snapshot(self, static: Tensor, event: Tensor, slid: Tensor) -> dict[str, Tensor]:
        cka = self.loss.align if isinstance(self.loss.align, CKALoss) else CKALoss()
        # A slid sample is paired with itself, which says nothing of the alignment.
        unslid = ~ranks.gathered(slid.view(-1, static.shape[1]).byte(), 1).bool().any(0)
        pairs = {"cka": (ranks.gathered(static, 1), ranks.gathered(event, 1))}
        if unslid.sum() >= 4:
            pairs["cka_unslid"] = pairs["cka"][0][:, unslid], pairs["cka"][1][:, unslid]
        figures = {"gates": self.loss.coefficients}
        for name, (x, y) in pairs.items():
            figures[name] = cka.similarity(x, y).mean()
            # The batch is in random order, so this breaks the pairs: it is CKA by chance alone.
            figures[f"{name}_shuffled"] = cka.similarity(x, y.roll(1, 1)).mean()
        return figures
