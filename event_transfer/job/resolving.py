"""Merge the settings of a recipe, its method, a config file and the caller. The later ones win."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from event_transfer.config import RECIPES, ConfigFile, normalised, read_config
from event_transfer.errors import InputError, check_choice
from event_transfer.job.job import Job
from event_transfer.job.schema import Choice, Config, config_class, validated
from event_transfer.methods import METHODS, Method, PairedMethod
from event_transfer.own import OWN, Own, as_own, loaded
from event_transfer.runs import Run, read_weights

_BOUND = ["model", "size", "norm", "width", "spiking", "neuron", "tau", "threshold", "surrogate"]
_BOUND += ["levels", "time_steps", "framing", "binary", "normalise", "window", "roi"]
# Windows come from few recordings, each with its object in one place and at one distance. They are
# varied more than clips, which takes longer to learn.
_FOR_WINDOWS = {"shift": 6, "rotate": 10.0, "zoom": 0.2, "epochs": 200}
_FOR_UNLABELLED = 1000  # steps more than a recipe's limit, since they join only late in a run


def resolve(recipe: str, file: str | os.PathLike[str] | None, settings: Mapping[str, Any]) -> Job:
    """Return the job, or refuse a setting that would do nothing in it."""
    read, given = read_config(file), normalised(settings.items())
    job = plan(recipe, read, given)
    for name, refusal in job.refusals().items():
        if name in given:
            raise refusal
        # A study's file also has the settings of its other variants.
        if not (read.vary or read.variants) or name not in type(job.config).model_fields:
            raise InputError(f"{read.path}: {refusal}")
    return job


def plan(recipe: str, file: ConfigFile, given: Mapping[str, Any]) -> Job:
    """Return the job, even if it ignores some of the settings. `Job.refusals` lists those."""
    check_choice("recipe", recipe, RECIPES)
    from_recipe: dict[str, Any] = {"recipe": recipe} | read_config(RECIPES[recipe]).settings
    from_file = _file_settings(file, given)
    if "epochs" in from_file | dict(given):  # the recipe's limit would cut them short
        from_recipe.pop("max_steps", None)
    if {"epochs", "max_steps"} & {*from_file, *given}:
        from_recipe.pop("min_steps", None)
    if file.is_saved and {"epochs", "max_steps"} & {*given}:
        from_file.pop("min_steps", None)
    method = _method(from_recipe | from_file | dict(given))
    if file.is_saved and "method" in given:
        from_file = _for_method(from_file, given["method"], method, from_recipe)
    is_given = method.learns_without_labels and (from_file | dict(given)).get("unlabelled")
    if is_given and "max_steps" in from_recipe:
        from_recipe["max_steps"] += _FOR_UNLABELLED
    inherited = _inherited((from_file | dict(given)).get("init"))
    if recipe == "folder" and _has_labelled_windows(inherited | from_file | dict(given)):
        from_recipe |= _FOR_WINDOWS
    values = from_recipe | dict(method.defaults) | inherited | from_file | dict(given)
    if values["recipe"] != recipe:
        raise InputError(
            f"{file.path or 'the setting recipe'} is for {values['recipe']}, not {recipe}"
        )

    kind = config_class(method)
    known = {name: value for name, value in values.items() if name in kind.model_fields}
    config = validated(kind, known, dict.fromkeys(from_file.keys() - given.keys(), file.path))
    chosen = [name for name in from_file if not file.is_saved or name not in known] + [*given]
    job = Job(config, method, {name: getattr(config, name, None) for name in chosen})
    # One fixed setting can fix another, as a network that is an ANN fixes the time steps.
    while changed := {n: x for n, (x, _) in job.fixed().items() if getattr(job.config, n) != x}:
        job = job.updated(**changed)
    # An earlier run's window or region is dropped where this job cannot have one.
    idle = (inherited.keys() & job.unread.keys() & {"window", "roi"}) - {*from_file, *given}
    job = job.updated(**dict.fromkeys(idle))
    job.network.check()
    return job


def saved_job(run: Run, **given: Any) -> Job:
    """Return a run's job, to read its data with. The code of its method and network is not run."""
    saved = read_config(run.path / "config.json").settings
    known = {name: value for name, value in saved.items() if name in Config.model_fields}
    config = validated(Config, known | given, dict.fromkeys(known, run.path / "config.json"))
    check_choice("recipe", config.recipe, RECIPES)
    stand_in = PairedMethod if "protocol" in saved else Method
    return Job(config, METHODS.get(config.method, stand_in))


def _has_labelled_windows(chosen: Mapping[str, Any]) -> bool:
    is_photos_alone = chosen.get("static") and not (chosen.get("events") or chosen.get("data"))
    is_unlabelled = is_photos_alone or str(chosen.get("events_per_class")) == "0"
    return bool(chosen.get("labels") or (chosen.get("window") and not is_unlabelled))


def _inherited(init: Any) -> dict[str, Any]:
    """Return the settings of an earlier run that its weights are bound to."""
    if not isinstance(init, str | os.PathLike):
        return {}
    path = Path(init).expanduser()
    run = Run.open(path.parent if path.is_file() else path)
    described = read_weights(run.weights)[1]["model"]
    saved = read_config(run.path / "config.json").settings | described
    saved["model"] = saved["model"] if described["name"] == OWN else described["name"]
    return {name: saved[name] for name in _BOUND if saved.get(name) is not None}


def _method(values: Mapping[str, Any]) -> type[Method]:
    chosen = {name: values[name] for name in ("recipe", "method") if name in values}
    name = validated(Choice.Settings, chosen, {}).method
    if not isinstance(name, Own):
        check_choice("method", name, METHODS)
        return METHODS[name]
    method = loaded(name, "method")
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"the method {name.label} must be a subclass of event_transfer.Method")
    return method


def _file_settings(file: ConfigFile, given: Mapping[str, Any]) -> dict[str, Any]:
    # A listed variant need give only what it changes.
    listed = [variant.keys() for variant in file.variants] or [{}.keys()]
    varied = file.vary.keys() | min(listed, key=lambda names: len(names - given.keys()))
    if unset := varied - file.settings.keys() - given.keys():
        raise InputError(f"{file.path} varies {min(unset)}: give it to compare, or choose a value")
    # Another data folder replaces the file's folders of both sides.
    return {
        name: value
        for name, value in file.settings.items()
        if not ("data" in given and name in ("events", "static"))
    }


def _for_method(
    saved: dict[str, Any], given: Any, method: type[Method], from_recipe: dict[str, Any]
) -> dict[str, Any]:
    """A saved run lists settings that only came with its method. Another method drops them."""
    known, new = config_class(method).model_fields, as_own(given)
    saved = {name: value for name, value in saved.items() if name in known}
    # The user's method may be given again as the object, or from a file that has moved.
    was = str(saved.get("method")).rpartition(":")[2]
    if was in ((OWN, new.name) if isinstance(new, Own) else (new,)):
        return saved
    old = METHODS.get(str(saved.get("method")), PairedMethod)
    usual = (
        Config.model_construct().model_dump(mode="json")
        | from_recipe
        | {**old.defaults, **old.fixed}
    )
    brought = {name for method in METHODS.values() for name in (*method.defaults, *method.fixed)}
    return {
        name: value
        for name, value in saved.items()
        if not (name in brought and value == usual[name])
    }
