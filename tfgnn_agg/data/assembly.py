"""Edge lists as people store them, made into one undirected graph grouped by receiver."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from tfgnn_agg.data import limits
from tfgnn_agg.data.raw import EDGES, NODES, EdgeSet, Labels, NodeSet, RawData, Values, as_text, matrix_features
from tfgnn_agg.errors import InputError


def undirected_edges(
    nodes: NodeSet,
    source: np.ndarray,
    target: np.ndarray,
    features: Mapping[str, Values] | None = None,
    columns: Mapping[str, list[str]] | None = None,
) -> EdgeSet:
    """Returns each edge once in each direction, sorted by target and then by source.

    Edges that differ in their features are all kept, and a direction that is not listed copies the one that is.
    """
    count = nodes.total
    limits.check(len(source), limits.MAX_EDGES, "edges")
    for end in (source, target):
        if end.dtype.kind not in "iu" and (end != np.floor(end)).any():
            raise InputError("The ends of edges must be whole numbers: the positions of their nodes.")
        if len(end) and not 0 <= end.min() <= end.max() < count:
            edge = int(((end < 0) | (end >= count)).argmax())
            raise InputError(f"Edge {edge} names node {end[edge]}, but the nodes are 0 to {count - 1}.")
    source, target = source.astype(np.int32, copy=False), target.astype(np.int32, copy=False)
    keys = np.concatenate([target * np.int64(count) + source, source * np.int64(count) + target])  # Listed, reversed.
    if features:
        keys, listed = _distinct_edges(keys, features)
        features = {name: values[listed] for name, values in features.items()}
    else:
        keys.sort()  # Several times faster than np.unique, which hashes.
        keys = keys[_starts_run(keys)]
    target, source = (keys // max(count, 1)).astype(np.int32), (keys % max(count, 1)).astype(np.int32)
    if len(nodes.sizes) > 1:
        graph = nodes.graph_of_item()
        crossing = graph[source] != graph[target]
        if crossing.any():
            ends = nodes.ids[source[crossing.argmax()]], nodes.ids[target[crossing.argmax()]]
            raise InputError(f'An edge joins nodes "{ends[0]}" and "{ends[1]}" of different graphs. Remove it.')
    sizes = np.diff(np.searchsorted(target, np.cumsum(nodes.sizes)), prepend=0)
    return EdgeSet(sizes=sizes, source=source, target=target, features=features or {}, columns=columns or {})


def single_graph(
    num_nodes: int, source: np.ndarray, target: np.ndarray, features: Any, labels: Labels | None, **fields: Any
) -> RawData:
    """Returns one graph whose node ids are their positions. `features` is a dense or sparse matrix, or None."""
    limits.check(num_nodes, limits.MAX_NODES, "nodes")
    nodes = NodeSet(sizes=np.array([num_nodes]), ids=as_text(range(num_nodes)), features=matrix_features(features))
    counts = [("rows of features", values.shape[0]) for values in nodes.features.values()]
    for what, count in counts + ([("labels", len(labels.text))] if labels else []):
        if count != num_nodes:
            raise InputError(f"The graph has {num_nodes:,} nodes but {count:,} {what}. Give one for each node.")
    edges = undirected_edges(nodes, source, target)
    return RawData(node_sets={NODES: nodes}, edge_sets={EDGES: edges}, labels=labels, **fields)


def adjacency_graph(adjacency: Any, features: Any, labels: Labels | None, **fields: Any) -> RawData:
    """Returns the graph with an edge for each non-zero entry of a square sparse matrix."""
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise InputError(f"The adjacency matrix has shape {adjacency.shape}. It must be square.")
    source, target = scipy.sparse.coo_array(adjacency).nonzero()
    return single_graph(adjacency.shape[0], source, target, features, labels, **fields)


def _distinct_edges(keys: np.ndarray, features: Mapping[str, Values]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted keys that stay, and for each the listed edge that has its features."""
    import pandas as pd

    num_listed = len(keys) // 2
    order = np.argsort(keys).astype(np.int32)
    keys = keys[order]
    kept = _starts_run(keys)
    # Only edges that share both ends need a closer look. Among those, the listed ones come first, in the file's order.
    shared = np.flatnonzero(~(kept & np.roll(kept, -1)))
    run = np.cumsum(kept[shared]) - 1
    order[shared] = np.sort(run * len(keys) + order[shared]) % max(len(keys), 1)
    reversed_ = order[shared] >= num_listed
    wanted = reversed_ == reversed_[kept[shared]][run]
    kept[shared] = wanted
    shared, run = shared[wanted], run[wanted]
    order %= max(num_listed, 1)
    rivals = np.bincount(run)[run] > 1
    columns = [column for values in features.values() for column in np.atleast_2d(values[order[shared[rivals]]].T)]
    kept[shared[rivals]] = ~pd.DataFrame(dict(enumerate([run[rivals], *columns]))).duplicated().to_numpy()
    return keys[kept], order[kept]


def _starts_run(values: np.ndarray) -> np.ndarray:
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts
