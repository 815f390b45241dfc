import csv
import math

import pytest
from scipy import stats

from event_transfer.analysis import Comparison, Variant
from event_transfer.analysis.noise import margin
from event_transfer.runs import Run


@pytest.fixture
def variant(tmp_path_factory):
    def make(accuracies, recordings=5000, twins="held out", **settings):
        runs = [Run(tmp_path_factory.mktemp("run")) for _ in accuracies]
        for seed, (run, accuracy) in enumerate(zip(runs, accuracies, strict=True)):
            scored = {"test_accuracy": accuracy, "test_recordings": recordings, "twins": twins}
            rest = {"simulated": True, "steps": 9, "seconds": 10 if seed else 500}
            run.write("summary.json", scored | rest)
            run.write("config.json", {"seed": seed})
        return Variant(settings, runs)

    return make


def test_with_many_recordings_the_margin_is_that_of_a_paired_t_test():
    first, second = [0.91, 0.85, 0.88], [0.90, 0.82, 0.87]
    low, high = stats.ttest_rel(first, second).confidence_interval()
    assert margin(first, second, 10**12) == pytest.approx((high - low) / 2)


def test_seeds_that_agree_on_few_recordings_prove_nothing():
    assert margin([0.5] * 3, [0.5] * 3, 200) == pytest.approx(0.098, abs=1e-3)
    assert math.isnan(margin([0.9], [0.1], 200))


def test_each_variant_is_judged_against_the_best_with_as_many_labels(variant, tmp_path):
    variants = [
        variant([0.50, 0.52, 0.54], method="a", events_per_class="10"),
        variant([0.80, 0.81, 0.82], method="b", events_per_class="10"),
        variant([0.90, 0.92, 0.91], method="a", events_per_class="none"),
        variant([0.91, 0.90, 0.91], method="b", events_per_class="none"),
    ]
    comparison = Comparison(tmp_path, variants)
    rows = comparison.rows()
    assert [row["verdict"] for row in rows] == ["worse", "best", "best", "within the noise"]
    figures = [rows[0][key] for key in ("mean", "std", "difference", "seconds")]
    assert figures == pytest.approx([0.52, 0.02, -0.29, 10])
    assert "52.00 ± 2.00" in str(comparison)
    assert "5,000 simulated recordings; seeds 0, 1, 2" in str(comparison)
    axes = comparison.figure().axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["10", "all"]
    assert list(axes.containers[1][0].get_ydata()) == pytest.approx([81, 90.667], abs=1e-3)


def test_one_seed_gives_no_verdict_and_a_leak_is_labelled(variant, tmp_path):
    variants = [variant([0.1], kt="0"), variant([0.9], twins="overlapping", kt="1")]
    _, _, first, second = str(Comparison(tmp_path, variants)).splitlines()
    assert first.endswith("-80.00: one seed cannot tell")
    assert "overlapping protocol" in second


def test_names_stay_text(variant, tmp_path):
    names = ["=1+1", "a|b <i>$\\x$ *c*", "Größe"]
    Comparison(tmp_path, [variant([0.5, 0.6], static=name) for name in names]).save()
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        assert [row["static"] for row in csv.DictReader(file)] == ["'=1+1", *names[1:]]
    assert r"| a\|b \<i\>\$\\x\$ \*c\* |" in (tmp_path / "results.md").read_text("utf-8")
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
