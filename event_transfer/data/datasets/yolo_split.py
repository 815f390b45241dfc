"""Which part each image of a detection dataset belongs to."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from event_transfer.data.folders import PARTS
from event_transfer.errors import InputError, read_text, some

_LIST = re.compile(r"(?:.*/)?(?:autosplit_)?([a-z]+)\d*\.txt", re.I)


def parts_of(root: Path, images: Sequence[str], texts: Sequence[str]) -> dict[str, str | None]:
    """By its folders or, where those name no part, by lists such as `train.txt` among `texts`."""
    above = len(posixpath.commonpath([posixpath.dirname(name) for name in images]))
    parts = {name: _by_folder(name[above:]) for name in images}
    if any(parts.values()):
        return parts
    listed: dict[str, str] = {}
    for text in texts:
        if (match := _LIST.fullmatch(text)) and (part := PARTS.get(match[1].lower())):
            for name in map(_stem, filter(str.strip, read_text(root / text).splitlines())):
                if listed.setdefault(name, part) != part:
                    raise InputError(f"{root / text}: {name} is also listed for {listed[name]}")
    parts = {name: listed.get(_stem(name)) for name in images}
    if listed and not any(parts.values()):
        raise InputError(f"{root}: its lists name other images than it holds: {some(listed, 3)}")
    return parts


def _by_folder(name: str) -> str | None:
    """The first with the word of one part in its name: `val2017`, `obj_train_data`, `test-dev`."""
    for folder in name.lower().split("/")[:-1]:
        if (
            len(named := {PARTS[word] for word in re.findall("[a-z]+", folder) if word in PARTS})
            == 1
        ):
            return named.pop()
    return None


def _stem(path: str) -> str:
    return re.sub(r".*[/\\]|\.(jpe?g|png|bmp|gif|tiff?|webp|p[gp]m)$", "", path.strip(), flags=re.I)
