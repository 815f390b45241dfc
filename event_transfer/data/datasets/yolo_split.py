"""Which part each image of a detection dataset belongs to."""

import posixpath
import re
from collections.abc import Sequence
from functools import partial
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
    # Lists often hold another computer's paths. So only as much is compared as tells images apart.
    depth = next((n for n in range(1, 9) if len({_tail(i, n) for i in images}) == len(images)), 1)
    tail, listed = partial(_tail, depth=depth), dict[str, str]()
    for text in texts:
        if (match := _LIST.fullmatch(text)) and (part := PARTS.get(match[1].lower())):
            for name in map(tail, filter(str.strip, read_text(root / text).splitlines())):
                if listed.setdefault(name, part) != part:
                    raise InputError(f"{root / text}: {name} is also listed for {listed[name]}")
    parts = {name: listed.get(tail(name)) for name in images}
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


def _tail(path: str, depth: int) -> str:
    """The last names in it, without an image's suffix."""
    stem = re.sub(r"\.(jpe?g|png|bmp|gif|tiff?|webp|p[gp]m)$", "", path.strip(), flags=re.I)
    return "/".join(re.split(r"[/\\]", stem)[-depth:])
