"""Put the analyses of runs on one page."""

import os
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from event_transfer.analysis.curves import Curves
from event_transfer.analysis.landscape import landscape_figure
from event_transfer.analysis.overlays import energy_figure, snr_figure
from event_transfer.analysis.page import Part, Section, write_page
from event_transfer.atomic import new_folder
from event_transfer.errors import InputError
from event_transfer.experiment.analysing import Analysis
from event_transfer.experiment.networks import Model
from event_transfer.progress import say

T = TypeVar("T")
_CAPTIONS = {
    "loss": "The loss, as each epoch's mean.",
    "accuracy": "Accuracy on augmented training batches, and on any validation part.",
    "map": "mAP on the validation part.",
    "sliding": "Sliding: the share of the static stream that was recordings instead.",
    "cka": "How alike the embeddings are, beside chance. A slid sample is its own pair.",
    "cka-unslid": "The same without the slid samples, which drive CKA to 1 by themselves.",
    "warnings": "Warnings during training.",
    "gates": "The learned time coefficients. Near 1, a step's event loss counts for little.",
    "snr": "mAP on the scored images of each signal-to-noise ratio.",
    "energy": "Firing rates, and energy at 4.6 pJ a multiplication and 0.9 pJ an addition.",
    "landscape": "The loss along two random, filter-normalised directions, on one scale.",
    "confusion": "The confusion matrix of the scored samples.",
    "worst": "The classes with the lowest recall.",
    "tsne": "t-SNE of the embeddings. Static images, if any, are triangles, and from training.",
    "cam": "Grad-CAM++: what raised the score that the saved model gave.",
}


def report(
    *runs: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    landscape: bool = False,
    device: str = "auto",
    model: Model | None = None,
) -> Path:
    """Write `index.html`, each figure and each table into the new folder `out`. Return the page.

    An analysis that a run cannot have, as when its data has moved, is left out with the cause.
    """
    if not runs:
        raise InputError("a report needs a run")
    paths = list(dict.fromkeys(map(Path, runs)))
    opened = {
        name: Analysis(path, device=device, model=model)
        for name, path in zip(_short_names(paths), paths, strict=True)
    }
    numbered = (Path(f"report-{number}") for number in count(1))
    folder = next(path for path in numbered if not path.exists()) if out is None else Path(out)
    with new_folder(folder) as partial:
        title = (
            f"Report of {next(iter(opened))}"
            if len(opened) == 1
            else f"Report of {len(opened)} runs"
        )
        write_page(partial, title, _Report(opened).sections(landscape))
    return folder / "index.html"


def _short_names(paths: list[Path]) -> list[str]:
    """Less the folders that all begin and end with, so that a legend has room for the rest."""
    parts = [path.parts or (".",) for path in paths]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while len(paths) > 1 and min(map(len, parts)) > 1 and len({p[end] for p in parts}) == 1:
            parts = [p[rest] for p in parts]
    return [str(Path(*p)) for p in parts]


class _Report:
    def __init__(self, runs: Mapping[str, Analysis]) -> None:
        self.runs, self.left_out = runs, dict[tuple[str, str], list[str]]()

    def sections(self, landscape: bool) -> list[Section]:
        overview = [_overview(name, analysis) for name, analysis in self.runs.items()]
        sections = [
            Section("Results", [Part("results", "", None, overview, overview), *self._snr()]),
            Section("Training", self._curves() + (self._landscapes() if landscape else [])),
            Section("Firing rates and energy", self._energy()),
            *(self._own(number, name) for number, name in enumerate(self.runs, 1)),
        ]
        missing = [
            {"run": name, "analyses": ", ".join(kinds), "cause": cause}
            for (name, cause), kinds in self.left_out.items()
        ]
        for row in missing:
            say("note: {run}: left out {analyses}: {cause}".format_map(row))
        sections.append(Section("Left out", [Part("left-out", "", table=missing)] * bool(missing)))
        return [section for section in sections if section.parts]

    def _attempt(self, name: str, analyse: Callable[[Analysis], T]) -> T | None:
        try:
            return analyse(self.runs[name])
        except InputError as error:
            self.left_out.setdefault((name, str(error)), []).append(analyse.__name__)
            return None

    def _of_all(self, analyse: Callable[[Analysis], T]) -> dict[str, T]:
        return {name: found for name in self.runs if (found := self._attempt(name, analyse))}

    def _curves(self) -> list[Part]:
        curves = Curves({name: analysis.run.records() for name, analysis in self.runs.items()})
        warned = curves.warnings()
        return [
            Part(kind, _CAPTIONS[kind], figure, curves.rows() if kind == "loss" else ())
            for kind, figure in curves.figures().items()
        ] + [Part("warnings", _CAPTIONS["warnings"], table=warned)] * bool(warned)

    def _snr(self) -> list[Part]:
        scores = {
            name: ((a.run.is_finished and a.run.score.detection) or {}).get("by_snr", {})
            for name, a in self.runs.items()
        }
        rows = [{"run": n, "snr": int(s), "map": v} for n in scores for s, v in scores[n].items()]
        return [Part("snr", _CAPTIONS["snr"], snr_figure(scores), rows)] if rows else []

    def _energy(self) -> list[Part]:
        if not (costs := self._of_all(Analysis.energy)):
            return []
        rows = [{"run": name} | row for name in costs for row in costs[name].as_dict()["layers"]]
        totals = [{"run": name} | cost.cells(cost.totals()) for name, cost in costs.items()]
        return [
            Part(
                "energy",
                _CAPTIONS["energy"],
                energy_figure(dict.fromkeys(self.runs) | costs),
                rows,
                totals,
            )
        ]

    def _landscapes(self) -> list[Part]:
        if not (found := self._of_all(Analysis.landscape)):
            return []
        rows = [{"run": name} | row for name in found for row in found[name].rows()]
        return [Part("landscape", _CAPTIONS["landscape"], landscape_figure(found), rows)]

    def _own(self, number: int, name: str) -> Section:
        parts = []

        def add(kind: str, **content: Any) -> None:
            parts.append(Part(f"{kind}-{number}", _CAPTIONS[kind], **content))

        if confusion := self._attempt(name, Analysis.confusion):
            add("confusion", figure=confusion.figure(), numbers=confusion.rows())
            if worst := confusion.worst():
                shown = [row | {"recall": f"{row['recall']:.1%}"} for row in worst]
                add("worst", numbers=worst, table=shown)
        if not self.runs[name].config.detects and (
            found := self._attempt(name, Analysis.embedding)
        ):
            add("tsne", figure=found.figure(), numbers=found.rows())
        if attention := self._attempt(name, Analysis.attention):
            add("cam", figure=attention.figure())
        return Section(name, parts)


def _overview(name: str, analysis: Analysis) -> dict[str, Any]:
    run, config = analysis.run, analysis.config
    return {
        "run": name,
        "folder": os.fspath(run),
        "recipe": config.recipe,
        "method": config.label,
        "model": config.model + ("" if config.spiking else " as an ANN"),
        "T": config.time_steps,
        "seed": config.seed,
        "steps": run.summary["steps"] if run.is_finished else "",
        "score": str(run.score) if run.is_finished else "not finished",
    }
