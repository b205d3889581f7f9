"""Why one node or graph got its prediction: the findings, their text and their page."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tfgnn_agg.reports import drawings, pages
from tfgnn_agg.reports.drawings import LayerView, Node

_LISTED_EDGES = 5
_SIGNIFICANCE = 0.05
_NEGLIGIBLE = 0.001  # As a change of probability.


@dataclasses.dataclass(frozen=True)
class Edge:
    """A message from one node to another. Both are positions in `Explanation.nodes`.

    `score` is its mask or attention weight relative to the other edges' (1 is average), or None without a ranking.
    """

    sender: int
    receiver: int
    score: float | None


@dataclasses.dataclass(frozen=True)
class Removal:
    """The prediction with edges taken away: the predicted class's probability, or the value.

    Attributes:
        before: With every edge.
        counts: How many edges were removed.
        ranked: `[counts]`, without the top-ranked edges. None if the model does not rank them.
        random: `[rankings, counts]`, without the top edges of each of several random rankings.
    """

    before: float
    counts: Sequence[int]
    ranked: np.ndarray | None
    random: np.ndarray

    @property
    def ranked_move(self) -> float | None:
        """How far the prediction moves either way, as a mean over the counts."""
        return None if self.ranked is None else float(np.abs(self.ranked - self.before).mean())

    @property
    def random_moves(self) -> np.ndarray:
        return np.abs(self.random - self.before).mean(axis=1)  # [rankings]


@dataclasses.dataclass(frozen=True)
class Explanation:
    """The result of `explain`. `str()` gives a summary.

    Attributes:
        subject: Such as "Node 35".
        model: The model's name.
        predicted: The predicted class, or None for a regression.
        label: The subject's label, if it has one.
        num_edges: The number of edges into the node, or in the graph.
        edges: The first of them by rank, as many as can be drawn.
        nodes: Their ends.
        center: The position of the explained node in `nodes`, or None for a graph.
        layers: What each convolution did with `edges`.
        removal: The test of the ranking.
        path: The HTML page.
    """

    subject: str
    model: str
    predicted: str | None
    label: str | None
    num_edges: int
    edges: Sequence[Edge]
    nodes: Sequence[Node]
    center: int | None
    layers: Sequence[LayerView]
    removal: Removal
    path: Path

    @property
    def measure(self) -> str:
        return "the predicted value" if self.predicted is None else "the predicted class's probability"

    @property
    def headline(self) -> str:
        before = self.removal.before
        prediction = f"{before:.4g}" if self.predicted is None else f"{self.predicted} (probability {before:.3f})"
        label = "" if self.label is None else f" Its label is {self.label}."
        return f"{self.subject}: {self.model} predicts {prediction}.{label}"

    @property
    def verdict(self) -> str:
        """Whether the ranking is borne out by removing edges."""
        if not self.num_edges:
            return "It receives no edges, so the prediction rests on its own features."
        ranked, random = self.removal.ranked_move, self.removal.random_moves
        if self.num_edges == 1:
            return f"It receives one edge. Removing that moves {self.measure} by {random.mean():.3g}."
        largest = max(ranked or 0, random.max())
        if not largest or (self.predicted is not None and largest < _NEGLIGIBLE):
            moves = f"moves {self.measure} by less than {_NEGLIGIBLE}" if largest else f"does not move {self.measure}"
            return f"Removing up to {max(self.removal.counts):,} of its {self.num_edges:,} edges {moves}."
        if ranked is None:
            return (
                f"{self.model} has no mask or attention that tells these edges apart, so there is no ranking to test. "
                f"Removing random ones moves {self.measure} by {random.mean():.3g}."
            )
        beaten = int(np.sum(ranked > random))
        if (1 + len(random) - beaten) / (1 + len(random)) <= _SIGNIFICANCE:
            conclusion = "so the ranking says something about this prediction"
        else:
            conclusion = "which chance could do too: read the pictures as a description of the layers, not as a cause"
        return (
            f"Removing the top-ranked edges moves {self.measure} by {ranked:.3g}, and as many random ones by "
            f"{random.mean():.3g}. That is further than {beaten} of {len(random)} random rankings, {conclusion}."
        )

    def __str__(self) -> str:
        lines = [self.headline]
        listed = [edge for edge in self.edges[:_LISTED_EDGES] if edge.score is not None]
        if listed:
            lines.append(f"Top-ranked of its {self.num_edges:,} edges (1 is the average weight):")
            lines += [f"  {e.score:5.2f}  {self.nodes[e.sender].name} -> {self.nodes[e.receiver].name}" for e in listed]
        return "\n".join([*lines, self.verdict, f"Report: {self.path}"])


def write_explanation(explanation: Explanation) -> None:
    """Writes the page to `explanation.path`."""
    ends = np.array([(edge.sender, edge.receiver) for edge in explanation.edges], int).reshape(-1, 2)
    with pages.plot_style():
        drawing = drawings.Drawing(explanation.nodes, ends, explanation.center, explanation.predicted)
        pages.write_page(
            explanation.path,
            "explanation.html",
            title=f"{explanation.subject}, explained",
            explanation=explanation,
            overview=_overview(explanation, drawing, ends) if len(ends) else None,
            layers=[(view, drawings.layer_figure(view, drawing)) for view in explanation.layers],
            edge_name=drawing.edge_name,
            max_rows=drawings.MAX_ROWS,
        )


def _overview(explanation: Explanation, drawing: drawings.Drawing, ends: np.ndarray) -> Figure:
    figure = Figure(figsize=(9, 3.9))
    picture, test = figure.subplots(1, 2, width_ratios=(5, 4))
    removal = explanation.removal
    drawing.draw(picture, ends, np.arange(len(ends), 0, -1) * (removal.ranked is not None), named=True)
    drawing.add_legend(picture)
    shown = f"{len(ends)} of {explanation.num_edges:,} edges" if len(ends) < explanation.num_edges else "All edges"
    picture.set_title(shown + ("" if removal.ranked is None else ", thicker for a higher rank"))

    counts = [0, *removal.counts]
    random = np.insert(removal.random, 0, removal.before, axis=1)
    test.plot(counts, random.T, color=pages.GREY, linewidth=0.6, alpha=0.4)
    test.plot(counts, random.mean(axis=0), "o-", color=pages.GREY, label="random edges: each draw, and the mean")
    if removal.ranked is not None:
        test.plot(counts, [removal.before, *removal.ranked], "o-", color=pages.BLUE, label="top-ranked edges")
    test.set(title="Removal test", xlabel="edges removed", ylabel=explanation.measure.removeprefix("the "))
    test.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if explanation.predicted is not None:  # Or the axis would blow rounding errors up into a trend.
        test.update_datalim(
            [(0, max(removal.before - 5 * _NEGLIGIBLE, 0)), (0, min(removal.before + 5 * _NEGLIGIBLE, 1))]
        )
    test.ticklabel_format(axis="y", useOffset=False)
    test.legend(loc="upper left", bbox_to_anchor=(0, -0.16))
    return figure
