import re
from pathlib import Path

import pytest

from event_transfer.config import Config

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_every_setting_is_described():
    rows = re.findall(
        r"^\| (`.*?) \|", (ROOT / "docs/settings.md").read_text("utf-8"), re.MULTILINE
    )
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == set(Config.model_fields) - {"recipe"}
