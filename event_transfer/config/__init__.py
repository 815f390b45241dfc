"""The settings of a run: their schema, and where their values come from."""

from event_transfer.config.layers import RECIPES, resolve
from event_transfer.config.reading import (
    known,
    parse_assignments,
    parse_variations,
    read_settings,
    read_variants,
    read_variations,
)
from event_transfer.config.schema import DETECTION_RECIPES, IMAGE_RECIPES, Config, first_change

__all__ = [
    "DETECTION_RECIPES",
    "IMAGE_RECIPES",
    "RECIPES",
    "Config",
    "first_change",
    "known",
    "parse_assignments",
    "parse_variations",
    "read_settings",
    "read_variants",
    "read_variations",
    "resolve",
]
