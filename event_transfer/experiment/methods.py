"""Training methods by name. A new one is a task and a line in `METHODS`."""

from collections.abc import Callable
from typing import NamedTuple

from event_transfer.config import Config
from event_transfer.engine.task import Task
from event_transfer.errors import check_choice
from event_transfer.losses import CKALoss, KnowledgeTransferLoss, MMDLoss, TETLoss, TimeMeanLoss
from event_transfer.models import Classifier
from event_transfer.tasks import Supervised, Transfer


class Method(NamedTuple):
    build: Callable[[Classifier, Config], Task]
    uses_static: bool


def _classification(config: Config) -> TETLoss:
    return TETLoss() if config.loss == "tet" else TimeMeanLoss()


def _baseline(model: Classifier, config: Config) -> Task:
    return Supervised(model, _classification(config))


def _kt(model: Classifier, config: Config) -> Task:
    align = CKALoss(config.debiased, config.kernel) if config.align == "cka" else MMDLoss()
    loss = KnowledgeTransferLoss(
        config.time_steps,
        config.kt,
        align,
        config.gates,
        config.static_weight,
        _classification(config),
    )
    return Transfer(model, loss, config.shared_head)


METHODS = {"baseline": Method(_baseline, uses_static=False), "kt": Method(_kt, uses_static=True)}


def method_of(config: Config) -> Method:
    check_choice("method", config.method, METHODS)
    return METHODS[config.method]
