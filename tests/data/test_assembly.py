import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfgnn_agg.data.assembly import undirected_edges
from tfgnn_agg.data.raw import NodeSet, as_text

NODES = NodeSet(sizes=np.array([4]), ids=as_text(range(4)))
listed_edges = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from("abc")), max_size=40)


@given(listed_edges)
def test_each_edge_is_stored_once_in_each_direction_grouped_by_receiver(listed):
    pairs = [(a, b) for a, b, _ in listed]
    edges = undirected_edges(NODES, *np.int32(pairs).reshape(-1, 2).T)
    assert list(zip(edges.target, edges.source, strict=True)) == sorted({*pairs, *((b, a) for a, b in pairs)})


@settings(max_examples=100)
@given(listed_edges)
def test_edges_that_differ_in_features_are_all_kept(listed):
    pairs = [(a, b) for a, b, _ in listed]
    edges = undirected_edges(NODES, *np.int32(pairs).reshape(-1, 2).T, {"kind": as_text([row[2] for row in listed])})
    expected = dict.fromkeys([*listed, *((b, a, kind) for a, b, kind in listed if (b, a) not in pairs)])
    stored = zip(edges.source, edges.target, edges.features["kind"], strict=True)
    assert list(stored) == sorted(expected, key=lambda edge: (edge[1], edge[0]))
