"""Find the shots of the wide camera whose films look like some recordings, without labels."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from event_transfer.data.filming.shots import DIMENSIONS
from event_transfer.data.recordings.normalising import normalised_with_crop

_TRIED, _KEPT = 2048, 192  # shots
_BATCH = 32


def likely_shots(
    recordings: Tensor, film: Callable[[np.ndarray], Tensor], random: np.random.Generator
) -> np.ndarray:
    """Return the luck `[N, DIMENSIONS]` of the shots that come nearest to each recording.

    This is approximate Bayesian computation: film many shots, and keep those whose `_looks` match.
    """
    tried = random.random((_TRIED, DIMENSIONS))
    films = torch.cat([_looks(film(luck)) for luck in np.split(tried, _TRIED // _BATCH)])
    real = torch.cat([_looks(batch) for batch in recordings.split(_BATCH)])
    unit = films.std(0).clamp_min(1e-3)
    distances = torch.cdist(real / unit, films / unit)
    nearest = distances.topk(min(max(_KEPT // len(real), 2), _TRIED), largest=False).indices
    return tried[nearest.flatten().numpy()]


def _looks(counts: Tensor) -> Tensor:
    """Describe how frames `[B, T, 2, H, W]` look, by numbers `[B, 11]` that hardly show a class."""
    frames, crop = normalised_with_crop(counts)
    off, on = frames.unbind(2)
    both, signed = on + off, on - off
    steps = both.sum((2, 3)) + 1e-6

    def alike(first: Tensor, second: Tensor) -> Tensor:
        return cosine_similarity(first.flatten(1), second.flatten(1))

    return torch.stack(
        [
            on.sum((1, 2, 3)) / steps.sum(1),
            (both.abs().mean((1, 2, 3)) + 1e-4).log(),
            crop[:, 0, 0].log(),
            steps.std(1, correction=0) / steps.mean(1),
            alike(on, off),
            *(alike(x[:, 1:], x[:, :-1]) for x in (both, signed)),
            *(alike(x[..., gap:], x[..., :-gap]) for x in (both, both.mT) for gap in (1, 3)),
        ],
        1,
    )
