"""Random damage to one undirected graph, for the robustness studies."""

import dataclasses

import numpy as np
import scipy.sparse

from tfgnn_agg.data import GraphData
from tfgnn_agg.data.assembly import undirected_edges
from tfgnn_agg.data.raw import EDGES, NODES, WORDS


def add_edges(data: GraphData, per_node: int, rng: np.random.Generator) -> GraphData:
    """Joins each node to `per_node` random others, so that the mean degree grows by about twice that."""
    edges, nodes = data.edge_sets[EDGES], np.arange(data.num_nodes).repeat(per_node)
    others = (nodes + rng.integers(1, data.num_nodes, len(nodes))) % data.num_nodes
    return _with_edges(data, np.concatenate([edges.source, nodes]), np.concatenate([edges.target, others]))


def delete_edges(data: GraphData, per_node: int, rng: np.random.Generator) -> GraphData:
    """Lets each node pick `per_node` of its edges, or all if it has fewer, and deletes them in both directions."""
    edges = data.edge_sets[EDGES]
    rank = np.arange(edges.total) - np.searchsorted(edges.target, edges.target)  # Among a target's edges.
    picked = np.lexsort((rng.random(edges.total), edges.target))[rank < per_node]
    pairs = np.ravel_multi_index(np.sort([edges.source, edges.target], axis=0), [data.num_nodes] * 2)
    kept = ~np.isin(pairs, pairs[picked])
    return _with_edges(data, edges.source[kept], edges.target[kept])


def flip_features(data: GraphData, percent: float, rng: np.random.Generator) -> GraphData:
    """Flips that share of the entries in each node's binary bag of words."""
    nodes = data.node_sets[NODES]
    words = nodes.features[WORDS].toarray() != 0
    flips = np.broadcast_to(np.arange(words.shape[1]) < round(percent / 100 * words.shape[1]), words.shape)
    flipped = scipy.sparse.csr_array(words ^ rng.permuted(flips, axis=1), dtype=np.float32)
    return dataclasses.replace(data, node_sets={NODES: dataclasses.replace(nodes, features={WORDS: flipped})})


def _with_edges(data: GraphData, source: np.ndarray, target: np.ndarray) -> GraphData:
    return dataclasses.replace(data, edge_sets={EDGES: undirected_edges(data.node_sets[NODES], source, target)})
