"""Mask and GOAT as a TF-GNN user would first write them, for comparison. Same formulas, Keras 2."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tf_keras

import tfgnn_agg  # noqa: F401  Selects Keras 2 for TF-GNN.

# isort: split
import tensorflow_gnn as tfgnn


class MaskConv(tf_keras.layers.Layer):
    """Broadcast, concatenate, Dense, pool. `units` is the width of the states."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense = tf_keras.layers.Dense(units, "sigmoid")

    def call(self, graph: tfgnn.GraphTensor, *, edge_set_name: str) -> tf.Tensor:
        receiver, sender = (
            tfgnn.broadcast(graph, tag, edge_set_name=edge_set_name, feature_name=tfgnn.HIDDEN_STATE)
            for tag in (tfgnn.TARGET, tfgnn.SOURCE)
        )
        messages = self.dense(tf.concat([receiver, sender], 1)) * sender
        return tfgnn.pool(graph, tfgnn.TARGET, edge_set_name=edge_set_name, reduce_type="sum", feature_value=messages)


class GOATConv(tf_keras.layers.Layer):
    """A Keras LSTM for each head on a RaggedTensor, which Keras pads to the largest degree. Adds self loops."""

    def __init__(self, num_heads: int, per_head_channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        layers = tf_keras.layers
        self.heads = [
            (layers.Dense(per_head_channels, use_bias=False), layers.Dense(2), layers.LSTM(per_head_channels))
            for _ in range(num_heads)
        ]

    def call(self, graph: tfgnn.GraphTensor, *, edge_set_name: str) -> tf.Tensor:
        graph = tfgnn.add_self_loops(graph, edge_set_name)
        return tf.concat([self._read(graph, edge_set_name, *head) for head in self.heads], 1)

    def _read(
        self, graph: tfgnn.GraphTensor, edge_set_name: str, project: Callable, score: Callable, lstm: Callable
    ) -> tf.Tensor:
        edges = graph.edge_sets[edge_set_name].adjacency
        z = project(graph.node_sets[edges.source_name][tfgnn.HIDDEN_STATE])
        as_receiver, as_sender = tf.unstack(score(z), axis=1)
        logits = tf.nn.leaky_relu(tf.gather(as_receiver, edges.target) + tf.gather(as_sender, edges.source))
        weights = tfgnn.softmax(graph, tfgnn.TARGET, edge_set_name=edge_set_name, feature_value=logits)
        order = tf.argsort(logits, direction="DESCENDING")
        order = tf.gather(order, tf.argsort(tf.gather(edges.target, order), stable=True))
        messages = tf.gather(weights, order)[:, None] * tf.gather(z, tf.gather(edges.source, order))
        receivers = tf.gather(edges.target, order)
        return lstm(tf.RaggedTensor.from_value_rowids(messages, receivers, tf.shape(z)[0], validate=False))
