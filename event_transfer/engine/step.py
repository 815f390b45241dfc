"""One optimiser step, taken as it is or replayed as a CUDA graph."""

from typing import Any

import torch
from torch import Tensor, nn

from event_transfer import ranks
from event_transfer.engine.runtime import Runtime
from event_transfer.engine.task import Outcome, Task

_WARM_UP = 3  # steps, in which kernels are compiled and chosen and the optimiser makes its state


class Step:
    """Calling it with a batch and a learning rate takes one optimiser step."""

    def __init__(
        self,
        task: Task,
        optimiser: torch.optim.Optimizer,
        runtime: Runtime,
        scaler: torch.amp.GradScaler | None = None,
    ) -> None:
        self.task, self.optimiser, self.runtime = task, optimiser, runtime
        self.scaler = scaler or runtime.scaler()
        self._forward: nn.Module = task
        if ranks.count > 1:
            unused = task.may_skip_parameters
            self._forward = nn.parallel.DistributedDataParallel(task, find_unused_parameters=unused)

    def __call__(self, batch: Any, lr: float) -> Outcome:
        for group in self.optimiser.param_groups:
            group["lr"] = lr
        return self._take(batch)

    def _take(self, batch: Any) -> Outcome:
        with self.runtime.autocast():
            outcome: Outcome = self._forward(batch)
        self.scaler.scale(torch.stack(list(outcome.losses.values())).sum()).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return outcome


class GraphedStep(Step):
    """It replays a step as a CUDA graph, which takes one launch in place of hundreds.

    Batches are named tuples whose tensors keep their shapes. A graph reads and writes fixed
    addresses, so the next call overwrites the outcome. If a field comes or goes, it records anew.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        device = self.runtime.device
        self._lr = torch.zeros((), device=device)
        for group in self.optimiser.param_groups:
            group.update(lr=self._lr, capturable=True)
        self._stream, self._calls, self._given = torch.cuda.Stream(device), 0, list[bool]()

    def __call__(self, batch: Any, lr: float) -> Outcome:
        self._lr.fill_(lr)
        given = [x is not None for x in batch]
        self._calls, self._given = self._calls + 1 if given == self._given else 1, given
        with torch.cuda.device(self.runtime.device):
            if self._calls <= _WARM_UP:
                return self._warm_up(batch)
            if self._calls == _WARM_UP + 1:
                self._capture(batch)
            for held, given in zip(self._batch, batch, strict=True):
                if isinstance(held, Tensor):
                    held.copy_(given)
            self._graph.replay()
        return self._outcome

    def _warm_up(self, batch: Any) -> Outcome:
        # Autograd remembers the stream that a parameter was first used on.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outcome = self._take(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outcome

    def _capture(self, batch: Any) -> None:
        """Record a step. Nothing runs until the replay."""
        self._batch = batch._make(x.clone() if isinstance(x, Tensor) else x for x in batch)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._outcome = self._take(self._batch)
