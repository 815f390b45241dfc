"""Training methods by name: the task of each. `config.methods` has the settings they change."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from event_transfer.config import Config
from event_transfer.engine.task import Task
from event_transfer.errors import check_choice
from event_transfer.losses import CKALoss, KnowledgeTransferLoss, MMDLoss, TETLoss, TimeMeanLoss
from event_transfer.models import Classifier, Network
from event_transfer.tasks import Detect, Finetune, Supervised, TimeMixedTransfer, Transfer


class Method(NamedTuple):
    """`streams` is how many batches the network runs on in a step."""

    build: Callable[[Any, Config], Task]
    streams: int
    uses_static: bool = True


def _classification(config: Config) -> TETLoss:
    if config.loss == "tet":
        return TETLoss()
    each_step = config.teacher and config.distill == "temporal"
    return TETLoss(mse_weight=0) if each_step else TimeMeanLoss()


def _supervised(task: type[Supervised], model: Network, config: Config) -> Task:
    return task(model, _classification(config))


def _transfer(task: type[Transfer], model: Classifier, config: Config) -> Task:
    align = CKALoss(config.debiased, config.kernel) if config.align == "cka" else MMDLoss()
    loss = KnowledgeTransferLoss(
        config.time_steps,
        config.kt,
        align,
        config.gates,
        config.static_weight,
        _classification(config),
    )
    return task(model, loss, config.shared_head, config.event_statistics)


METHODS = {
    "baseline": Method(partial(_supervised, Supervised), streams=1, uses_static=False),
    "finetune": Method(partial(_supervised, Finetune), streams=1),
    "kt": Method(partial(_transfer, Transfer), streams=2),
    "ckd": Method(partial(_transfer, Transfer), streams=2),
    "tmkt": Method(partial(_transfer, TimeMixedTransfer), streams=2),
    "shared": Method(partial(_transfer, Transfer), streams=2),
}


def method_of(config: Config) -> Method:
    check_choice("method", config.method, METHODS)
    method = METHODS[config.method]
    return method._replace(build=lambda model, _: Detect(model)) if config.detects else method
