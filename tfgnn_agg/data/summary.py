"""The text that tells users how their data was understood."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfgnn_agg.data.limits import MAX_VOCABULARY
from tfgnn_agg.data.raw import EDGES, NODES, ItemSet, kind_of
from tfgnn_agg.data.targets import spelling_key
from tfgnn_agg.encoding import Categorical, Encoding

if TYPE_CHECKING:
    from tfgnn_agg.data.graph_data import GraphData


def write(data: "GraphData") -> str:
    return "\n".join(f"{heading:<10}{text}" for heading, text in _lines(data))


def unknown_categories(data: "GraphData", encoding: Encoding) -> Iterator[str]:
    """Yields a note for each category that has values outside a model's vocabulary."""
    for sets, fitted in (data.node_sets, encoding.node_sets), (data.edge_sets, encoding.edge_sets):
        for name, feature in ((n, f) for n, features in fitted.items() for f in features if isinstance(f, Categorical)):
            values, known = sets[name].features[feature.name], {"", *feature.vocabulary}
            if new := [value for value in values if value not in known]:
                yield (
                    f'{len(new):,} of the {len(values):,} values of "{feature.name}", such as "{new[0]}", '
                    "are unknown to the model, and read as blank."
                )


def listing(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _lines(data: "GraphData") -> Iterator[tuple[str, str]]:
    if data.num_graphs > 1:
        yield "Graphs", f"{data.num_graphs:,}"
    for name, nodes in data.node_sets.items():
        yield "Nodes", f"{nodes.total:,}" + ("" if name == NODES else f' in "{name}"')
        yield from (("", text) for text in list(_features(nodes)) or ["no features: the one-hot degree is used"])
    for name, edges in data.edge_sets.items():
        degrees = np.bincount(edges.target, minlength=max(1, data.node_sets[edges.target_set].total))
        where = "" if name == EDGES else f' in "{name}" ({edges.source_set} to {edges.target_set})'
        yield "Edges", f"{edges.total:,} directed{where}"
        lone = np.count_nonzero(degrees == 0)
        yield "", f"degree: median {np.median(degrees):g}, largest {degrees.max():,}; nodes with none: {lone:,}"
        yield from (("", text) for text in _features(edges))
    if roles := data.layout["roles"]:
        yield "Columns", ", ".join(f'{role.replace("_", " ")} "{column}"' for role, column in roles.items())
    labels, classes = data.labels[data.labelled], data.task.class_names
    if classes:
        counts = np.bincount(labels, minlength=len(classes))
        shown = listing([f"{name} ({count:,})" for name, count in zip(classes, counts, strict=True)])
        yield "Task", f"{data.task.level} classification, {len(classes):,} classes: {shown}"
    else:
        span = f", from {labels.min():.4g} to {labels.max():.4g}" if len(labels) else ""
        yield "Task", f"{data.task.level} regression{span}"
    parts = [f"{len(rows):,} {part}" for part, rows in data.split.parts.items()]
    if unlabelled := data.num_rows - len(labels):
        parts.append(f"{unlabelled:,} unlabelled")
    yield "Split", f"{data.split.name}: {', '.join(parts)}"
    for part in data.split.taken_from_train if len(data.split.train) else ():
        yield "", f"it has no labelled {part} rows, so those were drawn from its training rows"
    yield from (("Note", note) for note in data.notes)


def _features(items: ItemSet) -> Iterator[str]:
    for name, values in items.features.items():
        columns = listing(items.columns.get(name) or [name])
        if kind_of(values) == "sparse":
            yield f"bag of {values.shape[1]:,} words, {values.nnz / max(1, values.shape[0]):.1f} a row: {columns}"
        elif kind_of(values) == "categorical":
            count = len(distinct := sorted(set(values) - {""}))
            cut = f"; the commonest {MAX_VOCABULARY} are told apart" if count > MAX_VOCABULARY else ""
            yield f"categorical ({count:,} values): {columns}{cut}"
            first: dict[object, str] = {}
            if twin := next((value for value in distinct if first.setdefault(spelling_key(value), value) != value), ""):
                yield f'  "{first[spelling_key(twin)]}" and "{twin}" are two values; spell them alike for one'
        else:
            missing = np.count_nonzero(np.isnan(values))
            imputed = f"; {missing:,} missing, replaced by the training mean" if missing else ""
            yield f"numeric ({values.shape[1]:,}): {columns}{imputed}"
