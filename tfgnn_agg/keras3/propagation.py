"""Stages without weights that carry states forward: for jumping knowledge and for personalised PageRank."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.convs.base import as_names, check_rate
from tfgnn_agg.convs.neighborhoods import Pieces
from tfgnn_agg.convs.pooling import weighted_sum
from tfgnn_agg.keras3.base import GraphLayer


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class KeepStates(GraphLayer):
    """Copies each node set's hidden state to the feature `feature_name`, where later stages can still read it."""

    def __init__(self, feature_name: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.feature_name = feature_name

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"feature_name": self.feature_name}

    @tf.autograph.experimental.do_not_convert
    def call(self, graph: tfgnn.GraphTensor) -> tfgnn.GraphTensor:
        return graph.replace_features(
            node_sets={
                name: {**nodes.features, self.feature_name: nodes[tfgnn.HIDDEN_STATE]}
                for name, nodes in graph.node_sets.items()
                if tfgnn.HIDDEN_STATE in nodes.features
            }
        )


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class PageRankStep(GraphLayer):
    """One step of personalised PageRank, as in APPNP (Gasteiger, Bojchevski and Günnemann, ICLR 2019).

        h = (1 - teleport) A h + teleport h_0        A: GCN's normalised adjacency, with self loops

    Args:
        origin: The feature that holds `h_0`, as `KeepStates` left it.
        edge_set_names: Edge sets within one node set each. Those on the same node set are averaged.
        teleport: The share of `h_0`.
    """

    def __init__(self, origin: str, *, edge_set_names: Sequence[str], teleport: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_rate("teleport", teleport)
        self.origin = origin
        self.edge_set_names = as_names(edge_set_names)
        self.teleport = teleport

    def get_config(self) -> dict[str, Any]:
        config = {"origin": self.origin, "edge_set_names": list(self.edge_set_names), "teleport": self.teleport}
        return super().get_config() | config

    @tf.autograph.experimental.do_not_convert
    def call(self, graph: tfgnn.GraphTensor) -> tfgnn.GraphTensor:
        spread: dict[Any, list[tf.Tensor]] = {}
        for name in self.edge_set_names:
            pieces = Pieces.find(graph, tfgnn.TARGET, name, None)
            if not pieces.same_nodes:
                raise ValueError(f"Edge set {name!r} joins two node sets. Leave it out of edge_set_names.")
            states = tf.cast(pieces.states(tfgnn.HIDDEN_STATE, None, None)[0], self.variable_dtype)
            hood = pieces.neighborhoods(states, None, states).with_loops()
            spread.setdefault(pieces.receiver_set_name, []).append(weighted_sum(hood, "symmetric"))
        replaced = {}
        for name, sums in spread.items():
            features = graph.node_sets[name].features
            origin = tf.cast(features[self.origin], self.variable_dtype)
            state = (1 - self.teleport) / len(sums) * tf.add_n(sums) + self.teleport * origin
            replaced[name] = {**features, tfgnn.HIDDEN_STATE: tf.cast(state, self.compute_dtype)}
        return graph.replace_features(node_sets=replaced)
