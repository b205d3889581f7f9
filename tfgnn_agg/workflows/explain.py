"""What a run's model did with the edges behind one prediction, and whether they matter to it."""

import collections
import os
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfgnn_agg import reports, training
from tfgnn_agg.convs.inspection import Inspection, inspect
from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.hops import count_hops
from tfgnn_agg.reports.drawings import LayerView, Node
from tfgnn_agg.reports.explanation import Edge
from tfgnn_agg.training import runs
from tfgnn_agg.workflows import rankings
from tfgnn_agg.workflows.excerpts import Excerpt

EXPLANATIONS = "explanations"
MOST_DRAWN = {"node": 16, "graph": 300}
_ENDS = ["sender", "receiver"]


def explain(
    run: training.Run | str | os.PathLike[str],
    data: Any = None,
    *,
    node: str | int | None = None,
    graph: str | int | None = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> reports.Explanation:
    """Ranks the edges into a node, or those of a graph, by mask or attention, tests the ranking, and writes a page.

    The test removes the top-ranked edges, and compares how far the prediction moves with removing as many random ones.

    Args:
        run: A run or its folder.
        data: Whatever `tfgnn_agg.load` takes. By default the training data.
        node: The id of the node to explain, if the run predicts for nodes.
        graph: The id of the graph, if it predicts for graphs.
        out: The HTML file. By default one under `explanations/` in the run folder.
        **options: For `tfgnn_agg.load`, such as `nodes` and `edges`.
    """
    run = training.Run.open(run)
    task = run.task
    wanted, other = (node, graph) if task.level == "node" else (graph, node)
    if wanted is None or other is not None:
        raise InputError(f"This run predicts for each {task.level}. Name one with --{task.level} ID.")
    path = _page_path(run, str(wanted), out)
    loaded = run.load_data(data, labelled=False, **options)
    row = _find_row(loaded, str(wanted))

    if task.level == "graph":
        excerpt, output_row, center = Excerpt.of_graph(loaded, row), 0, None
    else:
        excerpt = Excerpt.of_node(loaded, row, count_hops(run.model))
        output_row = int(np.searchsorted(excerpt.positions[task.node_set], row))
        center = excerpt.number(task.node_set, output_row)
    predicted, predict = _predictor(run, excerpt, output_row)
    inspections = [found for found in inspect(run.model, excerpt.graph()) if found.edge_set_name]
    ranked = rankings.rank_edges(excerpt, inspections, center)

    drawn = ranked[: MOST_DRAWN[task.level]]
    numbers = pd.Index(pd.unique(np.append(np.array([] if center is None else [center], int), drawn[_ENDS])))
    drawn = drawn.assign(**{end: numbers.get_indexer(drawn[end]) for end in _ENDS})  # Now positions among `numbers`.
    explanation = reports.Explanation(
        subject=f"{task.level.capitalize()} {wanted}",
        model=run.preset.name,
        predicted=predicted,
        label=_label(loaded, row),
        num_edges=len(ranked),
        edges=[Edge(e.sender, e.receiver, None if np.isnan(e.score) else e.score) for e in drawn.itertuples()],
        nodes=[_node(loaded, *excerpt.node(number)) for number in numbers],
        center=None if center is None else 0,
        layers=list(_layer_views(inspections, drawn, None if center is None else output_row)),
        removal=rankings.removal_test(predict, ranked),
        path=path,
    )
    reports.write_explanation(explanation)
    return explanation


def _page_path(run: training.Run, wanted: str, out: str | os.PathLike[str] | None) -> Path:
    if out is None:
        return run.path / EXPLANATIONS / f"{run.task.level}-{urllib.parse.quote(wanted, safe='')[:200]}.html"
    path = Path(out)
    if path.suffix.lower() != ".html" or path.resolve() == run.path / runs.REPORT:
        raise InputError(f"--out is {path}. Give a file that ends in .html, other than the run's own report.")
    return path


def _find_row(data: GraphData, wanted: str) -> int:
    rows = np.flatnonzero(data.ids == wanted)
    if not len(rows):
        examples = ", ".join(f'"{name}"' for name in data.ids[:3])
        raise InputError(
            f'There is no {data.task.level} "{wanted}". Give an id as the data spells it, like {examples}.'
        )
    return int(rows[0])


def _predictor(run: training.Run, excerpt: Excerpt, output_row: int) -> tuple[str | None, rankings.Predict]:
    """Returns the predicted class, and a function for its probability (or the value) without some edges."""
    spec = excerpt.store().spec
    scores = tf.function(lambda graph: run.model(graph)[output_row, None], input_signature=[spec], autograph=False)
    first = scores(excerpt.graph()).numpy()
    if not np.isfinite(first).all():
        raise InputError("The scores are not finite. Look for a feature value far beyond those of the training rows.")
    best = int(first.argmax())

    def predict(removed: Mapping[str, np.ndarray]) -> float:
        values, probabilities = training.decode(run.task, scores(excerpt.graph(removed)).numpy().astype(np.float64))
        return float(values[0] if probabilities is None else probabilities[0, best])

    return run.task.class_names[best] if run.task.is_classification else None, predict


def _label(data: GraphData, row: int) -> str | None:
    label = data.labels[row]
    if data.task.is_classification:
        return None if label < 0 else data.task.class_names[label]
    return None if np.isnan(label) else f"{label:.4g}"


def _node(data: GraphData, node_set: str, position: int) -> Node:
    name = data.node_sets[node_set].ids[position]
    is_row = data.task.level == "node" and node_set == data.task.node_set
    return Node(f"{node_set} {name}" if len(data.node_sets) > 1 else name, _label(data, position) if is_row else None)


def _layer_views(inspections: Sequence[Inspection], drawn: pd.DataFrame, own_row: int | None) -> Iterator[LayerView]:
    """Yields what each convolution did with the drawn edges, and with the explained node's added self loop."""
    layers: collections.Counter[str | None] = collections.Counter()
    names_edge_set = len({found.edge_set_name for found in inspections}) > 1
    for found in inspections:
        layers[found.edge_set_name] += 1
        edges = drawn[drawn["edge_set"] == found.edge_set_name]
        if not len(edges):
            continue
        ends = edges[_ENDS].to_numpy()
        arrays = {
            name: getattr(found, name) for name in ("mask", "weights", "order") if getattr(found, name) is not None
        }
        arrays = {name: values[edges["position"]] for name, values in arrays.items()}
        has_loops = found.loop_mask is not None or found.loop_weights is not None
        if has_loops and own_row is not None and ends[:, 0].all():  # Node 0 is the center, so no loop is stored.
            ends = np.insert(ends, 0, 0, axis=0)
            arrays = {n: np.insert(x, 0, getattr(found, f"loop_{n}")[own_row], axis=0) for n, x in arrays.items()}
        title = f"Layer {layers[found.edge_set_name]}" + (f", edge set {found.edge_set_name}" if names_edge_set else "")
        yield LayerView(title, ends, **arrays)
