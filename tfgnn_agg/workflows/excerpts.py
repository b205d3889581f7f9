"""The part of the data that one prediction depends on, so that explaining it does not cost a whole large graph."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import numpy as np
import tensorflow_gnn as tfgnn

from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.raw import EdgeSet, ItemSet, NodeSet
from tfgnn_agg.data.sampling import degree_features
from tfgnn_agg.data.tensors import GraphStore

Marks = dict[str, np.ndarray]  # For each node set or edge set, a bool for each of its items.
Degrees = Mapping[str, Mapping[str, np.ndarray]]  # As `degree_features` gives them.
Items = TypeVar("Items", bound=ItemSet)


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """Some nodes and edges as one graph, on which a model gives the whole data's prediction for one row.

    Attributes:
        data: The whole data.
        positions: For each node set, where its nodes are in the whole data.
        missing_degrees: How many edges each node has outside the excerpt.
    """

    data: GraphData
    node_sets: Mapping[str, NodeSet]
    edge_sets: Mapping[str, EdgeSet]
    positions: Mapping[str, np.ndarray]
    missing_degrees: Degrees = dataclasses.field(default_factory=dict)

    @classmethod
    def of_graph(cls, data: GraphData, graph: int) -> Self:
        nodes = {name: items.graph_of_item() == graph for name, items in data.node_sets.items()}
        return cls._of(data, nodes, _edges_into(data, nodes))

    @classmethod
    def of_node(cls, data: GraphData, node: int, hops: int) -> Self:
        """Returns the edges that reach a node within `hops`, with their ends' degrees in the whole graph."""
        nodes = {name: np.zeros(items.total, bool) for name, items in data.node_sets.items()}
        nodes[data.task.node_set][node] = True
        for _ in range(max(hops, 1)):
            edges = _edges_into(data, nodes)
            nodes = _with_ends(data, nodes, edges)
        excerpt = cls._of(data, nodes, edges)
        inside = _degrees(excerpt.node_sets, excerpt.edge_sets, data)
        missing = {
            name: {feature: whole[excerpt.positions[name]] - inside[name][feature] for feature, whole in found.items()}
            for name, found in degree_features(data).items()
        }
        return dataclasses.replace(excerpt, missing_degrees=missing)

    def number(self, node_set: str, nodes: Any) -> Any:
        """Returns the numbers of a node set's nodes, counting through all the excerpt's node sets."""
        earlier = itertools.takewhile(lambda name: name != node_set, self.node_sets)
        return sum(self.node_sets[name].total for name in earlier) + nodes

    def node(self, number: int) -> tuple[str, int]:
        """Returns the node set of a numbered node, and its position there in the whole data."""
        name = next(name for name in reversed(list(self.node_sets)) if self.number(name, 0) <= number)
        return name, int(self.positions[name][number - self.number(name, 0)])

    def graph(self, removed: Mapping[str, np.ndarray] | None = None) -> tfgnn.GraphTensor:
        """Returns the excerpt without the edges at the positions `removed` of each edge set."""
        return self.store(removed).graph

    def store(self, removed: Mapping[str, np.ndarray] | None = None) -> GraphStore:
        node_sets, edge_sets = dict(self.node_sets), dict(self.edge_sets)
        for name, positions in (removed or {}).items():
            edges = edge_sets[name]
            kept = np.delete(np.arange(edges.total), positions)
            edge_sets[name] = _take(edges, kept, source=edges.source[kept], target=edges.target[kept])
        inside = _degrees(node_sets, edge_sets, self.data) if self.missing_degrees else {}
        for name, missing in self.missing_degrees.items():
            degrees = {feature: missing[feature] + inside[name][feature] for feature in missing}
            node_sets[name] = dataclasses.replace(node_sets[name], features={**node_sets[name].features, **degrees})
        return GraphStore(node_sets, edge_sets)

    @classmethod
    def _of(cls, data: GraphData, nodes: Marks, edges: Marks) -> Self:
        positions = {name: np.flatnonzero(marks) for name, marks in nodes.items()}
        node_sets = {name: _take(n, positions[name], ids=n.ids[positions[name]]) for name, n in data.node_sets.items()}
        edge_sets = {}
        for name, items in data.edge_sets.items():
            kept = np.flatnonzero(edges[name])
            source, target = (
                np.searchsorted(positions[node_set], ends[kept]).astype(np.int32) for node_set, ends in _ends(items)
            )
            edge_sets[name] = _take(items, kept, source=source, target=target)
        return cls(data, node_sets, edge_sets, positions)


def _ends(edges: EdgeSet) -> list[tuple[str, np.ndarray]]:
    return [(edges.source_set, edges.source), (edges.target_set, edges.target)]


def _edges_into(data: GraphData, nodes: Marks) -> Marks:
    return {name: nodes[edges.target_set][edges.target] for name, edges in data.edge_sets.items()}


def _with_ends(data: GraphData, nodes: Marks, edges: Marks) -> Marks:
    nodes = {name: marks.copy() for name, marks in nodes.items()}
    for name, items in data.edge_sets.items():
        for node_set, ends in _ends(items):
            nodes[node_set][ends[edges[name]]] = True
    return nodes


def _degrees(node_sets: Mapping[str, NodeSet], edge_sets: Mapping[str, EdgeSet], whole: GraphData) -> Degrees:
    return degree_features(dataclasses.replace(whole, node_sets=node_sets, edge_sets=edge_sets))


def _take(items: Items, positions: np.ndarray, **fields: Any) -> Items:
    features = {name: values[positions] for name, values in items.features.items()}
    return dataclasses.replace(items, sizes=np.array([len(positions)]), features=features, **fields)
