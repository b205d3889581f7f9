"""Neighbour samples of a graph in memory, drawn by stateless TensorFlow ops."""

import dataclasses
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg import ops
from tfgnn_agg.convs.neighborhoods import POSITION, degree_feature, loop_feature
from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.tensors import as_tensors
from tfgnn_agg.encoding import Encoding, Numeric
from tfgnn_agg.keras3.hops import HOP
from tfgnn_agg.keras3.initial_states import standardize, standardized_feature
from tfgnn_agg.keras3.model import GraphModel

_ROWS_AT_ONCE = 2**13  # Bounds the temporaries of standardising.


def degree_features(data: GraphData) -> dict[str, dict[str, np.ndarray]]:
    """Returns, by node set, the features from which a convolution on a sample learns the whole graph's degrees."""
    features: dict[str, dict[str, np.ndarray]] = {name: {} for name in data.node_sets}
    for name, edges in data.edge_sets.items():
        counted = {
            degree_feature(name, tfgnn.SOURCE): (edges.source_set, edges.source),
            degree_feature(name, tfgnn.TARGET): (edges.target_set, edges.target),
        }
        if edges.source_set == edges.target_set:
            counted[loop_feature(name)] = (edges.target_set, edges.target[edges.source == edges.target])
        for feature, (node_set, ends) in counted.items():
            features[node_set][feature] = np.bincount(ends, minlength=data.node_sets[node_set].total).astype(np.int32)
    return features


@dataclasses.dataclass(frozen=True)
class _Edges:
    """An edge set, stored by target."""

    source_set: str
    target_set: str
    sources: tf.Tensor  # [edges]
    degrees: tf.Tensor  # [targets]
    starts: tf.Tensor  # [targets]
    features: Mapping[str, Any]

    def draw(self, receivers: tf.Tensor, most: int | None, key: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the positions of the edges drawn, and for each the index of its receiver in `receivers`."""
        degrees = tf.gather(self.degrees, receivers)
        counts = degrees if most is None else tf.minimum(degrees, min(most, tf.int32.max))
        rows = ops.row_ids(counts)  # [edges], like all below
        places = tf.range(tf.size(rows)) - tf.gather(tf.cumsum(counts, exclusive=True), rows)
        if most is not None:
            # A node's edges are cut into `count` stretches, from a random start, and one is drawn from each. That
            # repeats no edge, gives each the same chance, and costs the same at a hub as anywhere else.
            node, degree, count = (tf.cast(tf.gather(x, rows), tf.int64) for x in (receivers, degrees, counts))
            stretch = tf.cast(places, tf.int64)
            low, high = stretch * degree // count, (stretch + 1) * degree // count
            start = _hash(key, node, tf.fill(tf.shape(node), np.int64(-1))) % degree
            chosen = (start + low + _hash(key, node, stretch) % (high - low)) % degree
            places = tf.where(count < degree, tf.cast(chosen, tf.int32), places)
        return tf.gather(tf.gather(self.starts, receivers), rows) + places, rows


class Sampler:
    """Draws the neighbourhoods of some seeds, as one graph in which each node occurs once.

    At each hop, every node found so far draws from its incoming edges in each edge set. A draw depends on the key, the
    hop and the node alone. So a seed's result does not depend on which other seeds share its batch or its replica.

    Args:
        data: The whole graph.
        encoding: The nodes' numeric features that it lists are standardised here, once, rather than in every sample.
    """

    def __init__(self, data: GraphData, encoding: Encoding) -> None:
        self.encoding = encoding
        self._node_features: dict[str, dict[str, Any]] = {}
        with tf.init_scope(), tf.device("CPU"):
            for name, degrees in degree_features(data).items():
                features = {**data.node_sets[name].features, **degrees}
                for feature in encoding.node_sets.get(name, ()):
                    if isinstance(feature, Numeric):
                        features[standardized_feature(feature.name)] = _standardize(features.pop(feature.name), feature)
                self._node_features[name] = as_tensors(features)
            self._edge_sets = {}
            for name, edges in sorted(data.edge_sets.items()):
                degrees = self._node_features[edges.target_set][degree_feature(name, tfgnn.TARGET)]
                self._edge_sets[name] = _Edges(
                    edges.source_set,
                    edges.target_set,
                    tf.constant(edges.source, tf.int32),
                    degrees,
                    tf.cumsum(degrees, exclusive=True),
                    as_tensors(edges.features),
                )

    @classmethod
    def for_model(cls, data: GraphData, model: GraphModel) -> "Sampler":
        """Returns a sampler for a preset's model. It holds a copy of the graph, so training and scoring share one."""
        encoding = model.stages[0].features
        if data not in _samplers or _samplers[data].encoding != encoding:
            _samplers[data] = cls(data, encoding)
        return _samplers[data]

    def sample(
        self, seeds: Mapping[str, tf.Tensor], fan_out: Mapping[int, int | None], key: tf.Tensor
    ) -> tfgnn.GraphTensor:
        """Returns a graph of one component, laid out by `HOP`. Its nodes have `POSITION` and `degree_features` too.

        Args:
            seeds: For some node sets, distinct int32 positions. They become the sample's first nodes, in this order.
            fan_out: For consecutive hops, the most edges that a node draws from one edge set. None takes all.
            key: int64 `[n]`, which decides the draws.
        """
        none = tf.zeros([0], tf.int32)
        nodes = {name: tf.convert_to_tensor(seeds.get(name, none)) for name in self._node_features}
        node_hops = {name: tf.fill(tf.shape(found), min(fan_out, default=0)) for name, found in nodes.items()}
        drawn: dict[str, list[Sequence[tf.Tensor]]] = {name: [(none,) * 4] for name in self._edge_sets}
        for hop, most in fan_out.items():
            receivers = dict(nodes)
            for number, (name, edges) in enumerate(self._edge_sets.items()):
                positions, targets = edges.draw(receivers[edges.target_set], most, tf.concat([key, [hop, number]], 0))
                known = nodes[edges.source_set]
                # tf.unique keeps the order of first appearance, so known nodes keep their numbers.
                nodes[edges.source_set], numbers = tf.unique(tf.concat([known, tf.gather(edges.sources, positions)], 0))
                drawn[name].append((positions, numbers[tf.size(known) :], targets, tf.fill(tf.shape(targets), hop)))
            node_hops = {name: ops.pad_rows(x, tf.size(nodes[name]), hop + 1) for name, x in node_hops.items()}

        node_sets, edge_sets = {}, {}
        for name, positions in nodes.items():
            fields = _fields(self._node_features[name], positions, {HOP: node_hops[name], POSITION: positions})
            node_sets[name] = tfgnn.NodeSet.from_fields(**fields)
        for name, edges in self._edge_sets.items():
            positions, sources, targets, hops = (tf.concat(parts, 0) for parts in zip(*drawn[name], strict=True))
            ends = (edges.source_set, sources), (edges.target_set, targets)
            fields = _fields(edges.features, positions, {HOP: hops})
            edge_sets[name] = tfgnn.EdgeSet.from_fields(**fields, adjacency=tfgnn.Adjacency.from_indices(*ends))
        return tfgnn.GraphTensor.from_pieces(node_sets=node_sets, edge_sets=edge_sets)


_samplers: weakref.WeakKeyDictionary[GraphData, Sampler] = weakref.WeakKeyDictionary()


def _standardize(values: np.ndarray, feature: Numeric) -> np.ndarray:
    result = np.empty((len(values), len(feature.mean)), np.float32)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        result[rows] = standardize(tf.constant(values[rows].reshape(-1, len(feature.mean)).astype(np.float32)), feature)
    return result


def _hash(key: tf.Tensor, *columns: tf.Tensor) -> tf.Tensor:
    """Returns a pseudo-random int64 for each row of the int64 columns. TensorFlow's fingerprints never change."""
    salt = tf.broadcast_to(tf.bitcast(tf.fingerprint(key[None]), tf.int64), tf.shape(columns[0]))
    return tf.bitcast(tf.fingerprint(tf.stack([salt, *columns], 1)), tf.int64)


def _fields(features: Mapping[str, Any], positions: tf.Tensor, more: Mapping[str, tf.Tensor]) -> dict[str, Any]:
    gathered = {name: tf.gather(values, positions) for name, values in features.items()}
    # tf.distribute refuses a dataset unless its spec also fits a graph of no components.
    sizes = tf.compat.v1.placeholder_with_default(tf.shape(positions), [None])
    return {"sizes": sizes, "features": gathered | dict(more)}
