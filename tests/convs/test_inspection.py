import numpy as np
import oracle
import tensorflow_gnn as tfgnn
import tf_keras

import tfgnn_agg
from tfgnn_agg.layers.convs import GOATConv, MaskConv

RNG = np.random.default_rng(0)
SENDERS, RECEIVERS = oracle.random_edges(RNG)
STATES = RNG.normal(size=[12, 4]).astype("float32")
GRAPH = oracle.make_graph(SENDERS, RECEIVERS, STATES)


def test_masks_rebuild_the_result():
    conv = MaskConv(receiver_tag=tfgnn.TARGET, add_self_loops=True)
    (found,) = tfgnn_agg.inspect(conv, GRAPH, edge_set_name="edges")
    rebuilt, is_link = found.loop_mask * STATES, SENDERS != RECEIVERS
    np.add.at(rebuilt, RECEIVERS[is_link], (found.mask * STATES[SENDERS])[is_link])
    np.testing.assert_allclose(rebuilt, conv(GRAPH, edge_set_name="edges"), atol=1e-5)
    np.testing.assert_array_equal(found.mask[~is_link], found.loop_mask[RECEIVERS[~is_link]])


def test_weights_and_order_rebuild_the_result():
    conv = GOATConv(num_heads=2, per_head_channels=2, order="ascending", max_neighbors=5, receiver_tag=tfgnn.TARGET)
    (found,) = tfgnn_agg.inspect(conv, GRAPH, edge_set_name="edges")
    kernel, _, *rnn_weights = conv.get_weights()
    result, hub = conv(GRAPH, edge_set_name="edges").numpy().reshape(12, 2, 2), np.flatnonzero(RECEIVERS == 0)
    for head in range(2):
        order, weights = found.order[hub, head], found.weights[hub, head]
        assert sorted(order) == [-1] * (len(hub) - 5) + [0, 1, 2, 3, 4]
        assert not weights[order < 0].any()
        read = np.argsort(order)[-5:]
        sequence = 5 * weights[read, None] * (STATES @ kernel).reshape(12, 2, 2)[SENDERS[hub][read], head]
        expected = oracle.rnn("lstm", sequence, *(w[head] for w in rnn_weights))
        np.testing.assert_allclose(result[0, head], expected, atol=1e-6)


def test_a_fan_out_reads_the_middle_sender_of_each_stretch_and_the_loop():
    senders, receivers = np.array([9, 3, 5, 1, 7, 2, 8, 4, 6, 0]), np.array([0] * 9 + [1])
    conv = GOATConv(per_head_channels=2, fan_out=3, add_self_loops=True, receiver_tag=tfgnn.TARGET)
    graph, read = oracle.make_graph(senders, receivers, STATES), np.isin(senders, [2, 5, 8, 0])
    (found,) = tfgnn_agg.inspect(conv, graph, edge_set_name="edges")
    np.testing.assert_array_equal(found.order[:, 0] >= 0, read)
    np.testing.assert_allclose(found.weights[:9].sum() + found.loop_weights[0], 1, rtol=1e-5)
    sample = oracle.make_graph(senders[read], receivers[read], STATES)
    np.testing.assert_allclose(conv(graph, edge_set_name="edges"), conv(sample, edge_set_name="edges"), atol=1e-6)


def test_one_call_covers_every_layer_of_a_functional_model():
    layers = tfgnn.keras.layers
    convs = [MaskConv(receiver_tag=tfgnn.TARGET), GOATConv(per_head_channels=2, receiver_tag=tfgnn.SOURCE)]
    graph = inputs = tf_keras.Input(type_spec=GRAPH.spec.relax(num_nodes=True, num_edges=True))
    for conv in convs:
        update = layers.NodeSetUpdate({"edges": conv}, layers.NextStateFromConcat(tf_keras.layers.Dense(3)))
        graph = layers.GraphUpdate(node_sets={"nodes": update})(graph)
    first, second = tfgnn_agg.inspect(tf_keras.Model(inputs, graph), GRAPH)
    assert [first.layer, second.layer] == convs
    assert (first.edge_set_name, first.mask.shape) == ("edges", (30, 4))
    np.testing.assert_allclose(np.bincount(SENDERS, second.weights[:, 0])[np.unique(SENDERS)], 1, rtol=1e-5)
