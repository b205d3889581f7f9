"""Several models on one data set: the table, the verdict and the chart."""

import dataclasses
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from tfgnn_agg import model_names
from tfgnn_agg.reports import pages
from tfgnn_agg.reports.estimates import Estimate, Trial, estimate

_OURS = (*model_names.AGGREGATORS, *model_names.PAPER_MODELS)
_CONTROL_OF = {"mask": ("mask-constant", "Learning the mask"), "goat": ("goat-random", "Sorting the neighbours")}
_COLORS = {"aggregator": pages.BLUE, "control": pages.ORANGE, "baseline": pages.GREY}


@dataclasses.dataclass(frozen=True)
class Row:
    """One model's means over its seeds."""

    model: str
    kind: str
    validation: float
    test: Estimate
    seconds: float
    epochs: float


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `str()` gives the table and the verdict.

    Attributes:
        metric: The key of the metric, such as "accuracy".
        trials: For each model, a trial for each seed.
        epochs: The most epochs that any run was allowed.
        path: The HTML page.
        failures: For each model that could not be trained, why.
    """

    metric: str
    trials: Mapping[str, Sequence[Trial]]
    epochs: int
    path: Path
    failures: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        """The models, best on validation rows first."""
        rows = [
            Row(
                model,
                "aggregator" if model in _OURS else "control" if model in model_names.CONTROLS else "baseline",
                statistics.fmean(trial.validation for trial in trials),
                estimate(trials),
                statistics.fmean(trial.seconds for trial in trials),
                statistics.fmean(trial.epochs for trial in trials),
            )
            for model, trials in self.trials.items()
        ]
        return sorted(rows, key=lambda row: -row.validation)

    @property
    def verdict(self) -> list[str]:
        """Sentences, the main one first. Validation rows pick who is compared; test rows only measure the gap."""
        ranking = [row.model for row in self.rows]
        ours, baseline = _first(ranking, _OURS), _first(ranking, model_names.BASELINES)
        sentences = []
        if ours and baseline:
            outcomes = (f"{ours} beats the best baseline, {baseline}", f"A baseline wins: {baseline} beats {ours}")
            tie = f"No clear winner between {ours} and the best baseline, {baseline}"
            sentences.append(self._judge(ours, baseline, *outcomes, tie))
        elif len(ranking) > 1:
            first, second = ranking[:2]
            outcomes = (f"{first} beats {second}", f"{first} led on validation rows, but {second} beats it")
            sentences.append(self._judge(first, second, *outcomes, f"No clear winner between {first} and {second}"))
        for model, (control, what) in _CONTROL_OF.items():
            if model in ranking and control in ranking:
                outcomes = (f"{what} helps: {model} beats {control}", f"{what} hurts: {control} beats {model}")
                sentences.append(self._judge(model, control, *outcomes, f"{what} makes no clear difference"))
        on_edges = _first(ranking, set(ranking) - {"mlp"})
        if "mlp" in ranking and on_edges:
            outcomes = (f"The edges help: {on_edges} beats mlp", f"The edges do not help: mlp beats {on_edges}")
            tie = f"The edges bring {on_edges} no clear gain over mlp, which ignores them"
            sentences.append(self._judge(on_edges, "mlp", *outcomes, tie))
        sentences += [f"{model} is left out. {reason}" for model, reason in self.failures.items()]
        cut_short = [model for model in ranking if all(trial.epochs == self.epochs for trial in self.trials[model])]
        if cut_short:
            sentences.append(f"These used all {self.epochs} epochs and might gain from more: {', '.join(cut_short)}.")
        return sentences

    def __str__(self) -> str:
        test = f"test {pages.metric_name(self.metric)} (95%)"
        lines = [f"{'model':<15}{'validation':>10}{test:>22}{'epochs':>8}{'s a run':>9}"]
        for row in self.rows:
            figures = f"{row.validation:>10.3f}{format(row.test, '.3f'):>22}{row.epochs:>8.0f}{row.seconds:>9.1f}"
            lines.append(f"{row.model:<15}{figures}")
        return "\n".join([*lines, "", *self.verdict, "", f"Report: {self.path}"])

    def _judge(self, model: str, other: str, wins: str, loses: str, tie: str) -> str:
        gap = estimate(self.trials[model], minus=self.trials[other])
        metric = f"test {pages.metric_name(self.metric)}"
        # Three decimals would show a clear gap between two near-perfect models as 0.000.
        digits = f".{min(max(3, 1 - math.floor(math.log10(abs(gap.mean) or 1))), 6) if gap.is_clear else 3}f"
        if gap.is_clear:
            return f"{wins if gap.mean > 0 else loses}, by {Estimate(abs(gap.mean), gap.margin):{digits}} in {metric}."
        why = "is within the noise" if math.isfinite(gap.margin) else "cannot be judged from so few seeds or test rows"
        return f"{tie}: the gap of {gap:+{digits}} in {metric} {why}."


def write_comparison_report(comparison: Comparison, *, title: str, summary: str = "") -> None:
    """Writes the page to `comparison.path`. `summary` describes the data, as preformatted text."""
    with pages.plot_style():
        chart = _chart(comparison)
        pages.write_page(
            comparison.path, "comparison.html", title=title, comparison=comparison, chart=chart, summary=summary
        )


def _first(ranking: Sequence[str], among: Iterable[str]) -> str | None:
    return next((model for model in ranking if model in among), None)


def _chart(comparison: Comparison) -> Figure:
    rows = comparison.rows
    figure = Figure(figsize=(9, 0.9 + 0.26 * len(rows)))
    scores, times = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    for place, row in enumerate(rows):
        color = _COLORS[row.kind]
        margin = row.test.margin if math.isfinite(row.test.margin) else None
        scores.errorbar(row.test.mean, place, xerr=margin, fmt="o", color=color, label=row.kind)
        seeds = [trial.test for trial in comparison.trials[row.model]]
        scores.plot(seeds, [place] * len(seeds), "|", color=pages.INK, markersize=6, zorder=3)
        times.barh(place, row.seconds, height=0.55, color=color)
    scores.set_yticks(range(len(rows)), [row.model for row in rows])
    scores.invert_yaxis()
    scores.grid(axis="x", color="#e6e9ed")
    scores.set_title(f"Test {pages.metric_name(comparison.metric)}: mean, 95% interval and each seed")
    times.set_title("Seconds a run")
    kinds = dict(zip(*reversed(scores.get_legend_handles_labels()), strict=True))
    figure.legend(kinds.values(), kinds.keys(), loc="outside lower center", ncols=len(kinds))
    return figure
