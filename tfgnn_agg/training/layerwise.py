"""A preset's scores on a large graph: one hop at a time, for a chunk of receivers at a time."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.convs.neighborhoods import POSITION
from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.sampling import Sampler
from tfgnn_agg.keras3 import hops
from tfgnn_agg.keras3.model import GraphModel
from tfgnn_agg.keras3.propagation import KeepStates
from tfgnn_agg.ops import xla

CHUNK_SIZE = 2**19  # In edges. A node with more is a chunk of its own.
_EDGES_PER_NODE = 32  # What a node counts as, since it brings its raw features or several states.

Positions = dict[str, np.ndarray]  # For each node set, some of its nodes in ascending order.
States = dict[str, dict[str, tf.Tensor]]  # For each node set, `POSITION` and the features that stages have made.


def is_needed(data: GraphData, graphs_per_batch: int) -> bool:
    """Returns whether the rows are nodes, and a batch of whole graphs could be larger than a chunk."""
    sizes: Any = sum(_EDGES_PER_NODE * nodes.sizes.astype(np.int64) for nodes in data.node_sets.values())
    sizes += sum(edges.sizes for edges in data.edge_sets.values())
    return data.task.level == "node" and np.sort(sizes)[-graphs_per_batch:].sum() > 4 * CHUNK_SIZE


class LayerByLayer:
    """Computes what a model on nodes gives on the whole graph, holding one chunk's edges and one state for each node.

    Args:
        model: A preset's model. Each call uses the weights that it has by then.
        data: The whole graph.
    """

    def __init__(self, model: GraphModel, data: GraphData) -> None:
        self._data, self._sampler = data, Sampler.for_model(data, model)
        self._groups = hops.split_at_hops(model.stages)
        self._degrees = {
            name: np.bincount(edges.target, minlength=data.node_sets[edges.target_set].total)
            for name, edges in data.edge_sets.items()
        }
        kept = [stage.feature_name for stage in model.stages if isinstance(stage, KeepStates)]
        self._carried = {POSITION, tfgnn.HIDDEN_STATE, *kept}
        self._traces: dict[int, Any] = {}

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Returns the scores of ascending `rows`."""
        earlier = self._needed(rows)[:-1]
        states: States = {}
        for index, needed in enumerate(earlier):
            states = {name: self._run(index, name, nodes, states) for name, nodes in needed.items()}
        return self._run(len(earlier), self._data.task.node_set, rows, states).numpy()

    def _needed(self, rows: np.ndarray) -> list[Positions]:
        """Returns for each group of stages the nodes whose result the next one reads."""
        marks = {name: np.zeros(nodes.total, bool) for name, nodes in self._data.node_sets.items()}
        marks[self._data.task.node_set][rows] = True
        needed = [{name: np.flatnonzero(x) for name, x in marks.items()}]
        for _ in self._groups[1:]:
            senders = [
                (edges.source_set, edges.source[marks[edges.target_set].repeat(self._degrees[name])])
                for name, edges in self._data.edge_sets.items()
            ]
            for name, nodes in senders:
                marks[name][nodes] = True
            needed.insert(0, {name: np.flatnonzero(x) for name, x in marks.items()})
        return needed

    def _run(self, index: int, node_set: str, nodes: np.ndarray, states: States) -> Any:
        """Returns the result of a group of stages for some nodes of one set."""
        none = {name: tf.zeros([0], tf.int32) for name in self._data.node_sets}
        if index not in self._traces:
            specs = tf.nest.map_structure(lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), (none, states))
            function = tf.function(functools.partial(self._on_chunk, index), autograph=False)
            with xla.prefer_xla():  # The compiled kernels make no [edges, width] tensor.
                self._traces[index] = function.get_concrete_function(*specs)
        chunks = (none | {node_set: tf.constant(chunk, tf.int32)} for chunk in self._chunks(index, node_set, nodes))
        # A result is a slice that would keep all its chunk's senders in memory, so it is copied.
        results = [tf.nest.map_structure(np.array, self._traces[index](chunk, states)[node_set]) for chunk in chunks]
        return tf.nest.map_structure(lambda *parts: tf.constant(np.concatenate(parts)), *results)

    def _chunks(self, index: int, node_set: str, nodes: np.ndarray) -> Iterator[np.ndarray]:
        sizes = np.full(len(nodes), _EDGES_PER_NODE)
        for name, edges in self._data.edge_sets.items():
            if index and edges.target_set == node_set:
                sizes += self._degrees[name][nodes]
        yield from np.split(nodes, np.flatnonzero(np.diff(np.cumsum(sizes) // CHUNK_SIZE)) + 1)

    def _on_chunk(self, index: int, receivers: Mapping[str, tf.Tensor], states: States) -> dict[str, Any]:
        hop = len(self._groups) - 1 - index  # The first group crosses none.
        block = self._sampler.sample(receivers, {hop: None} if index else {}, key=tf.zeros([0], tf.int64))
        # After the first group only the edges' states are taken from this, and TensorFlow prunes the rest.
        result = encoded = hops.apply(self._groups[0], block)
        if index:
            node_sets = {}
            for name, nodes in block.node_sets.items():
                places = tf.searchsorted(states[name][POSITION], nodes[POSITION])
                known = {feature: tf.gather(values, places) for feature, values in states[name].items()}
                node_sets[name] = nodes.replace_features({**nodes.features, **known})
            result = hops.cross_hop(self._groups[index], node_sets, encoded.edge_sets, hop)
        if isinstance(result, tf.Tensor):
            return {self._data.task.node_set: result}
        return {
            name: {feature: values for feature, values in nodes.features.items() if feature in self._carried}
            for name, nodes in result.node_sets.items()
        }
