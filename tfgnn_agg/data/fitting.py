"""Scales and vocabularies, measured on the training rows."""

import collections

import numpy as np

from tfgnn_agg import encoding
from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.limits import MAX_DEGREE, MAX_VOCABULARY
from tfgnn_agg.data.raw import ItemSet, Values, kind_of

_COLUMNS_AT_ONCE = 32  # Bounds the float64 copy of a large matrix.


def fit_encoding(data: GraphData) -> encoding.Encoding:
    """Returns how a model should read the data's raw features.

    It looks only at the graphs that hold training rows and, in a task on nodes, at the training nodes and their edges.
    """
    in_training = np.isin(np.arange(data.num_graphs), data.graphs_of(data.split.train))
    seen = {name: np.repeat(in_training, nodes.sizes) for name, nodes in data.node_sets.items()}
    if data.task.level == "node":
        seen[data.task.node_set] = np.isin(np.arange(data.num_rows), data.split.train)
    node_sets = {
        name: _fit_set(nodes, seen[name]) or (_fit_degree(data, name, seen[name]),)
        for name, nodes in data.node_sets.items()
    }
    edge_sets = {}
    for name, edges in data.edge_sets.items():
        if edges.features:
            by_source = edges.source_set == data.task.node_set != edges.target_set
            chosen = seen[edges.source_set][edges.source] if by_source else seen[edges.target_set][edges.target]
            edge_sets[name] = _fit_set(edges, chosen)
    if data.task.is_classification:
        return encoding.Encoding(node_sets, edge_sets)
    targets = data.labels[data.split.train].astype(np.float64)
    return encoding.Encoding(node_sets, edge_sets, float(targets.mean()), float(targets.std()) or 1.0)


def _fit_set(items: ItemSet, seen: np.ndarray) -> tuple[encoding.Feature, ...]:
    return tuple(_fit_feature(name, values, seen) for name, values in items.features.items())


def _fit_feature(name: str, values: Values, seen: np.ndarray) -> encoding.Feature:
    if kind_of(values) == "sparse":
        return encoding.Sparse(name, int(values.shape[1]))
    if kind_of(values) == "categorical":
        counts = collections.Counter(value for value in values[seen] if value)
        commonest = sorted(counts, key=lambda value: (-counts[value], value))[:MAX_VOCABULARY]
        return encoding.Categorical(name, tuple(sorted(commonest)))
    starts = range(0, values.shape[1], _COLUMNS_AT_ONCE)
    mean, scale = np.hstack([_moments(values[seen, start : start + _COLUMNS_AT_ONCE]) for start in starts])
    return encoding.Numeric(name, tuple(mean.tolist()), tuple(scale.tolist()))


def _moments(values: np.ndarray) -> np.ndarray:
    """Returns `[2, width]`: each column's mean and scale."""
    values = values.astype(np.float64)
    present = ~np.isnan(values)
    count = np.maximum(present.sum(0), 1)
    mean = np.nansum(values, 0) / count
    deviation = np.sqrt(np.nansum((values - mean) ** 2, 0) / count)
    # Dividing a rare flag by its deviation would make it huge, so 0/1 columns are not scaled.
    flag = ((values == 0) | (values == 1) | ~present).all(0)
    return np.stack([mean, np.where(flag | (deviation < np.finfo(np.float32).tiny), 1.0, deviation)])


def _fit_degree(data: GraphData, node_set: str, seen: np.ndarray) -> encoding.Degree:
    degrees = np.zeros(len(seen), np.int64)
    for edges in data.edge_sets.values():
        if edges.target_set == node_set:
            degrees += np.bincount(edges.target, minlength=len(seen))
    return encoding.Degree(min(int(degrees[seen].max(initial=1)), MAX_DEGREE))
