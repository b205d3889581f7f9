"""Tasks on random graphs, drawn anew for each seed.

`top2_gap` and `feature_contrast` were designed to suit GOAT and Mask. The others are the GOAT paper's.
"""

import numpy as np
import scipy.sparse

from tfgnn_agg.data.assembly import adjacency_graph
from tfgnn_agg.data.raw import Labels, RawData


def top2_gap(rng: np.random.Generator, nodes: int = 2000, p: float = 0.004) -> RawData:
    """The largest value in the closed neighbourhood minus the second largest; 0 for a lone node."""
    adjacent, x = _random_graph(rng, nodes, p), rng.standard_normal((nodes, 1), np.float32)
    closed = adjacent | np.eye(nodes, dtype=bool)
    second, first = np.partition(np.where(closed, x.T, -np.inf), -2, axis=1)[:, -2:].T
    return _regression(adjacent, x, _standardised(np.where(np.isfinite(second), first - second, 0)))


def feature_contrast(rng: np.random.Generator, nodes: int = 2000, p: float = 0.005) -> RawData:
    """The sum over senders `j` and features `f` of `x_j[f - 1]`, wherever `x_j[f] > x_i[f]`."""
    adjacent, x = _random_graph(rng, nodes, p), rng.standard_normal((nodes, 4), np.float32)
    receiver, sender = adjacent.nonzero()
    terms = (np.roll(x[sender], 1, axis=1) * (x[sender] > x[receiver])).sum(1)  # [edges]
    return _regression(adjacent, x, _standardised(np.bincount(receiver, terms, nodes)))


def top2_pooling(rng: np.random.Generator, nodes: int = 1000, p: float = 0.01) -> RawData:
    """Whether `sqrt(exp(a) + exp(b))` is above its median, for the two largest distinct values within two hops.

    Values two hops away count 0.8 times. A node's own value counts in full.
    """
    adjacent, mixture = _random_graph(rng, nodes, p), rng.integers(3, size=nodes)
    x = rng.normal(np.array([1, 1, 2])[mixture], np.array([1, 4, 1])[mixture]).astype(np.float32)
    near = adjacent | np.eye(nodes, dtype=bool)
    steps = scipy.sparse.csr_array(near, dtype=np.int32)
    values = np.where(near, x, np.where((steps @ steps).toarray() > 0, 0.8 * x, -np.inf))  # [nodes, nodes]
    first = values.max(1)
    second = np.where(values < first[:, None], values, -np.inf).max(1)
    score = np.logaddexp(first, second)  # Ranks the nodes as the square root does.
    labels = Labels.from_array((score > np.median(score)).astype(int), "classification")
    return adjacency_graph(scipy.sparse.coo_array(adjacent), x, labels)


def betweenness(rng: np.random.Generator, nodes: int, p: float) -> RawData:
    """The sum over pairs of the share of their shortest paths through the node, scaled to [0, 1]."""
    import networkx as nx

    adjacent = _random_graph(rng, nodes, p)
    centrality = nx.betweenness_centrality(nx.from_numpy_array(adjacent))
    return _structural(adjacent, np.array([centrality[node] for node in range(nodes)]))


def effective_size(rng: np.random.Generator, nodes: int, p: float) -> RawData:
    """`n - 2q / n` for `n` neighbours with `q` edges among them (0 for a lone node), scaled to [0, 1]."""
    adjacent = _random_graph(rng, nodes, p)
    matrix = scipy.sparse.csr_array(adjacent, dtype=np.int32)
    degree, twice_q = adjacent.sum(1), ((matrix @ matrix) * matrix).sum(1)
    return _structural(adjacent, degree - twice_q / np.maximum(degree, 1))


def _random_graph(rng: np.random.Generator, nodes: int, p: float) -> np.ndarray:
    upper = np.triu(rng.random((nodes, nodes), np.float32) < p, 1)
    return upper | upper.T


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _structural(adjacent: np.ndarray, target: np.ndarray) -> RawData:
    return _regression(adjacent, scipy.sparse.eye_array(len(target)), (target - target.min()) / np.ptp(target))


def _regression(adjacent: np.ndarray, features: np.ndarray, target: np.ndarray) -> RawData:
    return adjacency_graph(scipy.sparse.coo_array(adjacent), features, Labels.from_array(target, "regression"))
