"""Train variants over seeds, and never repeat a run that has finished."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from event_transfer import ranks
from event_transfer.analysis import Comparison, Variant
from event_transfer.config import normalised, read_config
from event_transfer.data.cache import short_hash
from event_transfer.errors import InputError
from event_transfer.job import first_change
from event_transfer.own import OWN
from event_transfer.progress import say
from event_transfer.runs import Run
from event_transfer.runs.claiming import check_free
from event_transfer.training.narration import saying_how_to_go_on
from event_transfer.training.running import train_in_place
from event_transfer.workflows.variants import Plan, check_data_differs, check_scored, plan_variants

_LOCKS = ".locks"  # it also marks a folder as a comparison's
_IDENTITY = "variant.json"
_INPUTS = {name: name for name in ("recordings", "images", "unlabelled recordings", "labels")}
_INPUTS["network files"] = "code or objects of your own, or another teacher"
_INPUTS["imports"] = "code in the modules that your files import"


def compare(
    recipe: str,
    vary: Mapping[str, Sequence[Any]] | None = None,
    *,
    variants: Sequence[Mapping[str, Any]] = (),
    seeds: int = 3,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Comparison:
    """Train every combination of the values in `vary`, each with `seeds` seeds from `seed` on.

    Each combination is joined with each of `variants`, for settings that go together. `config` and
    `settings` are as for `train`, and the file may have `[vary]` and `[[variant]]`. A setting must
    be read by at least one variant. The same call continues where an earlier one stopped, and
    several processes share out its runs.
    """
    if seeds < 1:
        raise InputError(f"seeds must be at least 1; got {seeds}")
    if ranks.were_launched():
        raise InputError("compare needs no torchrun: start it once for each --device")
    file, settings = read_config(config), normalised(settings.items())
    listed = [normalised(variant.items()) for variant in variants] or file.variants
    plans = plan_variants(recipe, file, settings, normalised((vary or {}).items()), listed)
    check_scored(plans[0].job)
    check_data_differs(plans)
    # Variants that do the same work share the runs of the first of them.
    doing = {plan.work: plan for plan in reversed(plans)}
    distinct = [plan for plan in plans if doing[plan.work] is plan]
    for plan in plans:
        if (first := doing[plan.work]) is not plan:
            say(f"{plan.name} reads the same settings as {first.name}, and shares its runs")
    identities = {plan.name: plan.identity() for plan in distinct}
    folder = _default_folder(plans[0], config, settings) if out is None else Path(out)
    if not (folder / _LOCKS).is_dir():
        check_free(folder)
        (folder / _LOCKS).mkdir(parents=True, exist_ok=True)

    numbers = range(plans[0].job.config.seed, plans[0].job.config.seed + seeds)
    runs = {folder / p.name / f"seed-{seed}": (p, seed) for seed, p in product(numbers, distinct)}
    for path in filter(Path.exists, runs):
        _check_finished(path, identities[path.parent.name])
    # First the runs that no other process has taken, then wait for the rest.
    for patience, (number, (path, (plan, seed))) in product((0, -1), enumerate(runs.items(), 1)):
        with suppress(Timeout), FileLock(folder / _LOCKS / f"{plan.name},{seed}", patience):
            if not path.exists():
                say(f"run {number} of {len(runs)}: {path.relative_to(folder)}")
                with saying_how_to_go_on("run the same command again"):
                    _train_one(path, plan, seed, identities[plan.name])
            _check_finished(path, identities[plan.name])

    finished = [
        Variant(plan.varied, [Run(path) for path in runs if runs[path][0] is doing[plan.work]])
        for plan in plans
    ]
    comparison = Comparison(folder, finished)
    with FileLock(folder / _LOCKS / "results"):
        comparison.save()
    return comparison


def _default_folder(plan: Plan, file: object, settings: Mapping[str, Any]) -> Path:
    """Return one folder for all calls that differ only in their seeds, device or varied values."""
    fixed = sorted(
        (name, plan.job.own_parts[name].label if name in plan.job.own_parts else str(value))
        for name, value in settings.items()
        if name not in ("seed", "device", "download")
    )
    mark = short_hash([str(file), fixed, sorted(plan.varied)])[:6]
    return Path("runs", f"{plan.job.config.recipe}-compare-{mark}")


def _train_one(path: Path, plan: Plan, seed: int, identity: dict[str, Any]) -> None:
    if plan.identity() != identity:
        raise InputError(f"the data or a network has changed since {path.parents[1]} was begun")
    run = train_in_place(path, plan.job.updated(seed=seed))
    run.write(_IDENTITY, identity)
    say(str(run.score))
    run.path.rename(path)


def _check_finished(path: Path, identity: dict[str, Any]) -> None:
    """Refuse a run that was trained otherwise, since it must not share a row with the rest."""
    # Format 1 has no imports, and it names a user's file where the part's name is now enough.
    saved = {"imports": identity["imports"]} | {
        name: re.sub(r"^.*\.py:", f"{OWN} ", value)
        if name in ("model", "teacher") and value
        else value
        for name, value in Run.open(path).read(_IDENTITY).items()
    }
    if found := first_change(saved, identity):
        name, value = found
        change = (
            f"other {_INPUTS[name]}"
            if name in _INPUTS
            else f"{name} = {value}, not {identity[name]}"
        )
        raise InputError(f"{path} was trained with {change}: choose another --out")
