"""Topologies to time a convolution on, from the folder in TFGNN_AGG_DATA. Imports neither TensorFlow nor PyTorch."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Graph(NamedTuple):
    """Edges run from sender to receiver, grouped by receiver, without repeats or self loops."""

    num_nodes: int
    senders: np.ndarray
    receivers: np.ndarray

    def shuffled(self) -> "Graph":
        order = np.random.default_rng(0).permutation(len(self.senders))
        return Graph(self.num_nodes, self.senders[order], self.receivers[order])


def _path(name: str) -> Path:
    if "TFGNN_AGG_DATA" not in os.environ:
        raise SystemExit(f"Set TFGNN_AGG_DATA to a folder that holds {name}.")
    return Path(os.environ["TFGNN_AGG_DATA"], name)


def directed(num_nodes: int, pairs: np.ndarray) -> Graph:
    pairs = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).astype(np.int32)
    pairs = np.random.default_rng(0).permutation(pairs)
    senders, receivers = pairs[np.argsort(pairs[:, 1], kind="stable")].T
    return Graph(num_nodes, senders.copy(), receivers.copy())


def undirected(pairs: np.ndarray) -> Graph:
    return directed(int(pairs.max()) + 1, np.concatenate([pairs, pairs[:, ::-1]]))


def planetoid(name: str) -> Graph:
    neighbours = pickle.loads(_path(f"planetoid/ind.{name}.graph").read_bytes(), encoding="latin1")
    return undirected(np.array([(i, j) for i, row in neighbours.items() for j in row]))


def csr_npz(name: str) -> Graph:
    arrays = np.load(_path(name))
    degrees = np.diff(arrays["adj_indptr"])
    return undirected(np.stack([np.repeat(np.arange(len(degrees)), degrees), arrays["adj_indices"]], 1))


def edge_csv(name: str) -> Graph:
    return undirected(np.loadtxt(_path(name), delimiter=",", skiprows=1, dtype=int))


def tu_batch(name: str, num_graphs: int, first: int = 0) -> Graph:
    pairs = np.loadtxt(_path(f"tu/{name}/{name}_A.txt"), delimiter=",", dtype=int) - 1
    graph_of = np.loadtxt(_path(f"tu/{name}/{name}_graph_indicator.txt"), dtype=int)[pairs[:, 0]] - 1
    pairs = pairs[(graph_of >= first) & (graph_of < first + num_graphs)]
    return undirected(pairs - pairs.min())


def sampled_block(seeds: int, fan_outs: tuple[int, ...]) -> Graph:
    """A batch of rooted trees, as a neighbour sampler emits it: most nodes receive nothing."""
    frontier, num_nodes, pairs = np.arange(seeds), seeds, []
    for fan_out in fan_outs:
        children = num_nodes + np.arange(len(frontier) * fan_out)
        pairs.append(np.stack([children, np.repeat(frontier, fan_out)], 1))
        frontier, num_nodes = children, num_nodes + len(children)
    return directed(num_nodes, np.concatenate(pairs))


def random_graph(num_nodes: int, mean_degree: int) -> Graph:
    return undirected(np.random.default_rng(0).integers(num_nodes, size=(num_nodes * mean_degree // 2, 2)))


# The graphs of the headline figures.
YARDSTICK: dict[str, Callable[[], Graph]] = {
    "mutag-batch": lambda: tu_batch("MUTAG", 32),
    "cora": lambda: planetoid("cora"),
    "pubmed": lambda: planetoid("pubmed"),
    "sampled": lambda: sampled_block(512, (10, 10)),
    "computers": lambda: csr_npz("amazon/amazon_electronics_computers.npz"),
    "github": lambda: edge_csv("github/git_edges.csv"),
}

GRAPHS = YARDSTICK | {
    "molecule": lambda: tu_batch("MUTAG", 1),
    "proteins-batch": lambda: tu_batch("PROTEINS", 32),
    "proteins-all": lambda: tu_batch("PROTEINS", 1113),
    "lastfm": lambda: edge_csv("lastfm_asia/lastfm_asia_edges.csv"),
    "facebook": lambda: edge_csv("facebook/facebook_edges.csv"),
    "random-200k": lambda: random_graph(10_000, 20),
    "random-2m": lambda: random_graph(100_000, 20),
}
