"""The wide camera and the normalising of frames, against the geometry of simple shapes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import center_of_mass, gaussian_filter

from event_transfer import to_frames
from event_transfer.data.filming.camera import Camera, adapted
from event_transfer.data.filming.shots import DIMENSIONS, Shots
from event_transfer.data.filming.simulator import Simulator
from event_transfer.data.filming.wide import Photos, film
from event_transfer.data.recordings.normalising import normalised

SIDE, STEPS, CPU = 48, 4, torch.device("cpu")
Y, X = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
DISC = 1.0 * (np.hypot(X, Y) < 8)
# A clean sensor, and a light disc that moves 3 pixels to the right in each step.
CLEAN = {"zoom": 1, "speed": 6 / SIDE, "blur": 0.01, "bias": 1, "peak": 1000, "saturation": 0}


def photos(image, count=1, stretch=1.0, device=CPU):
    grey = torch.tensor(image, dtype=torch.float32, device=device).expand(count, 1, SIDE, SIDE)
    return Photos(grey, grey, np.full(count, stretch))


class Steady:
    """A generator under which no film turns or changes its pace."""

    def __getattr__(self, name):
        return getattr(np.random.default_rng(0), name)

    def standard_normal(self, shape):
        return np.zeros(shape)


def filmed(stretch=1.0, **changes):
    usual = Shots.of(np.full((1, DIMENSIONS), 0.5))
    values = {name: np.zeros_like(value) for name, value in vars(usual).items()}
    values |= {name: np.array([value]) for name, value in (CLEAN | changes).items()}
    return film(photos(DISC, 1, stretch), replace(usual, **values), STEPS, Steady())[0][0].numpy()


def middles(frames):
    """Return x and y from the frame's centre, for each map."""
    return np.array([center_of_mass(one)[::-1] for one in frames]) - (SIDE - 1) / 2


@pytest.mark.parametrize("heading", [0, 1, 2.5, 4])
@pytest.mark.parametrize("is_negative", [False, True])
def test_the_leading_edge_of_a_light_thing_is_on(heading, is_negative):
    frames, way = filmed(heading=heading, is_negative=is_negative), np.exp(1j * heading)
    ahead = (middles(frames[:, 1]) - middles(frames[:, 0])) @ [1, 1j] * (-1) ** is_negative
    assert np.angle(ahead / way) == pytest.approx(0, abs=0.05)
    assert np.diff(middles(frames.sum(1)) @ [1, 1j]) == pytest.approx(3 * way, abs=0.2)


def test_a_tracked_thing_stays_in_place_and_still_fires():
    frames = filmed(is_tracked=True)
    assert middles(frames.sum(1)) == pytest.approx(0, abs=0.1)
    assert (middles(frames[:, 1])[:, 0] > 4).all()


def test_a_light_thing_that_approaches_gives_a_ring_of_on():
    frames = filmed(speed=0, approach=0.1)
    radii = [np.average(np.hypot(X, Y), weights=on) for on in frames[:, 1]]
    assert frames[:, 0].sum() < 0.02 * frames[:, 1].sum()
    assert np.diff(np.log(radii)) == pytest.approx(0.1, abs=0.03)


def test_a_wide_photo_is_filmed_in_its_own_shape():
    ring = filmed(stretch=2.0, speed=0, approach=0.05).sum((0, 1))
    width, height = (np.ptp(np.flatnonzero(ring.max(axis) > 0.3 * ring.max())) for axis in (0, 1))
    assert width / height == pytest.approx(2, rel=0.15)


def test_one_polarity_gets_the_events_of_both():
    both, one = filmed(), filmed(has_one_polarity=True, noise=0.01)
    assert not one[:, 0].any()
    assert np.corrcoef(one[:, 1].ravel(), both.sum(1).ravel())[0, 1] > 0.99


def test_films_follow_from_the_generator_alone(device):
    def films(seed):
        torch.seed()
        return Camera(STEPS)(photos(DISC, 8, device=device), np.random.default_rng(seed))[0]

    assert torch.equal(films(0), films(0))
    assert not torch.equal(films(0), films(1))


@pytest.mark.parametrize("image", [np.zeros((SIDE, SIDE)), DISC])
@pytest.mark.parametrize(("count", "steps"), [(1, 1), (64, 10)])
def test_any_photo_gives_finite_films(image, count, steps):
    films = Camera(steps)(photos(image, count), np.random.default_rng(0))[0]
    assert films.shape == (count, steps, 2, SIDE, SIDE)
    assert films.min() >= 0 and normalised(films).isfinite().all()


def test_a_teacher_sees_the_thing_where_the_film_has_it():
    discs = photos(DISC, 64)
    films, pictures = Camera(STEPS)(discs, np.random.default_rng(0), discs.grey)
    found, shown = middles(films.sum((1, 2)).pow(3).numpy()), middles(pictures[:, 0].numpy())
    assert np.corrcoef(found.ravel(), shown.ravel())[0, 1] > 0.7


def saccades(count, turned):
    random, frames = np.random.default_rng(0), []
    for number in range(count):
        blobs = 1.0 * (gaussian_filter(random.normal(size=(28, 28)), 2) > 0)
        events = Simulator(amplitude=4).record(np.pad(blobs, 8), random)
        frames.append(np.rot90(to_frames(events, STEPS, (SIDE, SIDE)), number * turned, (2, 3)))
    return torch.tensor(np.stack(frames), dtype=torch.float32)


def camera_for(recordings):
    return adapted("adaptive", recordings, lambda n: photos(DISC, n), np.random.default_rng(0), CPU)


def test_films_follow_one_path_only_where_the_recordings_do():
    assert camera_for(saccades(16, turned=False)).fitted_share > 0.7
    assert camera_for(saccades(16, turned=True)).fitted_share == 0


def test_the_camera_narrows_to_one_polarity_and_keeps_some_spread():
    recordings = saccades(16, turned=True)
    recordings = torch.stack([0 * recordings[:, :, 0], recordings.sum(2)], 2)
    films = camera_for(recordings)(photos(DISC, 200), np.random.default_rng(0))[0]
    assert 0.7 < (films[:, :, 0].sum((1, 2, 3)) == 0).float().mean() < 0.95


def ring(radius, x=0, y=0):
    edge = np.exp(-((np.hypot(X - x, Y - y) - radius) ** 2) / (2 * (radius / 6) ** 2))
    return torch.tensor(edge, dtype=torch.float32).expand(1, STEPS, 2, SIDE, SIDE).clone()


def test_place_distance_and_event_rate_are_normalised_away():
    near, far = normalised(ring(10)), normalised(0.01 * ring(6, x=-9, y=7))
    assert (near - far).abs().mean() < 0.1 * near.mean()
    assert near.square().sum() / near.sum() == pytest.approx(1, rel=1e-4)


def test_activity_that_fills_the_frame_is_only_scaled():
    frames = torch.ones(1, STEPS, 2, SIDE, SIDE)
    frames[:, 0, 0, :, :10], frames[:, 1, 0, :, :10] = 1.5, 0.5
    frames[..., :20, :] /= 2
    assert torch.allclose(normalised(frames), frames * frames.sum() / frames.square().sum(), 1e-4)


def test_hot_pixels_do_not_decide_the_crop_or_the_level():
    hot = ring(7, x=5)
    hot[..., 3, 40] = hot[..., 44, 2] = 5000
    assert (normalised(hot) - normalised(ring(7, x=5))).abs().max() < 0.2


def test_autocast_does_not_change_the_frames():
    with torch.autocast("cpu"):
        inside = normalised(ring(7, x=5))
    assert torch.equal(inside, normalised(ring(7, x=5)))


def test_empty_frames_stay_empty():
    assert not normalised(torch.zeros(2, STEPS, 2, SIDE, SIDE)).any()
