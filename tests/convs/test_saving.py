"""A bare convolution keeps its weights through Keras 2's own saving. The Keras 3 side is tested with GraphModel."""

import numpy as np
import oracle
import tensorflow_gnn as tfgnn
import tf_keras

from tfgnn_agg.layers.convs import GOATConv, MaskConv


def test_a_revived_keras_2_model_has_the_saved_weights(tmp_path):
    rng = np.random.default_rng(0)
    small, large = (
        oracle.make_graph(*oracle.random_edges(rng, n, 3 * n), rng.normal(size=[n, 4]).astype("float32"))
        for n in (10, 1000)
    )
    graph = tf_keras.Input(type_spec=small.spec.relax(num_nodes=True, num_edges=True))
    convs = [MaskConv(receiver_tag=tfgnn.TARGET), GOATConv(per_head_channels=4, receiver_tag=tfgnn.TARGET)]
    model = tf_keras.Model(graph, tf_keras.layers.add([conv(graph, edge_set_name="edges") for conv in convs]))
    model.save(tmp_path, save_traces=False)
    revived = tf_keras.models.load_model(tmp_path)
    np.testing.assert_allclose(revived(large), model(large), atol=1e-6)
    assert len(revived.trainable_weights) == len(model.trainable_weights)
