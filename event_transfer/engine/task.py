"""What the loop asks of a method."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from event_transfer.models import Network


class Outcome(NamedTuple):
    """The loop minimises the sum of `losses`, and logs each epoch's mean of those and of `metrics`.

    `snapshot` is called on an epoch's last step only, for figures that take work. `static_logits`
    are those of the stream that can show static images, which a teacher guides.
    """

    losses: dict[str, Tensor]
    metrics: dict[str, Tensor]
    snapshot: Callable[[], dict[str, Tensor]] = dict
    static_logits: Tensor | None = None


class Task(nn.Module):
    """Maps a batch to an `Outcome`. It owns `model`, and whatever only training needs."""

    model: Network
