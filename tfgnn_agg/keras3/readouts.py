"""The stages that turn a graph into one row for each node or each component."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.convs.base import as_names, check_choice
from tfgnn_agg.keras3.base import GraphLayer
from tfgnn_agg.keras3.convs import Conv

_REDUCE_TYPES = {"sum": "sum", "mean": "mean", "max": "max_no_inf"}


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class NodeReadout(GraphLayer):
    """Returns `[num_nodes, width]`: the states of one node set.

    Args:
        node_set_name: The node set.
        feature_names: The states to put side by side.
    """

    def __init__(
        self, node_set_name: str, *, feature_names: Sequence[str] = (tfgnn.HIDDEN_STATE,), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.node_set_name = node_set_name
        self.feature_names = as_names(feature_names)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"node_set_name": self.node_set_name, "feature_names": list(self.feature_names)}

    def row_sizes(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        """Returns the number of rows of each component."""
        return graph.node_sets[self.node_set_name].sizes

    @tf.autograph.experimental.do_not_convert
    def call(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        return _states(graph, self.node_set_name, self.feature_names)


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GraphReadout(GraphLayer):
    """Returns `[num_components, width]`: each graph's pooled node states, node set beside node set.

    Args:
        pooling: "sum", "mean", "max", or several joined as in "mean|max". Or a convolution with
            `receiver_tag=tfgnn.CONTEXT`, for one node set.
        node_set_names: The node sets. By default all that have a state.
        feature_names: The states to put side by side. A convolution reads its `sender_node_feature` instead.
    """

    def __init__(
        self,
        pooling: str | Conv = "sum",
        *,
        node_set_names: Sequence[str] | None = None,
        feature_names: Sequence[str] = (tfgnn.HIDDEN_STATE,),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(pooling, str):
            for name in pooling.split("|"):
                check_choice("pooling", name, _REDUCE_TYPES)
        elif not isinstance(pooling, Conv):
            raise TypeError(f"pooling={pooling!r} is not a Keras 3 convolution. Take one from tfgnn_agg.keras3.")
        self.pooling = pooling
        self.node_set_names = None if node_set_names is None else as_names(node_set_names)
        self.feature_names = as_names(feature_names)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "pooling": keras.saving.serialize_keras_object(self.pooling),
            "node_set_names": self.node_set_names and list(self.node_set_names),
            "feature_names": list(self.feature_names),
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**{**config, "pooling": keras.saving.deserialize_keras_object(config["pooling"])})

    def row_sizes(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        """Returns the number of rows of each component."""
        return graph.context.sizes

    @tf.autograph.experimental.do_not_convert
    def call(self, graph: tfgnn.GraphTensor) -> tf.Tensor:
        names = self.node_set_names or sorted(
            name
            for name, nodes in graph.node_sets.items()
            if self.feature_names[0] in nodes.features and not tfgnn.get_aux_type_prefix(name)
        )
        if not names:
            raise ValueError(f"No node set has a feature {self.feature_names[0]!r}. Put InitialStates first.")
        if not isinstance(self.pooling, str):
            if len(names) > 1:
                raise ValueError(f"A convolution pools one node set, not {names}. Name it in node_set_names.")
            return self.pooling(graph, node_set_name=names[0], receiver_tag=tfgnn.CONTEXT)
        reduce_type = "|".join(_REDUCE_TYPES[name] for name in self.pooling.split("|"))
        pooled = []
        for name in names:
            states = tf.cast(_states(graph, name, self.feature_names), self.variable_dtype)  # Long sums need float32.
            pooled.append(tfgnn.pool_nodes_to_context(graph, name, reduce_type, feature_value=states))
        return tf.concat(pooled, 1)


def _states(graph: tfgnn.GraphTensor, node_set_name: str, feature_names: Sequence[str]) -> tf.Tensor:
    check_choice("node_set_name", node_set_name, sorted(graph.node_sets))
    features = graph.node_sets[node_set_name].features
    for name in feature_names:
        if name not in features:
            raise ValueError(f"Node set {node_set_name!r} has no feature {name!r}. Put InitialStates first.")
    states = [features[name] for name in feature_names]
    return tf.concat(states, 1) if len(states) > 1 else states[0]
