"""Pictures of a neighbourhood or a small graph, with a layer's masks or attention on its edges."""

import dataclasses
import math
from collections.abc import Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tfgnn_agg.reports import pages

MAX_ROWS = 17  # Of a heat map or a table.
_MAX_NAMED_NODES = 40
_HEADS_IN_A_ROW = 4
_BOX = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
_AGREES = {True: pages.BLUE, False: pages.ORANGE, None: pages.GREY}


@dataclasses.dataclass(frozen=True)
class Node:
    """A node's id, and its label if it has one."""

    name: str
    label: str | None = None


@dataclasses.dataclass(frozen=True)
class LayerView:
    """What one convolution did with some edges. It has a `mask`, or else `weights` and `order`.

    Attributes:
        title: Which convolution it is.
        ends: `[edges, 2]`, the positions of senders and receivers among the nodes. They are equal for a self loop.
        mask: `[edges, width]`.
        weights: `[edges, heads]`.
        order: `[edges, heads]`, the step at which each edge was read, from 0; -1 if it was not.
    """

    title: str
    ends: np.ndarray
    mask: np.ndarray | None = None
    weights: np.ndarray | None = None
    order: np.ndarray | None = None


class Drawing:
    """A place for each node, shared by all the pictures on a page."""

    def __init__(self, nodes: Sequence[Node], ends: np.ndarray, center: int | None, predicted: str | None):
        self.nodes, self.center, self._predicted = nodes, center, predicted
        self._places = _layout(len(nodes), ends) if center is None else _ring(len(nodes), center)  # [nodes, 2]
        agrees = [None if predicted is None or node.label is None else node.label == predicted for node in nodes]
        self._colors = [pages.INK if index == center else _AGREES[value] for index, value in enumerate(agrees)]

    def draw(
        self, axes: Axes, ends: np.ndarray, strengths: np.ndarray, order: np.ndarray | None = None, named: bool = False
    ) -> None:
        """Draws edges as thick as their strengths, numbered by `order`. In a graph, each is its receiver's half."""
        senders, receivers = self._places[ends[:, 0]], self._places[ends[:, 1]]
        starts = senders if self.center is not None else (senders + receivers) / 2
        is_small = len(self.nodes) <= _MAX_NAMED_NODES
        widths = 0.4 + (4 if is_small else 2.5) * strengths / (strengths.max(initial=0) or 1)
        axes.add_collection(LineCollection(list(np.stack([senders, receivers], 1)), colors="#d5dae0", linewidths=0.6))
        axes.add_collection(LineCollection(list(np.stack([starts, receivers], 1)), colors="#55606e", linewidths=widths))
        axes.scatter(
            self._places[:, 0],
            self._places[:, 1],
            s=70 if is_small else 12,
            c=self._colors,
            zorder=3,
            edgecolors="white",
        )
        if named and is_small:
            for node, (x, y) in zip(self.nodes, self._places, strict=True):
                side = "center" if self.center is None or abs(x) < 0.1 else "left" if x > 0 else "right"
                offset = (0, 7) if self.center is None else (9 * x, 11 * y - 3)
                if self.center is None or x or y:
                    name = pages.short(node.name, 14)
                    axes.annotate(name, (x, y), offset, textcoords="offset points", ha=side, size=8, bbox=_BOX)
        if order is not None and is_small:
            spots = 1.2 * senders if self.center is not None else 0.35 * senders + 0.65 * receivers
            for (x, y), step, (sender, receiver) in zip(spots, order, ends, strict=True):
                if step >= 0 and (sender != receiver or sender == self.center):
                    axes.text(x, y, str(step + 1), ha="center", va="center", size=7, bbox=_BOX)
        reach = 1.12 if self.center is None else 1.32  # Leaves room for the text.
        axes.update_datalim([reach * self._places.min(axis=0) - 0.05, reach * self._places.max(axis=0) + 0.05])
        axes.margins(0)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_axis_off()

    def add_legend(self, axes: Axes) -> None:
        captions = {pages.INK: "this node"}
        if self._predicted is not None and self.center is not None:
            captions[pages.BLUE] = f"labelled {pages.short(self._predicted)}"
            captions |= {pages.ORANGE: "another label", pages.GREY: "no label"}
        shown = {color: caption for color, caption in captions.items() if color in self._colors}
        if shown:
            dots = [Line2D([], [], marker="o", linestyle="", color=color) for color in shown]
            axes.legend(dots, shown.values(), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, handletextpad=0)

    def edge_name(self, sender: int, receiver: int) -> str:
        if sender == receiver == self.center:
            return "itself"
        names = (
            [self.nodes[sender].name] if self.center is not None else [self.nodes[i].name for i in (sender, receiver)]
        )
        return " → ".join(map(pages.short, names))


def layer_figure(view: LayerView, drawing: Drawing) -> Figure:
    """Returns a heat map beside a drawing for Mask, or a drawing of each head for GOAT."""
    if view.mask is not None:
        return _mask_figure(view.ends, view.mask, drawing)
    assert view.weights is not None and view.order is not None
    heads = view.weights.shape[1]
    columns = min(heads, _HEADS_IN_A_ROW if drawing.center is not None else 2)
    rows = math.ceil(heads / columns)
    side = min(9 / columns, 4)
    figure = Figure(figsize=(side * columns, min(side, 3.4) * rows))
    for head in range(heads):
        axes = figure.add_subplot(rows, columns, head + 1)
        drawing.draw(axes, view.ends, view.weights[:, head], view.order[:, head])
        axes.set_title(f"Head {head + 1}", loc="center")
    return figure


def _mask_figure(ends: np.ndarray, mask: np.ndarray, drawing: Drawing) -> Figure:
    figure = Figure(figsize=(9, 3.2))
    picture, heat_map = figure.subplots(1, 2, width_ratios=(1, 2))
    drawing.draw(picture, ends, mask.mean(axis=1), named=True)
    picture.set_title("Mean mask")
    image = heat_map.imshow(mask[:MAX_ROWS], aspect="auto", interpolation="none")
    heat_map.set_yticks(range(len(ends[:MAX_ROWS])), [drawing.edge_name(*pair) for pair in ends[:MAX_ROWS]], size=8)
    heat_map.set(title="Share of each feature let through", xlabel="feature of the layer's input")
    heat_map.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.colorbar(image, fraction=0.04, pad=0.02)
    return figure


def _ring(count: int, center: int) -> np.ndarray:
    angles = 2 * np.pi * np.arange(count - 1) / max(count - 1, 1)
    return np.insert(np.stack([np.sin(angles), np.cos(angles)], axis=1), center, 0, axis=0)


def _layout(count: int, ends: np.ndarray) -> np.ndarray:
    graph = nx.empty_graph(count)
    graph.add_edges_from(ends.tolist())
    # Kamada-Kawai draws molecules best, but piles separate parts on one another.
    places = nx.kamada_kawai_layout(graph) if count and nx.is_connected(graph) else nx.spring_layout(graph, seed=0)
    return np.array([places[node] for node in range(count)]).reshape(-1, 2)
