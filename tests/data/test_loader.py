import numpy as np
import pytest
import torch
from makers import TINY
from torch.nn.functional import pad
from torch.testing import assert_close

from event_transfer import load_pairs
from event_transfer.data.loader.augment import Augmentation
from event_transfer.data.loader.sliding import Sliding, TimeMix


def loader(root, **settings):
    usual = {"method": "kt", "max_steps": 40, "batch_size": 8}
    return load_pairs("folder", data=root, **TINY | usual | settings)


def augmented(batch, augmentation):
    return augmentation.draw(batch, np.random.default_rng(0))(batch)


def test_each_recording_is_paired_with_an_image_of_its_class(own, device):
    pairs = loader(own, shift=0, sliding=False, device=str(device))
    recordings = {x.cpu().numpy().tobytes(): label for x, label in pairs.data.train}
    images = {x.cpu().numpy().tobytes(): label for x, label in pairs.data.static}
    drawn = set()
    for events, static, labels, *_ in pairs:
        assert events.shape == static.shape == (2, 8, 2, 8, 8)
        assert torch.equal(static, static[:1, :, :1].expand_as(static))
        for index, label in enumerate(labels.tolist()):
            image = (static[0, index, 0] * 255).round().byte().cpu().numpy().tobytes()
            assert recordings[events[:, index].cpu().numpy().tobytes()] == images[image] == label
            drawn.add(image)
    assert drawn == set(images)


@pytest.mark.parametrize(
    ("sliding", "expected"),
    [
        (Sliding(), [0, 0.064, 0.125, 0.729]),
        (Sliding(end=0.8), [0, 0.125, 0.625**3, 1]),
        (Sliding("switch"), [0, 0, 1, 1]),
        (Sliding("never"), [0, 0, 0, 0]),
    ],
)
def test_sliding_schedules(sliding, expected):
    assert [sliding.probability(done) for done in (0, 0.4, 0.5, 0.9)] == pytest.approx(expected)


def test_a_slid_sample_is_its_own_recording(own):
    batches = list(loader(own, max_steps=200))
    for batch in batches:
        assert torch.equal(
            (batch.static == batch.events).transpose(0, 1).flatten(1).all(1), batch.slid
        )
    halves = torch.stack([batch.slid for batch in batches]).float().view(2, -1).mean(1)
    assert halves.tolist() == pytest.approx([1 / 32, 15 / 32], abs=0.04)  # means of r^3


def test_time_mix_switches_once_and_shows_events_for_two_fifths(own):
    assert TimeMix(10).probability == pytest.approx(0.0955, abs=1e-4)
    batches = list(loader(own, method="tmkt", time_steps=4, max_steps=200))
    for batch in batches:
        assert torch.equal((batch.static == batch.events).flatten(2).all(2), batch.slid)
    slid = torch.cat([batch.slid for batch in batches], 1).float()
    assert slid.diff(dim=0).min() == 0
    assert slid.mean() == pytest.approx(0.4, abs=0.03)


def test_the_camera_films_the_static_stream_and_leaves_the_recordings(own, device):
    filmed, again, repeated = (
        loader(own, method=method, normalise=True, balanced=False, device=str(device))[2]
        for method in ("shared", "shared", "kt")
    )
    assert_close(filmed, again, rtol=0, atol=0)
    assert torch.equal(filmed.events, repeated.events)
    assert filmed.static.shape == filmed.events.shape
    assert not torch.equal(filmed.static[0], filmed.static[1])


def test_binary_recordings_get_binary_films(own):
    with torch.inference_mode():
        assert loader(own, method="shared", binary=True)[0].static.unique().tolist() == [0, 1]


def test_the_camera_is_fitted_to_the_labelled_subset_alone(own, monkeypatch):
    fitted = []
    monkeypatch.setattr(
        "event_transfer.data.loader.static.adapted", lambda _, frames, *__: fitted.append(frames)
    )
    data = loader(own, method="shared", events_per_class=2, val_share=0.2).data
    labelled = data.train.take(np.arange(len(data.train)))
    assert len(labelled) == 6
    assert torch.equal(fitted[0].unique(dim=0), labelled.unique(dim=0))


def test_balanced_sampling_evens_out_the_classes(own):
    for path in sorted(own.glob("events/ant/*"))[2:]:
        path.unlink()
    for balanced, share in ((True, 1 / 3), (False, 1 / 17)):
        labels = torch.cat(
            [batch.labels for batch in loader(own, balanced=balanced, max_steps=150)]
        )
        assert (labels == 0).float().mean() == pytest.approx(share, abs=0.04)


def test_an_epoch_sees_each_recording_once_in_a_new_order(own):
    pairs = loader(own, balanced=False, shift=0, epochs=2)
    seen = [hash(x.numpy().tobytes()) for batch in pairs for x in batch.events.unbind(1)]
    assert len(pairs) == 6
    assert len(set(seen[:24])) == len(set(seen[24:])) == 24
    assert seen[:24] != seen[24:]


def test_a_batch_depends_on_the_seed_and_the_step_alone(own):
    assert_close(list(loader(own))[7], loader(own)[7], rtol=0, atol=0)
    assert torch.equal(loader(own)[7].events, loader(own, method="baseline")[7].events)
    assert not torch.equal(loader(own)[7].events, loader(own, seed=1)[7].events)


def test_a_subset_gets_as_many_steps_as_the_whole(own):
    assert len(loader(own, epochs=5, events_per_class=1)) == len(loader(own, epochs=5)) == 15


def test_test_recordings_are_not_augmented(own):
    moved, plain = loader(own, shift=3, flip=True).data.test, loader(own, shift=0).data.test
    assert torch.equal(moved[0][0], moved[0][0])
    assert torch.equal(moved[0][0], plain[0][0])


def test_one_transform_serves_all_frames_of_a_sample():
    clips = torch.rand(9, 9).expand(16, 3, 2, 9, 9).contiguous()
    moved = augmented(clips, Augmentation(2, 15, 0.1, True))
    assert torch.equal(moved, moved[:, :1, :1].expand_as(moved))
    assert len(moved.unique(dim=0)) == 16


def test_shifts_are_the_crops_of_a_padded_frame_and_flips_are_mirrors():
    frame = torch.rand(1, 1, 6, 8)
    many = frame.repeat(200, 1, 1, 1)
    crops = torch.cat(
        [pad(frame, [1] * 4)[..., y : y + 6, x : x + 8] for y in range(3) for x in range(3)]
    )
    assert torch.equal(augmented(many, Augmentation(shift=1)).unique(dim=0), crops.unique(dim=0))
    mirrors = torch.cat([frame, frame.flip(-1)])
    assert torch.equal(
        augmented(many, Augmentation(flip=True)).unique(dim=0), mirrors.unique(dim=0)
    )


def test_nda_is_one_of_a_shift_a_rotation_and_a_shear():
    sources = Augmentation(nda=True).sources(600, np.random.default_rng(0))
    linear, shift = sources[..., :2], sources[..., 2]
    shifted, turned = shift.any(1), linear[:, 1, 0] != 0
    sheared = (linear[:, 0, 1] != 0) & ~turned
    assert (shifted.astype(int) + turned + sheared).max() == 1
    assert [kind.mean() for kind in (shifted, turned, sheared)] == pytest.approx(
        [1 / 3] * 3, abs=0.06
    )
    assert np.abs(shift).max() == 3
    for sines in (linear[turned, 1, 0], np.sin(np.arctan(linear[sheared, 0, 1]))):
        assert np.degrees(np.arcsin(np.abs(sines).max())) == pytest.approx(15, abs=0.3)


def test_a_rotation_keeps_distances_on_a_frame_that_is_not_square():
    frame = torch.zeros(50, 1, 21, 41)
    frame[..., 9:12, 27:30] = 1
    _, _, y, x = augmented(frame, Augmentation(rotate=180)).nonzero().T
    assert torch.hypot(y - 10.0, x - 20.0).sub(8).abs().max() < 2
    assert y.min() < 4
