"""The fitted camera against recordings of the event simulator, which shares no code with it."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.nn.functional import cosine_similarity

from event_transfer import load_pairs, to_frames
from event_transfer.data.filming.fitted import fit_camera
from event_transfer.data.filming.motion import common_motion
from event_transfer.data.filming.simulator import Simulator

SIDE, AMPLITUDE = 32, 4


def pictures(count, seed):
    """Bright blobs in the middle of a dark frame."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(count, 18, 18)), (0, 2, 2))
    return gaussian_filter(np.pad(1.0 * (noise > 0), ((0, 0), (5, 5), (5, 5))), (0, 0.6, 0.6))


def recordings(images, time_steps=3):
    camera, random = Simulator(amplitude=AMPLITUDE), np.random.default_rng(0)
    frames = [to_frames(camera.record(i, random), time_steps, (SIDE, SIDE)) for i in images]
    return torch.tensor(np.stack(frames), dtype=torch.float32)


def static(images):
    return torch.nn.functional.interpolate(
        torch.tensor(images)[:, None].float(), SIDE, mode="bilinear"
    )


def fit(frames, images):
    random = np.random.default_rng(0)
    return fit_camera(
        frames, lambda count: images[random.integers(len(images), size=count)], random
    )


def test_the_saccades_are_found_from_a_few_recordings():
    shifts, explained = common_motion(recordings(pictures(4, 0)), np.random.default_rng(0))
    picture_moves = np.array([(0.5, 1), (0.5, -1), (-1, 0)]) * AMPLITUDE
    assert -shifts.numpy() * SIDE == pytest.approx(picture_moves, abs=0.4)
    assert explained > 0.9


def test_noise_is_not_explained():
    assert common_motion(torch.rand(20, 4, 2, 16, 16), np.random.default_rng(0))[1] < 0.35


@pytest.mark.parametrize(("time_steps", "negative"), [(3, False), (3, True), (2, False), (8, True)])
def test_an_unseen_picture_is_filmed_as_the_recordings_were(time_steps, negative):
    def stored(images):
        return static(1 - images if negative else images)

    camera = fit(recordings(pictures(10, 0), time_steps), stored(pictures(100, 1)))
    unseen = pictures(10, 2)
    films, real = camera(stored(unseen), np.random.default_rng(0)), recordings(unseen, time_steps)
    assert cosine_similarity(films.flatten(1), real.flatten(1)).mean() > 0.8
    assert films.mean() == pytest.approx(real.mean(), rel=0.25)


def test_recordings_that_move_each_their_own_way_give_films_that_do():
    same = recordings(pictures(32, 0))
    turned = torch.stack([frames.rot90(turn, (2, 3)) for turn, frames in enumerate(same)])
    images = static(pictures(100, 1))

    def explained(frames):
        random = np.random.default_rng(0)
        return common_motion(fit(frames, images)(images, random), random)[1]

    assert explained(turned) < 0.8 < 0.9 < explained(same)


@pytest.mark.parametrize(
    "frames",
    [
        torch.zeros(2, 3, 2, SIDE, SIDE),
        torch.ones(1, 1, 2, SIDE, SIDE),
        (torch.rand(3, 2, 2, SIDE, SIDE) < torch.tensor([0, 0.1])[:, None, None]).float(),
    ],
    ids=["silent", "one flat frame", "binary and ON alone"],
)
@pytest.mark.parametrize("images", [torch.zeros(1, 1, SIDE, SIDE), torch.rand(4, 1, SIDE, SIDE)])
def test_odd_data_gives_finite_films(frames, images):
    films = fit(frames, images)(images, np.random.default_rng(0))
    assert films.shape[1:] == frames.shape[1:]
    assert 0 <= films.min() <= films.max() <= 1


def test_real_nmnist_is_filmed_from_mnist(real):
    folders = {"events": real / "nmnist", "static": real / "mnist"}
    loader = load_pairs("nmnist", **folders, events_per_class=1, device="cpu")
    every = load_pairs("nmnist", **folders, method="baseline", device="cpu").data.train
    rows = {index: row for row, index in enumerate(loader.data.static.ids)}
    sources = np.array([rows[int(name[-9:-4]) - 1] for name in every.ids])
    films = loader.camera.fitted(loader.data.static.take(sources) / 255, np.random.default_rng(0))
    likeness = cosine_similarity(films.flatten(1), every.take(np.arange(len(every))).flatten(1))
    assert loader.camera.fitted.explained > 0.95
    assert likeness.mean() > 0.8
