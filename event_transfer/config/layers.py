"""A recipe, its method, a config file and the caller each give some settings. The later win."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from event_transfer.config.methods import METHOD_SETTINGS
from event_transfer.config.reading import known, read_settings, read_variants, read_variations
from event_transfer.config.schema import Config, validate
from event_transfer.errors import InputError, check_choice

RECIPES = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("recipes/*.toml"))}


def resolve(
    recipe: str, file: str | os.PathLike[str] | None, settings: Mapping[str, Any]
) -> Config:
    check_choice("recipe", recipe, RECIPES)
    given = known(settings.items())
    from_file = {} if file is None else _file_settings(recipe, Path(file), given)
    from_recipe, chosen = {"recipe": recipe} | read_settings(RECIPES[recipe]), from_file | given
    if "epochs" in chosen:  # the recipe's limit would cut them short
        from_recipe.pop("max_steps", None)
    method = str((from_recipe | chosen).get("method"))
    values = from_recipe | METHOD_SETTINGS.get(method, {}) | chosen
    if values["recipe"] != recipe:
        raise InputError(f"{file or 'the setting recipe'} is for {values['recipe']}, not {recipe}")
    config = validate(values, dict.fromkeys(from_file.keys() - given.keys(), file))
    # An ANN would give the same answer at every step of an image.
    still = config.of_images and not config.spiking
    return config.model_copy(update={"time_steps": 1}) if still else config


def _file_settings(recipe: str, file: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Less those that belong to a data folder or a method that the caller has replaced."""
    values = read_settings(file)
    # A listed variant need give only what it changes.
    listed = [variant.keys() for variant in read_variants(file)] or [{}.keys()]
    varied = read_variations(file).keys() | min(listed, key=lambda names: len(names - given.keys()))
    if unset := varied - values.keys() - given.keys():
        raise InputError(f"{file} varies {min(unset)}: give it to compare, or choose a value")
    if "data" in given:
        values |= {"events": None, "static": None}
    was = values.get("method")
    if file.suffix.lower() == ".json" and was and given.get("method", was) != was:
        # A saved run lists every setting. Those that only came with its method go with it.
        usual = resolve(recipe, None, {"method": was, "teacher": values.get("teacher")})
        for name in {name for settings in METHOD_SETTINGS.values() for name in settings}:
            if values.get(name) == getattr(usual, name):
                del values[name]
    return values
