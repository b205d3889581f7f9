"""NumPy graphs as one GraphTensor, and any choice of its components as another."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg import ops
from tfgnn_agg.data.raw import EdgeSet, ItemSet, NodeSet, Values, kind_of


class GraphStore:
    """Holds all graphs merged, so that a batch costs a few gathers whatever its number of graphs.

    Attributes:
        graph: All graphs, as one scalar GraphTensor.
        spec: Its spec, with unknown sizes.
        take: Maps int32 `[graphs]` to those graphs, merged. It is traced once, for all the datasets that call it.
    """

    def __init__(self, node_sets: Mapping[str, NodeSet], edge_sets: Mapping[str, EdgeSet]) -> None:
        # Input pipelines run on the host, and may be built while a function is traced.
        with tf.init_scope(), tf.device("CPU"):
            self.graph = tfgnn.GraphTensor.from_pieces(
                node_sets={name: tfgnn.NodeSet.from_fields(**_fields(nodes)) for name, nodes in node_sets.items()},
                edge_sets={
                    name: tfgnn.EdgeSet.from_fields(
                        **_fields(edges),
                        adjacency=tfgnn.Adjacency.from_indices(
                            (edges.source_set, tf.constant(edges.source)), (edges.target_set, tf.constant(edges.target))
                        ),
                    )
                    for name, edges in edge_sets.items()
                },
            )
            self._node_starts = {name: _starts(nodes) for name, nodes in node_sets.items()}
            self._edge_starts = {name: _starts(edges) for name, edges in edge_sets.items()}
        self.spec = _relax(self.graph.spec)
        self.take = tf.function(self._take, input_signature=[tf.TensorSpec([None], tf.int32)], autograph=False)

    def nodes_of(self, node_set: str, graphs: tf.Tensor) -> tf.Tensor:
        """Returns the positions in `graph` of the nodes of `take(graphs)`."""
        return _items(self._node_starts[node_set], graphs).values

    def _take(self, graphs: tf.Tensor) -> tfgnn.GraphTensor:
        node_sets, shifts, edge_sets = {}, {}, {}
        for name, nodes in self.graph.node_sets.items():
            items = _items(self._node_starts[name], graphs)
            node_sets[name] = tfgnn.NodeSet.from_fields(**_gather(nodes, items))
            shifts[name] = items.row_starts() - tf.gather(self._node_starts[name], graphs)  # [graphs]
        for name, edges in self.graph.edge_sets.items():
            items = _items(self._edge_starts[name], graphs)
            graph_of_edge = ops.row_ids(items.row_lengths())
            ends = []
            for tag in (tfgnn.SOURCE, tfgnn.TARGET):
                node_set = edges.adjacency.node_set_name(tag)
                moved = tf.gather(edges.adjacency[tag], items.values) + tf.gather(shifts[node_set], graph_of_edge)
                ends.append((node_set, moved))
            adjacency = tfgnn.Adjacency.from_indices(*ends)
            edge_sets[name] = tfgnn.EdgeSet.from_fields(**_gather(edges, items), adjacency=adjacency)
        return tfgnn.GraphTensor.from_pieces(node_sets=node_sets, edge_sets=edge_sets)


def spec_of(node_sets: Mapping[str, NodeSet], edge_sets: Mapping[str, EdgeSet]) -> tfgnn.GraphTensorSpec:
    """Returns the `spec` of their `GraphStore`, without the copy of the data that it would make."""

    def emptied(items: Any, *arrays: str) -> Any:
        features = {name: values[:0] for name, values in items.features.items()}
        fields = {name: getattr(items, name)[:0] for name in arrays}
        return dataclasses.replace(items, sizes=np.zeros(1, int), features=features, **fields)

    return GraphStore(
        {name: emptied(nodes) for name, nodes in node_sets.items()},
        {name: emptied(edges, "source", "target") for name, edges in edge_sets.items()},
    ).spec


def as_tensors(arrays: Mapping[str, Values]) -> dict[str, Any]:
    """Returns features as a GraphTensor holds them: a bag of words becomes two ragged ones."""
    features = {}
    for name, values in arrays.items():
        if kind_of(values) == "sparse":
            splits = tf.constant(values.indptr, tf.int64)
            for part, flat in (("indices", values.indices.astype(np.int32)), ("values", values.data)):
                features[f"{name}_{part}"] = tf.RaggedTensor.from_row_splits(flat, splits, validate=False)
        else:
            features[name] = tf.constant(values, tf.string if values.dtype == object else None)
    return features


def _relax(spec: tfgnn.GraphTensorSpec) -> tfgnn.GraphTensorSpec:
    """TF-GNN's `relax` makes tf.nest warn of TF-GNN's own mapping type, which no user can act on."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return "Mapping types may not work well" not in record.getMessage()

    tf.get_logger().addFilter(is_wanted)
    try:
        return spec.relax(num_components=True, num_nodes=True, num_edges=True)
    finally:
        tf.get_logger().removeFilter(is_wanted)


def _fields(items: ItemSet) -> dict[str, object]:
    return {"sizes": tf.constant(items.sizes, tf.int32), "features": as_tensors(items.features)}


def _starts(items: ItemSet) -> tf.Tensor:
    return tf.constant(np.concatenate([[0], np.cumsum(items.sizes)]), tf.int32)  # [all graphs + 1]


def _items(starts: tf.Tensor, graphs: tf.Tensor) -> tf.RaggedTensor:
    first, end = tf.gather(starts, graphs), tf.gather(starts, graphs + 1)
    return tf.ragged.range(first, end, row_splits_dtype=tf.int32)  # [graphs, (items)]


def _gather(piece: tfgnn.NodeSet | tfgnn.EdgeSet, items: tf.RaggedTensor) -> dict[str, object]:
    features = {name: tf.gather(values, items.values) for name, values in piece.features.items()}
    return {"sizes": items.row_lengths(), "features": features}
