from pathlib import Path

import pytest

from event_transfer import InputError, job
from event_transfer.config import RECIPES, parse_assignments, parse_variations, read_config
from event_transfer.datasets import DATASETS
from event_transfer.inputs import Recordings
from event_transfer.workflows.variants import plan_variants

ROOT = Path(__file__).parents[1]


def resolve(*arguments):
    return job.resolve(*arguments).config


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
    recipe = "cifar10" if path.stem.startswith(("sad-", "cifar")) else "ncaltech101"
    recipe = "ranfh" if "ranfh" in path.read_text() else recipe
    if (study := read_config(path)).vary or study.variants:
        assert len(plan_variants(recipe, study, {}, {}, study.variants)) > 1
    else:
        assert resolve(recipe, path, {}) != resolve(recipe, None, {})


def test_the_papers_recipes_keep_its_method():
    paired = [name for name in RECIPES if DATASETS[name].input is Recordings]
    methods = {name: resolve(name, None, {}).method for name in paired}
    assert {name for name in methods if methods[name] != "kt"} == {"demo", "folder", "nmnist"}
    assert methods["folder"] == "shared"


def test_a_method_brings_its_settings_and_the_user_overrides_them(tmp_path):
    assert resolve("demo", None, {}).camera == "adaptive"
    assert resolve("demo", None, {"method": "kt"}).camera == "off"
    assert resolve("nomniglot", None, {"method": "shared"}).sliding == "never"
    assert from_text(tmp_path, "sliding = true").sliding == "cubic"


def test_another_method_does_not_inherit_those_of_a_saved_run(tmp_path):
    chosen, kt = {"schedule": "step"}, {"method": "kt"}
    (saved := tmp_path / "config.json").write_text(resolve("demo", None, chosen).model_dump_json())
    assert resolve("demo", saved, kt) == resolve("demo", None, chosen | kt)


def test_epochs_lift_the_recipes_limit_on_steps():
    assert resolve("nmnist", None, {}).max_steps
    assert resolve("nmnist", None, {"epochs": 3}).max_steps is None
    assert resolve("nmnist", None, {"epochs": 3, "max_steps": 7}).max_steps == 7


def test_variations():
    varied = parse_variations(["Events-Per-Class=1, none", "sensor=[34, 34],auto"])
    assert varied == {"events_per_class": ["1", None], "sensor": ["[34, 34]", "auto"]}
    with pytest.raises(InputError, match="kt is set twice"):
        parse_variations(["kt=1", "kt=2"])


def test_later_sources_win(tmp_path):
    (file := tmp_path / "mine.toml").write_text("epochs = 7\nlr = 1e-3\nevents = 'old'")
    config = resolve("folder", file, {"lr": 0.5, "data": "new"})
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
        ("[vary]\nlr = [1, 2]", "varies lr: give it to compare"),
        ("[vary]\nlr = [1, 2]\nepochs = 3", "epochs is under"),
        ("vary = 3", "vary is a section"),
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
