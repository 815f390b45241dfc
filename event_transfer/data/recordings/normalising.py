"""Centre, magnify and scale frames, so that place, distance and event rate hardly matter."""

import torch
from torch import Tensor
from torch.nn import functional

from event_transfer.data.warps import centres, warped

_HOT = 0.01  # the share of the cells, the busiest, that count for no more than the next one
_SPREAD = 0.5  # half widths of the frame, to which the activity is magnified
_MOST_MAGNIFIED = 3
_CEILING = 3.0


def normalised(frames: Tensor) -> Tensor:
    """Return frames `[B, T, 2, H, W]` as `normalised_with_crop` does, also under autocast."""
    with torch.autocast(frames.device.type, enabled=False):
        return normalised_with_crop(frames)[0]


def normalised_with_crop(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Crop each sample of `[B, T, 2, H, W]` to its activity, and divide it by its usual level.

    The crop is the same for all steps, so motion is kept. Activity that fills the frame is left
    where it is. The level of values v is `sum(v^2) / sum(v)`, which is their mean with themselves
    as weights, and so does not depend on how much of the frame is empty.

    Also return the crops, as the maps `[B, 2, 3]` of `warped`.
    """
    activity = frames.abs().sum((1, 2))
    busiest = activity.flatten(1).topk(int(_HOT * activity[0].numel()) + 1, sorted=False).values
    limit = busiest.amin(1)[:, None, None]
    damping = torch.where((activity > limit) & (limit > 0), limit / activity, 1)
    crop = _crop(activity * damping)
    shown = warped(frames * damping[:, None, None], crop)
    values = shown.flatten(1)
    level = torch.linalg.vecdot(values, values) / values.abs().sum(1).clamp_min(1e-15)
    return shown.div_(level.clamp_min(1e-15).view(-1, 1, 1, 1, 1)).clamp_max_(_CEILING), crop


def _crop(activity: Tensor) -> Tensor:
    # Smoothed and squared, so that edges outweigh scattered noise.
    weights = functional.avg_pool2d(activity, 3, 1, 1).square()
    profiles = torch.stack([weights.sum(1), weights.sum(2)], 1)
    profiles = profiles / profiles.sum(2, keepdim=True).clamp_min(1e-30)
    places = centres(activity.shape[-1], activity.device)
    middle = (profiles * places).sum(2)
    spread = (profiles * (places - middle[..., None]).square()).sum((1, 2)).sqrt()
    side = (spread / _SPREAD).clamp(1 / _MOST_MAGNIFIED, 1)[:, None]
    room = 2 * (1 - side)
    return torch.cat([side.expand(-1, 2).diag_embed(), middle.clamp(-room, room)[..., None]], 2)
