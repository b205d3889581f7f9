import numpy as np

from pipelines.papers import noise


def pairs(data):
    edges = data.edge_sets["edges"]
    found = set(zip(edges.source.tolist(), edges.target.tolist(), strict=True))
    assert found == {(b, a) for a, b in found} and all(a != b for a, b in found)
    return found


def degrees(data):
    return np.bincount(data.edge_sets["edges"].target, minlength=data.num_nodes)


def test_added_edges_come_on_top_of_the_old_ones(citations):
    noisy = noise.add_edges(citations, 2, np.random.default_rng(0))
    assert pairs(noisy) > pairs(citations)
    assert 0.8 * 240 < noisy.num_edges - citations.num_edges <= 240  # A few draws repeat an edge.


def test_each_node_loses_its_share_of_edges(citations):
    noisy = noise.delete_edges(citations, 2, np.random.default_rng(0))
    assert pairs(noisy) < pairs(citations)
    assert (degrees(noisy) <= np.maximum(degrees(citations) - 2, 0)).all()
    assert citations.num_edges - noisy.num_edges <= 240
    assert not noise.delete_edges(citations, 60, np.random.default_rng(0)).num_edges


def test_each_node_has_its_own_features_flipped(citations):
    noisy = noise.flip_features(citations, 5, np.random.default_rng(0))
    before, after = (data.node_sets["nodes"].features["words"].toarray() for data in (citations, noisy))
    assert ((before != after).sum(1) == 10).all()
    assert len(np.unique(before != after, axis=0)) == 60
