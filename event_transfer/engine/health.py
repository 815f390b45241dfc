"""Notice training that has gone wrong without failing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from event_transfer.models import Network

_SATURATED = 0.02  # the distance of a gate from 0 or 1

# For each layer of neurons: whether anything reached it, and whether it fired.
Activity = dict[str, tuple[Tensor, Tensor]]


@contextmanager
def watching(network: Network, wanted: bool = True) -> Iterator[Activity]:
    """Of a layer's last call, which is that of the recordings where there are two streams."""
    activity: Activity = {}

    def note(name: str, _: nn.Module, inputs: Any, output: Any) -> None:
        spikes = output[0] if isinstance(output, tuple) else output
        activity[name] = inputs[0].any(), spikes.any()

    with ExitStack() as hooks:
        for name, layer in network.neuron_layers().items() if wanted else ():
            hooks.enter_context(layer.register_forward_hook(partial(note, name)))
        yield activity


def troubles(activity: Activity, gates: list[float]) -> list[str]:
    """A line for the first silent layer, and one for each end that gates have reached."""
    found = []
    if silent := [name for name, (_, fired) in activity.items() if not fired]:
        cause = (
            "its currents stay below the threshold: try a lower lr or weight_decay, or a norm"
            if activity[silent[0]][0]
            else "nothing reaches it: look at the input with `event-transfer data show`"
        )
        found.append(f"the layer {silent[0]} fired no spike in a whole batch, because {cause}")
    for end, lost in ((0, "alignment"), (1, "event loss")):
        # Gates that are switched off are exactly 1.
        if any(gate != 1 for gate in gates) and any(abs(g - end) < _SATURATED for g in gates):
            found.append(
                f"a gate has saturated at {end}, so its time step has lost the {lost}, because "
                "gates learn to avoid the larger loss: try another kt, or gates = fixed"
            )
    return found
