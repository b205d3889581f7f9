import inspect

import numpy as np
import pytest
import tensorflow_gnn as tfgnn
import tf_keras
from shop_graphs import dataset, shop_graph, states, with_states
from tensorflow_gnn.models import mt_albis

import tfgnn_agg
from tfgnn_agg.updates.base import Update

GRAPH = with_states(shop_graph())
SPEC = GRAPH.spec.relax(num_components=True, num_nodes=True, num_edges=True)
CONVOLUTIONS = {"mask": tfgnn_agg.MaskConv, "goat": lambda **kwargs: tfgnn_agg.GOATConv(per_head_channels=4, **kwargs)}
tfgnn_layers = tfgnn.keras.layers


def next_state(name=None):
    return tfgnn_layers.NextStateFromConcat(tf_keras.layers.Dense(4, "tanh"))


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_trains_in_the_builder_a_context_update_and_as_a_readout(name):
    tf_keras.utils.set_random_seed(0)
    conv = CONVOLUTIONS[name]
    inputs = tf_keras.Input(type_spec=SPEC)
    builder = tfgnn.keras.ConvGNNBuilder(lambda _, **tag: conv(**tag), next_state, receiver_tag=tfgnn.TARGET)
    graph = builder.Convolve(["shop"])(inputs)  # A NodeSetUpdate.
    pooling = {"shop": conv(receiver_tag=tfgnn.CONTEXT, receiver_feature=None)}
    context = tfgnn_layers.ContextUpdate(pooling, next_state(), context_input_feature=None)
    graph = tfgnn_layers.GraphUpdate(context=context)(graph)
    pooled = conv(receiver_tag=tfgnn.CONTEXT)(graph, node_set_name="user")  # The context's new state is the query.
    model = tf_keras.Model(inputs, tf_keras.layers.Dense(1)(pooled))
    model.compile(tf_keras.optimizers.legacy.SGD(0.01), "mse")
    before = model.get_weights()
    with tfgnn_agg.use_xla(False):
        losses = model.fit(dataset((GRAPH, np.float32([[1], [-1]]))), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert (model.get_weights()[0] != before[0]).any()  # The first convolution's kernel.


def test_updates_stack_with_mt_albis_and_reload_from_a_saved_model(tmp_path):
    shared = {"units": 4, "message_dim": 2, "receiver_tag": tfgnn.TARGET, "node_set_names": ["shop"]}
    graph = inputs = tf_keras.Input(type_spec=SPEC)
    for update in (tfgnn_agg.MaskGraphUpdate, mt_albis.MtAlbisGraphUpdate):
        graph = update(**shared, next_state_type="residual")(graph)
    model = tf_keras.Model(inputs, tfgnn_layers.Pool(tfgnn.CONTEXT, "sum", node_set_name="shop")(graph))
    model.save(tmp_path, save_traces=False)
    other = with_states(shop_graph(1, (20, 1, 5)))
    np.testing.assert_allclose(tf_keras.models.load_model(tmp_path)(other), model(other), atol=1e-6)


def test_updates_take_mt_albis_arguments_with_its_defaults():
    theirs, ours = (inspect.signature(f).parameters for f in (mt_albis.MtAlbisGraphUpdate, Update.__init__))
    for name in theirs.keys() - {"message_dim"}:
        if not name.startswith(("attention_", "simple_conv_")):
            assert ours[name].default == theirs[name].default


@pytest.mark.parametrize("cls", [tfgnn_agg.MaskGraphUpdate, tfgnn_agg.GOATGraphUpdate])
def test_a_config_dict_gives_the_update_with_the_same_defaults(cls):
    cfg = tfgnn_agg.graph_update_get_config_dict()
    with pytest.raises(ValueError, match=r"cfg\.aggregator"):
        tfgnn_agg.graph_update_from_config_dict(cfg)
    with pytest.raises(AttributeError):
        cfg.unit = 6
    settings = {"units": 6, "receiver_tag": tfgnn.SOURCE, "l2_regularization": 0.1}
    cfg.update(settings, aggregator=cls.__name__[:4].lower())
    update = tfgnn_agg.graph_update_from_config_dict(cfg, ["shop"])
    assert update.get_config() == cls(**settings, node_set_names=["shop"], name=update.name).get_config()
    assert states(update(GRAPH), "shop").shape == (2, 6)
