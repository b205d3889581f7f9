"""Each target against a loop that reads like its definition."""

import networkx as nx
import numpy as np
import pytest

from tfgnn_agg.data import generated, load
from tfgnn_agg.data.readers import npz


def draw(task, p=0.05):
    raw = task(np.random.default_rng(0), 40, p)
    graph = nx.empty_graph(40)
    graph.add_edges_from(zip(raw.edge_sets["edges"].source, raw.edge_sets["edges"].target, strict=True))
    return graph, raw.node_sets["nodes"].features["features"], raw.labels.numbers


def assert_standardised(targets, values):
    np.testing.assert_allclose(targets, (values - np.mean(values)) / np.std(values), atol=1e-5)


def assert_unit_range(targets, values):
    np.testing.assert_allclose(targets, (values - np.min(values)) / np.ptp(values), atol=1e-6)


def test_top2_gap():
    graph, x, targets = draw(generated.top2_gap)
    assert nx.number_of_isolates(graph)
    ranked = [sorted(x[[i, *graph[i]], 0]) for i in graph]
    assert_standardised(targets, [values[-1] - values[-2] if len(values) > 1 else 0 for values in ranked])


def test_feature_contrast():
    graph, x, targets = draw(generated.feature_contrast)
    sums = [sum(x[j, f - 1] for j in graph[i] for f in range(4) if x[j, f] > x[i, f]) for i in graph]
    assert_standardised(targets, sums)


def test_top2_pooling():
    graph, x, targets = draw(generated.top2_pooling, p=0.03)
    scores = []
    for i in graph:
        hops = nx.single_source_shortest_path_length(graph, i, 2)
        values = sorted({x[j, 0] * (0.8 if distance == 2 else 1) for j, distance in hops.items()})
        scores.append(np.sqrt(np.exp(values[-2:]).sum()))
    np.testing.assert_array_equal(targets, scores > np.median(scores))


def test_betweenness():
    graph, x, targets = draw(generated.betweenness)
    shares = np.zeros(40)
    for _, ends in nx.all_pairs_all_shortest_paths(graph):
        for paths in ends.values():
            for path in paths:
                shares[path[1:-1]] += 1 / len(paths)
    assert_unit_range(targets, shares)
    np.testing.assert_array_equal(x, np.eye(40))


def test_effective_size():
    graph, _, targets = draw(generated.effective_size, p=0.2)
    assert_unit_range(targets, [len(graph[i]) - 2 * graph.subgraph(graph[i]).size() / len(graph[i]) for i in graph])


@pytest.mark.parametrize("name", ["top2-gap", "feature-contrast", "top2-pooling", "effective-size-100"])
def test_a_run_can_store_the_graph(name, tmp_path):
    data = load(name)
    npz.write(tmp_path / "graph.npz", data)
    assert load(tmp_path / "graph.npz", like=data.layout).fingerprint == data.fingerprint
