"""Fit a run into the memory there is, or name a batch that would."""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import psutil
import torch
from torch import Tensor

from event_transfer import ranks
from event_transfer.engine.allocator import reusing_memory
from event_transfer.engine.runtime import Runtime
from event_transfer.engine.task import Task
from event_transfer.errors import InputError

# A suggested batch leaves this much room for the gradients in flight.
_MARGIN = 2
_IN_FLIGHT = 0.3  # what the backward pass and the allocator add, as a share of the activations
_COPIES = 5  # of the weights: the gradient, two moments, half precision and the best epoch's


@contextmanager
def within_memory(
    task: Task, probe: Any, batch_size: int, runtime: Runtime, may_recompute: bool
) -> Iterator[None]:
    """Make room for a batch, or turn the lack of it into a message. `probe` is a small batch.

    A CPU is checked first, because there the system would kill the process without a word.
    """
    free = min(ranks.from_each(free_bytes(runtime.device)))
    scale = batch_size / ranks.count / probe.inputs.shape[1]

    def measure() -> float:
        # The ranks must all decide alike.
        return max(ranks.from_each(scale * activation_bytes(task, probe, runtime)))

    needed = _recompute_to_fit(task, probe, measure, free) if may_recompute else measure()
    fits = min(int(free / needed * batch_size / _MARGIN), batch_size // 2)
    fits -= fits % ranks.count
    too_large = InputError(
        f"a batch of {batch_size} does not fit: its activations alone take "
        f"{needed / 1e9:.1f} GB of the {free / 1e9:.1f} GB free on {runtime.device}. "
        f"Use {f'--batch-size {fits}' if fits else 'fewer --time-steps'}"
        + ("" if task.model.backbone.recomputed else ", or --set recompute=true")
    )
    if needed > free and runtime.device.type != "cuda":
        raise too_large
    # Reusing memory is faster, but its fragments can double the peak.
    has_room = runtime.device.type == "cpu" and needed < free / 4
    try:
        with reusing_memory() if has_room else nullcontext():
            yield
    except torch.OutOfMemoryError as error:
        raise too_large from error


def _recompute_to_fit(task: Task, probe: Any, measure: Callable[[], float], free: int) -> float:
    """Recompute as few layers as it takes, and return the size of the activations that are left.

    The first layers go first. They have the largest maps, and the backward pass reaches them when
    it has freed the rest.
    """
    room = free - _COPIES * sum(p.nbytes for p in task.parameters() if p.requires_grad)
    kept, largest = measure(), 0.0

    def fits() -> bool:
        return kept + max(_IN_FLIGHT * kept, largest) <= room

    for layer in [] if fits() else task.model.recomputable_layers(probe.inputs):
        task.model.backbone.recomputed |= {layer}
        before, kept = kept, measure()
        largest = max(largest, before - kept)
        if fits():
            break
    return kept + largest  # a recomputed layer has its activations for a moment


def activation_bytes(task: Task, batch: Any, runtime: Runtime) -> int:
    """Return the size of what a forward pass keeps for the backward pass, less the weights."""
    kept: dict[int, Tensor] = {}
    task = copy.deepcopy(task).train()
    shapes = {p.shape for p in task.parameters()} | {p.shape[::-1] for p in task.parameters()}

    def keep(tensor: Tensor) -> Tensor:
        if tensor.shape not in shapes:
            kept[tensor.untyped_storage().data_ptr()] = tensor
        return tensor.detach()

    # On a GPU, kernels for the shapes of this batch would serve no other.
    stance = torch.compiler.set_stance("force_eager") if runtime.device.type == "cuda" else None
    keeping = torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
    with stance or nullcontext(), keeping, runtime.autocast():
        task(batch)
    total = sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
    kept.clear()
    return total


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if ranks.count > 1 else 1
    return psutil.virtual_memory().available // sharing
