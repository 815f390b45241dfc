"""The scores of variants that had the same seeds and were scored on the same recordings."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from event_transfer.analysis import tables
from event_transfer.analysis.noise import margin
from event_transfer.atomic import replacing
from event_transfer.runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Settings that say how much data there is, with their names for an axis.
AMOUNTS = {
    "events_per_class": "labelled recordings per class",
    "event_share": "share of the training recordings",
    "static_share": "share of the static images",
}


@dataclass(frozen=True)
class Variant:
    """`settings` are the varied ones, as text. `runs` has one for each seed."""

    settings: dict[str, str]
    runs: list[Run]

    @cached_property
    def accuracies(self) -> list[float]:
        return [run.score.accuracy for run in self.runs]

    @property
    def mean(self) -> float:
        return statistics.mean(self.accuracies)

    @property
    def std(self) -> float:
        return statistics.stdev(self.accuracies) if len(self.runs) > 1 else math.nan

    @property
    def seconds(self) -> float:
        """The median, which one run that had to compile or fill the cache does not move."""
        return statistics.median(run.summary["seconds"] for run in self.runs)


@dataclass(frozen=True)
class Comparison:
    """`print` gives its table."""

    path: Path
    variants: list[Variant]

    @cached_property
    def amount(self) -> str | None:
        """The varied amount of data, if there is one. The plot has it on its x axis."""
        return next((name for name in self.variants[0].settings if name in AMOUNTS), None)

    def rows(self) -> list[dict[str, Any]]:
        """One for each variant, with accuracies in 0..1.

        `difference` is to the best variant with as much data, and `verdict` says whether it exceeds
        the `margin` of the noise.
        """
        return [self._row(variant) for variant in self.variants]

    def figure(self) -> "Figure":
        from event_transfer.analysis import plots

        score = self.variants[0].runs[0].score
        label = f"{score.measure} (%) on {score.scored}"
        if "protocol" not in self.variants[0].settings:
            label += score.caveat.replace(" (", "\n(")
        if self.amount is None:
            return plots.side_by_side(self.variants, label)
        return plots.against(self.variants, self.amount, AMOUNTS[self.amount], label)

    def save(self) -> None:
        """Write results.md, results.csv and results.png."""
        with replacing(self.path / "results.md") as partial:
            text = f"{self._title()}\n\n{tables.as_markdown(self._cells())}\n"
            partial.write_text(text, encoding="utf-8")
        with replacing(self.path / "results.csv") as partial:
            tables.write_csv(partial, self.rows())
        with replacing(self.path / "results.png") as partial:
            self.figure().savefig(partial, format="png", dpi=150)

    def __str__(self) -> str:
        return f"{self._title()}\n{tables.as_text(self._cells())}"

    def _row(self, variant: Variant) -> dict[str, Any]:
        score, best = variant.runs[0].score, max(self._rivals(variant), key=lambda v: v.mean)
        difference = variant.mean - best.mean
        trials = score.detection["boxes"] if score.detection else score.recordings
        noise = margin(variant.accuracies, best.accuracies, trials)
        verdict = "worse" if -difference > noise else "within the noise"
        if variant is best:
            verdict, noise = "best", math.nan
        elif math.isnan(noise):
            verdict = "one seed cannot tell"
        return variant.settings | {
            "mean": variant.mean,
            "std": variant.std,
            "min": min(variant.accuracies),
            "max": max(variant.accuracies),
            "seeds": len(variant.runs),
            "steps": variant.runs[0].summary["steps"],
            "seconds": variant.seconds,
            "difference": difference,
            "margin": noise,
            "verdict": verdict,
            "part": score.part,
            "recordings": score.recordings,
            "simulated": score.simulated,
            "twins": score.twins,
        }

    def _rivals(self, variant: Variant) -> list[Variant]:
        """Those with as much data. Where nothing else varies, all."""
        amounts = variant.settings.keys() & AMOUNTS.keys()
        if amounts == variant.settings.keys():
            return self.variants
        wanted = {name: variant.settings[name] for name in amounts}
        return [other for other in self.variants if wanted.items() <= other.settings.items()]

    def _title(self) -> str:
        runs = self.variants[0].runs
        seeds = ", ".join(str(run.read("config.json")["seed"]) for run in runs)
        return f"{runs[0].score.measure} (%) on {runs[0].score.scored}; seeds {seeds}"

    def _cells(self) -> list[dict[str, str]]:
        def spread(value: float) -> str:
            return "" if math.isnan(value) else f" ± {100 * value:.2f}"

        cells = []
        for variant, row in zip(self.variants, self.rows(), strict=True):
            gap = f"{100 * row['difference']:+.2f}{spread(row['margin'])}: "
            against = row["verdict"] if row["verdict"] == "best" else gap + row["verdict"]
            cells.append(
                variant.settings
                | {
                    "mean ± std": f"{100 * row['mean']:.2f}{spread(row['std'])}",
                    "steps": f"{row['steps']:,}",
                    "time": f"{row['seconds']:,.0f} s",
                    "against the best": against + variant.runs[0].score.caveat,
                }
            )
        return cells
