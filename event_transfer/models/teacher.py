"""A frozen network that looks at colour pictures."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from event_transfer.errors import InputError, reading
from event_transfer.models.detector import Detector
from event_transfer.models.network import Network
from event_transfer.models.stages import Sizes, map_sizes, tapped


class Teacher:
    """Maps pictures `[B, 3, H, W]` in 0..1 to logits `[B, K]`, at its own size and normalisation.

    `network` is one of this package's, which gets `time_steps` copies, or any module. A detector
    takes pictures as they are, and gives the logits of its cells. This is not a module itself, so
    training never switches its mode, updates it or saves it.
    """

    def __init__(
        self,
        network: nn.Module,
        size: int,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (1, 1, 1),
        time_steps: int = 1,
    ) -> None:
        self.network, self.size = network.eval().requires_grad_(False), size
        self.time_steps = time_steps if isinstance(network, Network) else None
        self.body = network.backbone if isinstance(network, Network) else network
        self.head: nn.Module = nn.Identity()
        self._normal = torch.tensor([mean, std], dtype=torch.float32)[..., None, None]
        self.to(torch.device("cpu"))

    @property
    def detects(self) -> bool:
        return isinstance(self.network, Detector)

    def __deepcopy__(self, memo: object) -> "Teacher":
        return self  # it never changes

    def to(self, device: torch.device) -> None:
        self.network.to(device), self.head.to(device)
        self._normal = self._normal.to(device)

    @torch.no_grad()
    def __call__(self, pictures: Tensor, stages: Sequence[str] = ()) -> tuple[Tensor, list[Tensor]]:
        """The logits, and the maps `[B, C, H, W]` of the named modules of `body`."""
        with tapped(self.body, stages) as outputs:
            output = self.network(self._input(pictures))
        if self.time_steps is None:
            return self.head(output), [outputs[name] for name in stages]
        logits = output.logits if self.detects else output.logits.mean(0)
        return logits, [outputs[name].mean(0) for name in stages]

    @torch.no_grad()
    def try_out(self) -> tuple[int, Sizes]:
        """The number of its classes, and the sizes of its maps."""
        pictures = self._normal.new_zeros(2, 3, self.size, self.size)
        with reading(f"the teacher must map pictures {list(pictures.shape)} to logits [2, K]"):
            logits, _ = self(pictures)
            if not isinstance(logits, Tensor) or logits.ndim != 2 + self.detects:
                raise InputError(f"it gives {getattr(logits, 'shape', type(logits))}")
        return logits.shape[-1], map_sizes(self.body, self._input(pictures))

    def _input(self, pictures: Tensor) -> Tensor:
        if pictures.shape[2:] != (self.size, self.size) and not self.detects:
            pictures = functional.interpolate(pictures, self.size, mode="bilinear", antialias=True)
        pictures = (pictures - self._normal[0]) / self._normal[1]
        return (
            pictures
            if self.time_steps is None
            else pictures.expand(self.time_steps, *pictures.shape)
        )
