from pathlib import Path

import pytest

from event_transfer import InputError
from event_transfer.config import RECIPES, parse_assignments, resolve

ROOT = Path(__file__).parents[1]


def from_text(tmp_path, text, **settings):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    return resolve("demo", tmp_path / "mine.toml", settings)


def test_the_published_settings():
    caltech, cep, omniglot = (
        resolve(name, None, {}) for name in ("ncaltech101", "cepdvs", "nomniglot")
    )
    assert (caltech.lr, caltech.batch_size, caltech.warmup * caltech.epochs) == (5.86e-4, 120, 5)
    assert (cep.model, cep.time_steps, cep.warmup * cep.epochs) == ("resnet18", 6, 5)
    assert (omniglot.gates, omniglot.sliding_end, omniglot.warmup * omniglot.epochs) == (
        "off",
        0.8,
        5,
    )
    assert all(resolve(name, None, {}).protocol == "held-out" for name in RECIPES)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.toml")), ids=lambda path: path.stem)
def test_each_shipped_config_changes_its_recipe(path):
    assert resolve("ncaltech101", path, {}) != resolve("ncaltech101", None, {})


def test_later_sources_win(tmp_path):
    config = from_text(tmp_path, "epochs = 7\nlr = 1e-3\nevents = 'old'", lr=0.5, data="new")
    assert (config.model, config.epochs, config.lr, config.events) == ("small", 7, 0.5, None)


@pytest.mark.parametrize(
    "text",
    [
        "batch_size = 7\r\nalign = 'mmd'\r\n",
        "\ufeffalign='mmd'\nbatch_size=7",
        "Batch-Size = '7'  # why\n\nALIGN = \"mmd\"",
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, text):
    assert from_text(tmp_path, text) == resolve("demo", None, {"batch_size": 7, "align": "mmd"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 3", "did you mean epochs"),
        ("epochs: 3", "line 1"),
        ("epochs = 0", "epochs = 0"),
        ("lr = nan", "lr = nan"),
        ("align = 'MMD'", "'cka' or 'mmd'"),
        ("[train]\nepochs = 3", r"remove \[train\]"),
        ("lr = 1\nLR = 2", "lr is set twice"),
        ("recipe = 'nmnist'", "is for nmnist"),
    ],
)
def test_a_faulty_file_names_itself_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"mine.toml.*{cause}"):
        from_text(tmp_path, text)


def test_assignments():
    settings = parse_assignments(
        ["lr=1e-3", "sensor=[346, 260]", "sliding=false", "max-steps=none"]
    )
    config = resolve("demo", None, settings)
    assert (config.lr, config.sensor, config.sliding, config.max_steps) == (
        0.001,
        (346, 260),
        "never",
        None,
    )
    with pytest.raises(InputError, match="key=value"):
        parse_assignments(["lr"])
