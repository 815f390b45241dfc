"""Train variants over seeds, and never repeat a run that has finished."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock, Timeout

from event_transfer.analysis import Comparison, Variant
from event_transfer.atomic import replacing
from event_transfer.config import Config, known, read_variations
from event_transfer.errors import InputError, reading
from event_transfer.experiment.sources import request
from event_transfer.experiment.training import check_request, train
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.runs.folder import check_free

_RECORD = "comparison.json"
# Variants that differ in these would be scored on different recordings.
_FIXED = {"recipe", "data", "events", "split", "split_seed", "test_share", "val_share", "score_on"}


@dataclass(frozen=True)
class _Plan:
    """One variant. `arguments` are `train`'s, `varied` is for people, and `config` is resolved."""

    arguments: dict[str, Any]
    varied: dict[str, str]
    config: Config

    @property
    def name(self) -> str:
        return ",".join(f"{key}={quote(value, '')}" for key, value in sorted(self.varied.items()))


def compare(
    recipe: str,
    vary: Mapping[str, Sequence[Any]] | None = None,
    *,
    seeds: int = 3,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Comparison:
    """Train every combination of the values in `vary`, each with `seeds` seeds from `seed` on.

    `config` and `settings` are as for `train`, and the file's `[vary]` adds to `vary`. The same
    call goes on where an earlier one stopped, and several processes share out its runs.
    """
    if seeds < 1:
        raise InputError(f"seeds must be at least 1; got {seeds}")
    plans = _plan(recipe, config, known(settings.items()), known((vary or {}).items()))
    folder = _default_folder(plans) if out is None else Path(out)
    _claim(folder, plans)
    first = plans[0].config.seed
    runs = {
        folder / plan.name / f"seed-{seed}": plan.arguments | {"seed": seed}
        for seed, plan in product(range(first, first + seeds), plans)
    }
    # First the runs that no other process has taken, then wait for the rest.
    for patience in (0, -1):
        for number, (path, arguments) in enumerate(runs.items(), 1):
            with suppress(Timeout), FileLock(path.with_name(f".{path.name}.lock"), patience):
                if not path.exists():
                    say(f"run {number} of {len(runs)}: {path.relative_to(folder)}")
                    _train_whole(path, arguments)
                _check_same_split(folder, Run.open(path))

    variants = [
        Variant(plan.varied, [Run(path) for path in runs if path.parent.name == plan.name])
        for plan in plans
    ]
    comparison = Comparison(folder, variants)
    with FileLock(folder / ".lock"):
        comparison.save()
    return comparison


def _plan(
    recipe: str,
    file: str | os.PathLike[str] | None,
    settings: dict[str, Any],
    vary: dict[str, Any],
) -> list[_Plan]:
    """Every variant is checked here, so that no mistake waits for its turn."""
    if both := vary.keys() & settings.keys():
        raise InputError(f"{min(both)} is both set and varied")
    from_file = {} if file is None else read_variations(Path(file))
    vary = {name: values for name, values in from_file.items() if name not in settings} | vary
    if not vary:
        raise InputError("nothing to compare: give --vary KEY=A,B, or a config file with [vary]")
    for name, values in vary.items():
        if name == "seed":
            raise InputError("seed cannot be varied: give their number as --seeds")
        if name in _FIXED:
            raise InputError(f"{name} cannot be varied: all variants are scored on one split")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"{name} needs a list of values to vary; got {values!r}")

    plans: list[_Plan] = []
    for values in product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        asked = request(recipe, file, settings | chosen)
        check_request(asked)
        if asked.datasets or not isinstance(asked.model, str):
            raise InputError(
                "compare cannot tell later whether an object has changed: give folders for the "
                "data, and FILE.py:FUNCTION for a network of your own"
            )
        dumped = asked.config.model_dump(mode="json")
        varied = {name: _text(dumped.get(name)) for name in vary}
        plan = _Plan({"recipe": recipe, "config": file} | settings | chosen, varied, asked.config)
        if any(plan.name == other.name for other in plans):
            raise InputError(f"the variant {plan.name} is listed twice")
        plans.append(plan)
    return plans


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _identity(config: Config) -> dict[str, Any]:
    """What makes two runs of one seed the same."""
    folders = {name: getattr(config, name) for name in ("data", "events", "static")}
    absolute = {name: path and path.resolve() for name, path in folders.items()}
    return config.model_copy(update=absolute).model_dump(mode="json", exclude={"seed", "device"})


def _default_folder(plans: list[_Plan]) -> Path:
    """Named by all settings, so that the same command finds it again."""
    text = json.dumps([(plan.name, _identity(plan.config)) for plan in plans])
    digest = hashlib.sha256(text.encode()).hexdigest()[:6]
    return Path("runs", f"{plans[0].config.recipe}-compare-{digest}")


def _claim(folder: Path, plans: list[_Plan]) -> None:
    """Record each variant's settings, or refuse a folder whose finished runs had others."""
    if not (folder / ".lock").exists() and not (folder / _RECORD).exists():
        check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        record = _read_record(folder)
        for plan in plans:
            now, before = _identity(plan.config), record["variants"].get(plan.name, {})
            changed = [name for name in before.keys() & now.keys() if before[name] != now[name]]
            if changed and any((folder / plan.name).glob("seed-*[0-9]")):
                raise InputError(
                    f"{folder} holds runs with {(name := min(changed))} = {before[name]}, "
                    f"not {now[name]}: choose another --out"
                )
            record["variants"][plan.name] = now
        _write_record(folder, record)


def _train_whole(path: Path, arguments: dict[str, Any]) -> None:
    """A run gets its name only once it has finished."""
    partial = path.with_name(f"{path.name}.partial")
    if partial.exists():
        shutil.rmtree(partial)
    say(str(train(out=partial, **arguments).score))
    partial.rename(path)


def _check_same_split(folder: Path, run: Run) -> None:
    """Files may have come or gone since the first run."""
    names = run.read("splits.json")["events"][run.score.part]
    digest = hashlib.sha256(json.dumps(names).encode()).hexdigest()
    with FileLock(folder / ".lock"):
        record = _read_record(folder)
        if "scored" not in record:
            _write_record(folder, record | {"scored": digest})
        elif record["scored"] != digest:
            raise InputError(
                f"{run.path} was scored on other recordings than the first run in {folder}: "
                "the data has changed, so choose another --out"
            )


def _read_record(folder: Path) -> dict[str, Any]:
    with reading(path := folder / _RECORD):
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {"variants": {}}


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    with replacing(folder / _RECORD) as partial:
        partial.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
