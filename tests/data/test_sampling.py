import collections

import hub_graphs
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfgnn_agg.convs.neighborhoods import POSITION
from tfgnn_agg.data.sampling import Sampler
from tfgnn_agg.encoding import Encoding
from tfgnn_agg.keras3.hops import HOP

DATA = hub_graphs.marketplace()
FAN_OUT = {0: 3, 1: 2}
SEEDS = st.lists(st.integers(0, DATA.num_rows - 1), unique=True, max_size=8)


@pytest.fixture(scope="module")
def sample():
    sampler = Sampler(DATA, Encoding({}))
    signature = [tf.TensorSpec([None], tf.int32), tf.TensorSpec([1], tf.int64)]
    traced = tf.function(lambda seeds, key: sampler.sample({"user": seeds}, FAN_OUT, key), signature, autograph=False)
    return lambda seeds, key=0: traced(np.array(seeds, np.int32), np.array([key]))


def drawn(graph, name, hop):
    """Returns one hop's (source, target) pairs, in the whole graph's numbers."""
    edges = graph.edge_sets[name]
    ends = [
        graph.node_sets[end][POSITION].numpy()[edges.adjacency[tag]] for tag, end in enumerate(hub_graphs.ENDS[name])
    ]
    return [pair for pair, at in zip(zip(*ends, strict=True), edges[HOP].numpy(), strict=True) if at == hop]


@given(seeds=SEEDS, key=st.integers(0, 2**63 - 1))
def test_each_node_draws_its_fan_out_of_its_own_edges(sample, seeds, key):
    graph = sample(seeds, key)
    assert graph.node_sets["user"][POSITION].numpy()[: len(seeds)].tolist() == seeds
    for nodes in graph.node_sets.values():
        assert len(set(nodes[POSITION].numpy())) == nodes.total_size
        assert nodes[HOP].numpy().tolist() == sorted(nodes[HOP].numpy())
    for name, stored in DATA.edge_sets.items():
        receivers = graph.node_sets[stored.target_set]
        for hop, most in FAN_OUT.items():
            pairs = drawn(graph, name, hop)
            assert collections.Counter(pairs) <= collections.Counter(zip(stored.source, stored.target, strict=True))
            found = receivers[POSITION].numpy()[receivers[HOP] <= hop]
            expected = collections.Counter({node: min(most, (stored.target == node).sum()) for node in found})
            assert collections.Counter(target for _, target in pairs) == expected


def test_features_and_whole_degrees_come_along(sample):
    graph = sample([5, 0, 3])
    users, items = (graph.node_sets[name][POSITION].numpy() for name in ("user", "item"))
    found, stored = graph.node_sets["user"], DATA.node_sets["user"].features
    np.testing.assert_equal(found["age"].numpy(), stored["age"][users])
    assert [text.decode() for text in found["origin"].numpy()] == stored["origin"][users].tolist()
    words = DATA.node_sets["item"].features["words"].toarray()[items]
    assert graph.node_sets["item"]["words_indices"].to_list() == [np.flatnonzero(row).tolist() for row in words]

    sales, follows = graph.edge_sets["sold"], DATA.edge_sets["follows"]
    positions = sales["sale"].numpy()[:, 0].astype(int)
    np.testing.assert_equal(DATA.edge_sets["sold"].source[positions], items[sales.adjacency.source])
    np.testing.assert_equal(DATA.edge_sets["sold"].target[positions], users[sales.adjacency.target])
    loops = follows.target[follows.source == follows.target]
    for end, ends in {"source": follows.source, "target": follows.target, "loops": loops}.items():
        assert found[f"_degree_follows_{end}"].numpy().tolist() == [(ends == user).sum() for user in users]


def test_a_draw_depends_on_the_key_but_not_on_the_other_seeds(sample):
    def of_the_hub(*arguments):
        return [pair for pair in drawn(sample(*arguments), "follows", 0) if pair[1] == 0]

    assert of_the_hub([0], 1) == of_the_hub([7, 2, 0], 1) != of_the_hub([0], 2)


def test_every_edge_has_the_same_chance(sample):
    degrees = np.bincount(DATA.edge_sets["sold"].target)
    node = int(np.flatnonzero(degrees == 4)[0])  # Three stretches cannot share four edges evenly.
    draws = [sample([node], key).edge_sets["sold"]["sale"].numpy()[:3, 0] for key in range(200)]
    assert all(len(set(draw)) == 3 for draw in draws)
    assert np.unique(draws, return_counts=True)[1] / 200 == pytest.approx([0.75] * 4, abs=0.1)
