"""Film static images along the one path that some recordings have in common."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from event_transfer.data.examples import send
from event_transfer.data.filming.motion import common_motion, descend

_VIEWS = 12  # at least, in one recording
_TONES = 3
_ITERATIONS, _BATCH = 60, 16
_DETAIL = 48  # cells a side, at most, in the moments


class FittedCamera(nn.Module):
    """The camera turns images `[B, 1, H, W]` in 0..1 into frames `[B, T, 2, H, W]`, differentiably.

    It maps intensity through a tone curve, blurs it, and moves the view along a path. OFF and ON
    are the falls and rises between views. Each image's path wanders from the common one.

    Parameters are scaled so that one learning rate suits them all. `explained` is the share of
    the recordings' signal that one common motion accounts for.
    """

    explained: float

    def __init__(self, shifts: Tensor, contrast: float, ceiling: float) -> None:
        super().__init__()
        self.time_steps, self.ceiling = len(shifts), ceiling
        views = math.ceil(_VIEWS / len(shifts))

        def parameter(values: object) -> nn.Parameter:
            return nn.Parameter(torch.as_tensor(values), requires_grad=False)

        self.speed = parameter(shifts.repeat_interleave(views, 0) * len(shifts) / 0.15)
        self.wander = parameter([0.1, 0.1])  # for a whole recording, and for each step
        self.offset, self.zoom = parameter([0.0, 0.0]), parameter([0.0, 0.0])
        self.tone = parameter([contrast] * _TONES)
        self.log_blur, self.log_threshold = parameter(-0.5), parameter(-5.0)
        self.log_gain, self.log_noise = parameter([0.0, 0.0]), parameter(-5.0)

    def forward(self, images: Tensor, random: np.random.Generator) -> Tensor:
        views = self._views(self._scene(images), self._paths(len(images), random))
        # In place where autograd allows it: this runs at every training step.
        on = views.diff(dim=1).relu_().unflatten(1, (self.time_steps, -1)).sum(2)
        net = views[:, :: len(self.speed) // self.time_steps].diff(dim=1)
        counts = torch.stack([net.neg_().add_(on), on], 2).sub_(self.log_threshold.exp()).relu_()
        gain = self.log_gain.exp()[:, None, None]
        return torch.addcmul(gain * self.log_noise.exp(), counts, gain).clamp_max_(self.ceiling)

    def framed(self, images: Tensor) -> Tensor:
        """Return images `[B, C, H, W]` as the middle of the path shows them, at any resolution."""
        return self._views(images, 0.1 * self.offset[None])

    def _scene(self, images: Tensor) -> Tensor:
        knots = torch.arange(_TONES, device=images.device)[:, None, None] / _TONES
        tones = ((images - knots).clamp(0, 1 / _TONES) * self.tone[:, None, None]).sum(1, True)
        taps = torch.arange(-2, 3, device=images.device) / self.log_blur.exp()
        kernel = torch.softmax(-0.5 * taps.square(), 0)
        padded = functional.pad(tones, (2, 2, 2, 2), "replicate")
        return functional.conv2d(padded, kernel.outer(kernel)[None, None])

    def _paths(self, count: int, random: np.random.Generator) -> Tensor:
        """Draw the paths `[B, views + 1, 2]` of the view, in half widths of the frame."""
        draws = random.standard_normal((count, self.time_steps + 1, 1, 2), np.float32)
        whole, each = send(draws, self.speed.device).split([1, self.time_steps], 1)
        speed = self.speed.unflatten(0, (self.time_steps, -1))
        speed = (speed + self.wander[0] * whole + self.wander[1] * each).flatten(1, 2)
        path = functional.pad(speed.cumsum(1), (0, 0, 1, 0)) * (0.3 / len(self.speed))
        return path - path.mean(1, keepdim=True) + 0.1 * self.offset

    def _views(self, scene: Tensor, paths: Tensor) -> Tensor:
        """Return the views `[B, views + 1, H, W]`, interpolated by two matrix products."""
        rows, columns = (
            _interpolation(cells, paths[..., axis], (0.1 * self.zoom[axis]).exp())
            for axis, cells in ((1, scene.shape[2]), (0, scene.shape[3]))
        )
        # All views' rows in one product, so that the scene is not copied for each.
        tall = rows.flatten(-3, -2).unsqueeze(-3) @ scene
        return tall.view(len(scene), -1, *scene.shape[2:]) @ columns.mT


def _interpolation(cells: int, shifts: Tensor, scale: Tensor) -> Tensor:
    """Return each cell's weights over those it sees, `[..., cells, cells]`. Edges are repeated."""
    middle = (cells - 1) / 2
    centres = torch.arange(cells, device=shifts.device) - middle
    seen = ((centres + shifts[..., None] * (cells / 2)) * scale + middle).clamp(0, cells - 1)
    left = seen.detach().floor()
    neighbours = torch.stack([left, (left + 1).clamp_max(cells - 1)], -1).long()
    weights = torch.stack([left + 1 - seen, seen - left], -1)
    return seen.new_zeros(*seen.shape, cells).scatter_add_(-1, neighbours, weights)


@torch.inference_mode(False)
def fit_camera(
    recordings: Tensor, draw_images: Callable[[int], Tensor], random: np.random.Generator
) -> FittedCamera:
    """Return the camera whose films of `draw_images(count)` have the moments of `recordings`.

    No image need show what a recording does.
    """
    # A hot pixel would outweigh the scene.
    active = recordings[recordings > 0]
    ceiling = float(np.quantile(active, 0.999)) if len(active) else 1.0
    recordings = recordings.clamp_max(ceiling)
    shifts, explained = common_motion(recordings, random)
    mismatch = _mismatch_with(recordings)

    images = draw_images(4 * _BATCH)
    # Datasets often store an image as the negative of what was filmed.
    cameras = [FittedCamera(shifts, contrast, math.inf) for contrast in (1.0, -1.0)]
    for camera in cameras:
        wanted, found = (f.std((0, 1, 3, 4)) + 1e-6 for f in (recordings, camera(images, random)))
        camera.log_gain.add_((wanted / found).log())
        camera.ceiling = ceiling
    best = min(cameras, key=lambda camera: float(mismatch(camera(images, random))))
    descend(
        lambda: mismatch(best(draw_images(_BATCH), random)), best.parameters(), 0.15, _ITERATIONS
    )
    best.explained = explained
    return best


def _mismatch_with(recordings: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a loss that sums the relative squared errors of mean frames and cross-spectra."""
    mean, spectra = _moments(recordings)
    # Half whitened, so that fine detail counts too.
    power = spectra.diagonal(dim1=1, dim2=2).real.mean(1)[:, None, None]
    weights = (power + 0.05 * power.mean() + 1e-12).rsqrt()
    wanted = mean, torch.view_as_real(spectra * weights)

    def mismatch(films: Tensor) -> Tensor:
        mean, spectra = _moments(films)
        found = mean, torch.view_as_real(spectra * weights)
        pairs = zip(found, wanted, strict=True)
        return torch.stack(
            [(a - b).square().sum() / (b.square().sum() + 1e-12) for a, b in pairs]
        ).sum()

    return mismatch


def _moments(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Return coarse mean frames, and the cross-spectra of the 2T maps, `[frequencies, 2T, 2T]`."""
    maps = functional.avg_pool2d(frames.flatten(1, 2), math.ceil(frames.shape[-1] / _DETAIL))
    waves = torch.fft.rfft2(maps - maps.mean((2, 3), keepdim=True)).flatten(2).permute(2, 1, 0)
    return functional.adaptive_avg_pool2d(maps.mean(0), 12), waves @ waves.mH / len(maps)
