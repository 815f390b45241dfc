"""The figures of a comparison. Markers are means, and bars span the seeds."""

import textwrap
from collections import defaultdict
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from event_transfer.analysis.comparison import Variant


def side_by_side(variants: "list[Variant]", accuracy_label: str) -> Figure:
    names = _names(variants)
    height = 0.2 + 0.2 * max(name.count("\n") + 1 for name in names)
    figure = Figure((8, 1 + height * len(variants)), layout="constrained")
    axes, places = figure.subplots(), range(len(variants))
    means, spans = _percent(variants)
    axes.errorbar(means, places, xerr=spans, fmt="o", capsize=3)
    axes.set_yticks(places, names, parse_math=False)
    axes.set(xlabel=accuracy_label, ylim=(len(variants) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure


def against(
    variants: "list[Variant]", amount: str, amount_label: str, accuracy_label: str
) -> Figure:
    """A line over the values of `amount` for each choice of the other settings."""
    figure = Figure((7, 4.2), layout="constrained")
    axes, lines = figure.subplots(), defaultdict(list)
    for name, variant in zip(_names(variants, leaving=amount), variants, strict=True):
        lines[name].append(variant)
    values = sorted(
        {variant.settings[amount] for variant in variants},
        key=lambda value: float(value.replace("none", "inf")),
    )
    for marker, (name, line) in zip(cycle("osD^v"), lines.items()):
        line.sort(key=lambda variant: values.index(variant.settings[amount]))
        axes.errorbar(range(len(line)), *_percent(line), marker=marker, capsize=3, label=name)
    axes.set_xticks(range(len(values)), [value.replace("none", "all") for value in values])
    axes.set(xlabel=amount_label, ylabel=accuracy_label)
    axes.grid(alpha=0.3)
    for text in axes.legend().get_texts() if len(lines) > 1 else ():
        text.set_parse_math(False)
    return figure


def _percent(variants: "list[Variant]") -> tuple[np.ndarray, np.ndarray]:
    """The means, and how far below and above them the seeds reach."""
    scores = 100 * np.array([variant.accuracies for variant in variants])
    means = scores.mean(1)
    return means, np.abs([scores.min(1), scores.max(1)] - means)


def _names(variants: "list[Variant]", leaving: str = "") -> list[str]:
    """By the settings that tell them apart."""
    keys = [key for key in variants[0].settings if key != leaving]
    keys = [key for key in keys if len({v.settings[key] for v in variants}) > 1] or keys
    return [
        textwrap.fill(", ".join(f"{key} = {v.settings[key]}" for key in keys), 40) for v in variants
    ]
