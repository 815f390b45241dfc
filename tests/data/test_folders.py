import os
import shutil
import unicodedata

import makers
import numpy as np
import pytest
import torch
from makers import TINY

from event_transfer import InputError, load_pairs


def contents(root, **settings):
    data = load_pairs("folder", data=root, **TINY | settings).data
    parts = (data.train, data.test, data.static)
    return [[(label, values.tolist()) for values, label in part] for part in parts]


def clutter(root):
    for side in ("events", "static"):
        for name in (
            ".DS_Store",
            "README.md",
            "ant/._x.bin",
            "ant/._x.jpg",
            "ant/Thumbs.db",
            "ant/readme.txt",
            "__MACOSX/ant/x.bin",
            ".ipynb_checkpoints/x.npy",
            "bee/tmp",
        ):
            makers.place(root / side / name).write_text("clutter")
        (root / side / "empty").mkdir()


def capitals(root):
    for path in list(root.glob("*/*/*")):
        path.rename(path.with_suffix(path.suffix.upper()))


def links(root):
    (root / "events/ant").rename(root.parent / "elsewhere")
    (root / "events/ant").symlink_to(root.parent / "elsewhere")
    (root / "events/bee/loop").symlink_to(root / "events/bee")


def wrapping(root):
    for side in ("events", "static"):
        (root / side).rename(root / "moved")
        (root / "moved").rename(makers.place(root / side / "my données (1)"))


@pytest.mark.parametrize("change", [clutter, capitals, links, wrapping])
def test_a_folder_as_people_have_it_gives_the_same_data(own, change):
    clean = contents(own)
    change(own)
    assert contents(own) == clean


def test_the_order_of_the_file_system_changes_nothing(own, monkeypatch):
    clean, scandir = contents(own, val_share=0.2), os.scandir

    class Backwards(list):
        __enter__, __exit__ = lambda self: self, lambda *_: None

    monkeypatch.setattr(os, "scandir", lambda path: Backwards(list(scandir(path))[::-1]))
    assert contents(shutil.copytree(own, own.with_name("copy")), val_share=0.2) == clean


def test_classes_are_joined_by_name_and_the_unmatched_are_listed(tmp_path):
    cafe = "café au lait"
    makers.class_folders(tmp_path, ["1", "2", "10", "Faces_easy", cafe, "mute"], 3)
    (tmp_path / "static/Faces_easy").rename(tmp_path / "static/faces easy")
    (tmp_path / "static" / cafe).rename(tmp_path / "static" / unicodedata.normalize("NFD", cafe))
    (tmp_path / "static/mute").rename(tmp_path / "static/Faces")
    settings = {"method": "kt", "batch_size": 12, "max_steps": 5, "sliding": False}
    loader = load_pairs("folder", data=tmp_path, **TINY | settings)
    data = loader.data
    assert data.classes == ["1", "2", "10", cafe, "Faces_easy", "mute"]
    joined = {
        name.split("/")[0]: data.classes[k]
        for name, k in zip(data.static.ids, data.static.labels, strict=True)
    }
    assert (joined["10"], joined["faces easy"], len(joined)) == ("10", "Faces_easy", 5)
    assert "classes with images but no recordings, left out: Faces" in data.notes
    assert "classes with no static image, paired with their recordings: mute" in data.notes
    assert torch.equal(
        torch.cat([b.slid for b in loader]), torch.cat([b.labels for b in loader]) == 5
    )


def test_folders_with_no_class_in_common_are_refused(own):
    for folder in list((own / "static").iterdir()):
        folder.rename(folder.with_name(f"n_{folder.name}"))
    with pytest.raises(InputError, match=r"no class name is shared.*ant.*n_ant"):
        contents(own)


def test_two_folders_for_one_class_are_refused(own):
    shutil.copytree(own / "events/ant", own / "events/ant_")
    with pytest.raises(InputError, match="name the same class"):
        contents(own)


def test_own_parts_are_kept_and_test_images_are_not_used(tmp_path):
    for part, count in (("train", 4), ("Validation", 1), ("test", 2)):
        makers.class_folders(
            tmp_path, ["car", "train"], count, (f"events/{part}", f"static/{part}")
        )
    data = load_pairs("folder", data=tmp_path, **TINY).data
    assert data.classes == ["car", "train"]
    assert (len(data.train), len(data.val), len(data.test)) == (8, 2, 4)
    assert all(name.startswith("train/") for name in data.static.ids)


def test_a_folder_beside_the_parts_is_not_silently_dropped(tmp_path):
    for part in ("train", "extra"):
        makers.class_folders(tmp_path, count=2, names=(f"events/{part}", "static"))
    with pytest.raises(InputError, match="extra lies beside the part train"):
        contents(tmp_path)


def test_a_recording_in_no_class_is_reported(own):
    makers.write_bin(own / "events/loose.bin", makers.events())
    assert "loose.bin" in load_pairs("folder", data=own, **TINY).data.notes[0]


def test_ready_frames_and_mixed_formats(own):
    np.savez(own / "events/ant/ready.npz", frames=np.ones((4, 2, 16, 20), np.float32))
    np.save(own / "events/bee/plain.npy", makers.events())
    data = load_pairs("folder", data=own, normalise=False, **TINY).data
    frames = {
        name: x
        for part in (data.train, data.test)
        for name, (x, _) in zip(part.ids, part, strict=True)
    }
    torch.testing.assert_close(frames["ant/ready.npz"], torch.full((2, 2, 8, 8), 2.0))
    assert frames["bee/plain.npy"].sum() == pytest.approx(200 * 64 / (20 * 16))


def test_events_outside_the_sensor_name_their_file(own):
    makers.write_bin(own / "events/ant/wide.bin", makers.events(sensor=(60, 16)))
    with pytest.raises(InputError, match=r"ant/wide\.bin: .*outside the 20 x 16 sensor"):
        contents(own, sensor=(20, 16))
