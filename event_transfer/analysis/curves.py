"""What runs logged as they trained, drawn together."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from event_transfer.analysis.figures import add_legend, new_figure, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Chart(NamedTuple):
    """`lines` maps keys of the log to their labels."""

    axis: str
    lines: dict[str, str]
    scale: int = 1


CHARTS = {
    "loss": Chart("training loss", {"loss": "total"}),
    "accuracy": Chart(
        "accuracy (%)",
        {"train_accuracy": "training", "val_accuracy": "validation", "static_accuracy": "static"},
        100,
    ),
    "map": Chart("mAP@50:95 (%)", {"val_map": "validation"}, 100),
    "sliding": Chart("static samples replaced (%)", {"slid": ""}, 100),
    "cka": Chart("CKA of the two streams", {"cka": "paired", "cka_shuffled": "shuffled"}),
    "cka-unslid": Chart(
        "CKA of the samples not slid", {"cka_unslid": "paired", "cka_unslid_shuffled": "shuffled"}
    ),
}


@dataclass(frozen=True)
class Curves:
    """`logs` has each run's records, one for each epoch, by the run's name."""

    logs: Mapping[str, list[dict[str, Any]]]

    def rows(self) -> list[dict[str, Any]]:
        """One for each run and epoch, with a column for each gate."""
        rows = [
            {"run": name}
            | {key: value for key, value in record.items() if not isinstance(value, list)}
            | {f"gate_{t}": gate for t, gate in enumerate(record.get("gates", []), 1)}
            for name, log in self.logs.items()
            for record in log
        ]
        empty = {key: "" for row in rows for key in row}
        return [empty | row for row in rows]

    def warnings(self) -> list[dict[str, Any]]:
        """Each one with the epoch in which it first came."""
        first = {
            (name, warning): record["epoch"]
            for name, log in self.logs.items()
            for record in reversed(log)
            for warning in record.get("warnings", [])
        }
        return [
            {"run": name, "epoch": epoch, "warning": text} for (name, text), epoch in first.items()
        ]

    def figures(self) -> "dict[str, Figure]":
        """Those of `CHARTS` and `gates` that any of the runs has figures for."""
        figures = {name: self._chart(chart) for name, chart in self._charts().items()}
        gated = any(map(_has_gates, self.logs.values()))
        return figures | ({"gates": _gates(self.logs)} if gated else {})

    def _charts(self) -> dict[str, Chart]:
        keys = {key: None for log in self.logs.values() for record in log for key in record}
        charts = {name: chart for name, chart in CHARTS.items() if keys.keys() & chart.lines.keys()}
        if not any(record.get("slid") for log in self.logs.values() for record in log):
            charts = {
                name: c for name, c in charts.items() if name not in ("sliding", "cka-unslid")
            }
        terms = {key: key.removeprefix("loss_") for key in keys if key.startswith("loss_")}
        if len(self.logs) == 1 and len(terms) > 1:
            charts["loss"] = charts["loss"]._replace(lines=charts["loss"].lines | terms)
        return charts

    def _chart(self, chart: Chart) -> "Figure":
        alone = len(self.logs) == 1
        figure, axes = new_figure(height=3.6 + 0.12 * len(self.logs) * len(chart.lines))
        for number, (name, log) in enumerate(self.logs.items()):
            kinds = enumerate(zip(chart.lines.items(), cycle(["-", "--", ":"])))
            for kind, ((key, label), style) in kinds:
                if logged := [record for record in log if key in record]:
                    axes.plot(
                        [record["step"] for record in logged],
                        [record[key] * chart.scale for record in logged],
                        color=f"C{kind if alone else number}",
                        linestyle="-" if alone else style,
                        marker="." if len(logged) < 20 else None,
                        label=", ".join(
                            filter(None, ["" if alone and label else plain(name, 50), label])
                        ),
                    )
        axes.set(xlabel="step", ylabel=chart.axis)
        axes.grid(alpha=0.3)
        add_legend(figure, axes, 4 if alone else 2)
        return figure


def _has_gates(log: list[dict[str, Any]]) -> bool:
    return any(gate != 1 for record in log for gate in record.get("gates", []))


def _gates(logs: Mapping[str, list[dict[str, Any]]]) -> "Figure":
    figure, (course, end) = new_figure(9, ncols=2, sharey=True)
    for number, (name, log) in enumerate(logs.items()):
        if not _has_gates(log):
            continue
        gates = np.array([record["gates"] for record in log])
        course.plot([record["step"] for record in log], gates, f"C{number}", linewidth=0.8)
        steps = range(1, gates.shape[1] + 1)
        end.plot(steps, gates[-1], f"C{number}", marker="o", label=plain(name, 50))
    course.set(xlabel="step", ylabel="weight of the alignment", title="a line for each time step")
    end.set(xlabel="time step", title="at the end")
    end.locator_params("x", integer=True)
    course.grid(alpha=0.3), end.grid(alpha=0.3)
    add_legend(figure, end)
    return figure
