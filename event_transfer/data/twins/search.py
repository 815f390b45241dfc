"""Search the images of a recording's class for the one that it was filmed from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from event_transfer.atomic import replacing
from event_transfer.data.cache import Loaded, cache_folder, short_hash
from event_transfer.data.twins.names import rows_by_class
from event_transfer.data.twins.scores import Group, likeness

# Raise this when `likeness` changes its output.
_VERSION = 1
_KEPT = 10  # images for each recording
_CLEAR = 0.12  # the margin of a clear match
_RANKED = np.dtype([("image", "<i8"), ("score", "<f4")])


class Candidates(NamedTuple):
    """`images` are the rows of those that are most like a recording, the likeliest first.

    Their `margins` say how far each stands out from the others, beyond what is usual where no
    image is the twin. `pool` counts the images of the class, and `few` how many of them can be
    spared for each recording.
    """

    images: list[int]
    margins: np.ndarray
    pool: int
    few: int

    @property
    def clear(self) -> list[int]:
        return self.images[: (self.margins > _CLEAR).sum()]

    @property
    def likeliest(self) -> list[int]:
        """These are the few that can be spared, or fewer still where one is a clear match."""
        return self.images[: min(self.few, 3) if self.clear else self.few]


def search(
    events: Loaded, rows: Sequence[int], static: Loaded, images: Iterable[int]
) -> dict[int, Candidates]:
    """Return the candidates among `images` for each of `rows` whose class has two or more."""
    pools = rows_by_class(static.collection.samples, images)
    groups = [
        Group(members, pools[label])
        for label, members in rows_by_class(events.collection.samples, rows).items()
        if len(pools[label]) > 1
    ]
    ranked = iter(_ranked(events, static, groups) if groups else ())
    found = {}
    for recordings, pool in groups:
        few = min(max(len(pool) // (4 * len(recordings)), 1), _KEPT)
        # The best of few images stands out further by chance than the best of many.
        usual = np.interp(np.log10(len(pool)), (1, 3), (0.33, 0.11))
        for row in recordings:
            best = next(ranked)[: len(pool)]
            rest = best["score"][1:].mean()
            margins = (best["score"] - rest) / max(1 - rest, 1e-3) - usual
            found[row] = Candidates(best["image"].tolist(), margins, len(pool), few)
    return found


def were_filmed(searched: Iterable[Candidates]) -> bool:
    """Return whether most of these recordings seem to have their twins among the images."""
    margins = [candidates.margins for candidates in searched]
    full = [each for each in margins if len(each) == _KEPT]
    if len(full) < 20:
        return len(margins) >= 4 and bool(np.median([each[0] for each in margins]) > _CLEAR / 3)
    # Among images as alike as digits, twins lead by little, but many recordings can show it: with
    # no twin, the gap below the k-th best score is about 1 / k of the first.
    gaps = -np.diff(full) * np.arange(1, _KEPT)
    return bool(np.median(gaps[:, 0]) > 1.1 * np.median(gaps[:, 1:].mean(1)))


def _ranked(events: Loaded, static: Loaded, groups: Sequence[Group]) -> np.ndarray:
    """Return the best images of each recording in turn. They are computed once, and cached."""
    marks = [
        (events.digests[g.recordings].tolist(), static.digests[g.images].tolist()) for g in groups
    ]
    path = cache_folder() / f"twins-{short_hash((_VERSION, groups, marks))}.bin"
    count = sum(len(group.recordings) for group in groups)
    if not path.is_file() or path.stat().st_size != count * _KEPT * _RANKED.itemsize:
        ranked = np.zeros((count, _KEPT), _RANKED)
        found = likeness(events.values, static.values, groups, _KEPT)
        for row, (images, scores) in zip(ranked, found, strict=True):
            row["image"][: len(images)], row["score"][: len(images)] = images, scores
        # Ranks, and the processes of a comparison, may all get here at once.
        with FileLock(path.with_suffix(".lock")), replacing(path) as partial:
            ranked.tofile(partial)
    return np.fromfile(path, _RANKED).reshape(count, _KEPT)
