"""Running a preset's stages a hop at a time, each on the nodes whose result a later one reads."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg import ops
from tfgnn_agg.keras3.model import GraphModel
from tfgnn_agg.keras3.propagation import PageRankStep
from tfgnn_agg.keras3.updates import GraphUpdate

# A feature of a sample's nodes and edges, in rising order. Seeds are at hop 0. The edges of hop k lead from nodes of
# hop k + 1 at most to nodes of hop k at most, so a model's last stage that reads edges reads those of hop 0.
HOP = "_hop"


def split_at_hops(stages: Sequence[keras.Layer]) -> list[list[keras.Layer]]:
    """Starts a new group at each stage that reads neighbours. The first group holds those that come before any."""
    groups: list[list[keras.Layer]] = [[]]
    for stage in stages:
        if isinstance(stage, PageRankStep) or (isinstance(stage, GraphUpdate) and stage.has_convolution):
            groups.append([])
        groups[-1].append(stage)
    return groups


def fan_out_at(fan_out: Sequence[int], hop: int) -> int:
    """Returns a hop's number. The last one stands for all further hops."""
    return fan_out[min(hop, len(fan_out) - 1)]


def count_hops(model: GraphModel) -> int:
    return len(split_at_hops(model.stages)) - 1


def apply(stages: Sequence[keras.Layer], x: Any) -> Any:
    for stage in stages:
        x = stage(x)
    return x


def cross_hop(
    group: Sequence[keras.Layer],
    node_sets: Mapping[str, tfgnn.NodeSet],
    edge_sets: Mapping[str, tfgnn.EdgeSet],
    hop: int,
) -> Any:
    """Applies a group of stages along one hop's edges. Returns its result for the receivers, without edges."""
    edge_sets = {name: _edges_of(edges, hop) for name, edges in edge_sets.items()}
    graph = group[0](tfgnn.GraphTensor.from_pieces(node_sets=node_sets, edge_sets=edge_sets))
    receivers = {name: _nodes_within(nodes, hop) for name, nodes in graph.node_sets.items()}
    return apply(group[1:], tfgnn.GraphTensor.from_pieces(node_sets=receivers))


class SampleModel(GraphModel):
    """A model's twin for training on samples. If they are laid out by `HOP`, its output rows are the seeds alone."""

    @classmethod
    def sharing(cls, model: GraphModel, sample_spec: tfgnn.GraphTensorSpec) -> Self:
        """Returns a model with the very stages, and so the weights, of `model`."""
        config: dict[str, Any] = model.get_config() | {"graph_spec": sample_spec, "stages": model.stages}
        return cls(**config)

    @tf.autograph.experimental.do_not_convert
    def call(self, graph: tfgnn.GraphTensor, training: bool | None = None) -> tf.Tensor:
        if not any(HOP in nodes.features for nodes in graph.node_sets.values()):
            return super().call(graph, training)
        first, *groups = split_at_hops(self.stages)
        x = encoded = apply(first, graph)
        for hop, group in zip(reversed(range(len(groups))), groups, strict=True):
            x = cross_hop(group, x.node_sets, encoded.edge_sets, hop)
        return x


def _count_below(piece: tfgnn.NodeSet | tfgnn.EdgeSet, hop: int) -> tf.Tensor:
    return tf.searchsorted(piece[HOP], [hop])[0]


def _nodes_within(nodes: tfgnn.NodeSet, hop: int) -> tfgnn.NodeSet:
    count = _count_below(nodes, hop + 1)
    # Ragged features are raw ones, which only the first stage reads.
    features = {name: ops.first_rows(x, count) for name, x in nodes.features.items() if isinstance(x, tf.Tensor)}
    return tfgnn.NodeSet.from_fields(sizes=count[None], features=features)


def _edges_of(edges: tfgnn.EdgeSet, hop: int) -> tfgnn.EdgeSet:
    start, end = _count_below(edges, hop), _count_below(edges, hop + 1)
    ends = [
        (edges.adjacency.node_set_name(tag), edges.adjacency[tag][start:end]) for tag in (tfgnn.SOURCE, tfgnn.TARGET)
    ]
    return tfgnn.EdgeSet.from_fields(
        sizes=(end - start)[None],
        features={name: x[start:end] for name, x in edges.features.items() if isinstance(x, tf.Tensor)},
        adjacency=tfgnn.Adjacency.from_indices(*ends),
    )
