import numpy as np
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
from shop_graphs import ENCODING, shop_graph, states, with_states

from tfgnn_agg import encoding, keras3
from tfgnn_agg.convs.neighborhoods import degree_feature

GRAPH = shop_graph()


def replace(graph, node_set, **features):
    return graph.replace_features(node_sets={node_set: {**graph.node_sets[node_set].features, **features}})


def test_features_are_encoded_as_described():
    graph = replace(
        shop_graph(users=(2,)),
        "user",
        age=[[3.0, 7.0], [np.nan, -1.0]],
        plan=["é", "never seen"],
    )
    words = {"words_indices": [[5, 0, 5], [], [2]], "words_values": [[1.0, -2.0, 1.0], [], [0.0]]}
    graph = replace(graph, "item", **{name: tf.ragged.constant(value) for name, value in words.items()})
    encoded = keras3.InitialStates(ENCODING)(graph)
    np.testing.assert_array_equal(states(encoded, "user"), [[1, 2, 0, 0, 1], [0, 0, 0, 0, 0]])
    np.testing.assert_array_equal(states(encoded, "item"), [[-0.5, 0, 0, 0, 0, 0.5], [0] * 6, [0] * 6])
    np.testing.assert_array_equal(states(encoded, "shop"), [[0, 0, 1]])  # Four edges, capped at 2.
    sampled = replace(graph, "shop", **{degree_feature("in", tfgnn.TARGET): [1]})
    np.testing.assert_array_equal(states(keras3.InitialStates(ENCODING)(sampled), "shop"), [[0, 1, 0]])


def test_the_sparse_map_equals_the_dense_one():
    plain, layer = keras3.InitialStates(ENCODING)(GRAPH), keras3.InitialStates(ENCODING, units=4, use_bias=False)
    mapped = layer(GRAPH)
    for name, kernel in zip(sorted(GRAPH.node_sets), layer.get_weights(), strict=True):
        np.testing.assert_allclose(states(mapped, name), states(plain, name) @ kernel, atol=1e-6)
    np.testing.assert_array_equal(mapped.edge_sets["sold to"][tfgnn.HIDDEN_STATE], GRAPH.edge_sets["sold to"]["stars"])


def test_words_have_a_dropout_rate_of_their_own():
    layer = keras3.InitialStates(ENCODING, word_dropout_rate=0.5)
    dropped, whole = layer(GRAPH, training=True), layer(GRAPH)
    np.testing.assert_array_equal(states(dropped, "user"), states(whole, "user"))
    assert not np.allclose(states(dropped, "item"), states(whole, "item"))


@pytest.mark.parametrize("index", [-1, 6])
def test_a_word_outside_the_vocabulary_is_an_error(index):
    graph = replace(GRAPH, "item", words_indices=GRAPH.node_sets["item"]["words_indices"] * 0 + index)
    with pytest.raises(tf.errors.InvalidArgumentError, match="`words_indices` has an index outside"):
        keras3.InitialStates(ENCODING, units=2)(graph)


def test_a_named_feature_is_taken_as_it_is_and_other_node_sets_get_a_constant():
    graph = keras3.InitialStates("age")(GRAPH)
    np.testing.assert_array_equal(states(graph), GRAPH.node_sets["user"]["age"])
    np.testing.assert_array_equal(states(graph, "shop"), [[1], [1]])
    nothing_known = encoding.Encoding({"user": (encoding.Categorical("plan", ()),)})
    np.testing.assert_array_equal(states(keras3.InitialStates(nothing_known)(GRAPH)), np.ones([7, 1]))
    with pytest.raises(ValueError, match="No node set has a feature 'aeg'"):
        keras3.InitialStates("aeg")(GRAPH)
    with pytest.raises(ValueError, match="'plan' is not dense and numeric"):
        keras3.InitialStates("plan")(GRAPH)


def test_graph_readout_pools_each_component_and_gives_zeros_for_an_empty_one():
    graph = with_states(shop_graph(users=(3, 0)))
    users = states(graph)
    found = keras3.GraphReadout("sum|mean|max", node_set_names=["user"])(graph)
    np.testing.assert_allclose(found, [[*users.sum(0), *users.mean(0), *users.max(0)], [0] * 12], atol=1e-6)
    assert keras3.GraphReadout()(graph).shape == (2, 12)


def test_page_rank_steps_follow_the_formula_and_kept_states_reach_the_readout():
    graph = with_states(GRAPH)
    edges, adjacency = graph.edge_sets["follows"].adjacency, np.zeros([7, 7])
    np.add.at(adjacency, (edges.target.numpy(), edges.source.numpy()), 1)
    np.fill_diagonal(adjacency, 1)
    adjacency /= np.sqrt(adjacency.sum(1, keepdims=True) * adjacency.sum(0))
    origin = expected = states(graph)
    graph = keras3.KeepStates("origin")(graph)
    for _ in range(2):
        graph = keras3.PageRankStep("origin", edge_set_names=["follows"], teleport=0.2)(graph)
        expected = 0.8 * adjacency @ expected + 0.2 * origin
    found = keras3.NodeReadout("user", feature_names=["origin", tfgnn.HIDDEN_STATE])(graph)
    np.testing.assert_allclose(found, np.hstack([origin, expected]), atol=1e-5)
