import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras
from shop_graphs import shop_graph, states, with_states
from tensorflow_gnn.models.mt_albis.layers import MtAlbisNextNodeState

import tfgnn_agg
from tfgnn_agg import keras3, layers

GRAPH = with_states(shop_graph(), item=3, shop=2)
ARGUMENTS = {"units": 4, "receiver_tag": tfgnn.TARGET}
generations = pytest.mark.parametrize("module", [layers, keras3], ids=["keras 2", "keras 3"])
names = pytest.mark.parametrize("name", ["MaskGraphUpdate", "GOATGraphUpdate"])


def randomize(layer):
    rng = np.random.default_rng(0)
    layer.set_weights(
        [
            rng.uniform(0.1, 0.6, w.shape) * rng.choice([-1, 1, 1], w.shape) ** ("variance" not in w.name)
            for w in layer.weights
        ]
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"next_state_type": "residual", "edge_set_combine_type": "sum", "normalization_type": "batch"}],
    ids=["defaults", "others"],
)
def test_goat_update_equals_its_convolutions_in_mt_albis_next_state(options):
    update = layers.GOATGraphUpdate(
        **ARGUMENTS, message_dim=6, node_set_names=["user"], edge_feature_name="stars", **options
    )
    goat = functools.partial(layers.GOATConv, num_heads=2, per_head_channels=3, receiver_tag=tfgnn.TARGET)
    convolutions = {"follows": goat(add_self_loops=True), "sold to": goat(sender_edge_feature="stars")}
    by_hand = tfgnn.keras.layers.NodeSetUpdate(convolutions, MtAlbisNextNodeState(4, **options))
    update(GRAPH), by_hand(GRAPH, node_set_name="user")
    randomize(update)
    by_hand.set_weights(update.get_weights())
    updated = update(GRAPH)
    np.testing.assert_allclose(states(updated), by_hand(GRAPH, node_set_name="user"), atol=1e-5)
    np.testing.assert_array_equal(states(updated, "item"), states(GRAPH, "item"))


@names
def test_weights_and_configs_move_between_the_generations(name):
    options = {"message_dim": 2, "edge_feature_name": "stars", "receiver_tag": tfgnn.SOURCE, "l2_regularization": 0.5}
    old, new = (getattr(module, name)(**ARGUMENTS | options) for module in (layers, keras3))
    old, new = (type(layer).from_config(layer.get_config()) for layer in (old, new))
    old(GRAPH), new(GRAPH)
    randomize(old)
    new.set_weights(old.get_weights())
    expected, found = old(GRAPH), new(GRAPH)
    for node_set in GRAPH.node_sets:
        assert states(found, node_set).shape[1] == 4
        np.testing.assert_allclose(states(found, node_set), states(expected, node_set), atol=1e-4)
    kernels = [w.numpy() for w in new.weights if "kernel" in w.name or "attention" in w.name]
    for layer in (old, new):
        assert float(sum(layer.losses)) == pytest.approx(0.5 * sum((w**2).sum() for w in kernels), rel=1e-4)


@generations
@pytest.mark.parametrize("rate", ["state_dropout_rate", "edge_dropout_rate", "mask_dropout_rate"])
def test_dropout_acts_in_training_only(module, rate):
    update = module.MaskGraphUpdate(**ARGUMENTS, node_set_names=["shop"], normalization_type="none", **{rate: 0.5})
    update(GRAPH)
    update.set_weights([np.full(w.shape, 0.1) for w in update.weights])
    graph = GRAPH.replace_features(node_sets={"item": {tfgnn.HIDDEN_STATE: np.abs(states(GRAPH, "item")) + 9}})
    with tfgnn_agg.use_xla(False):
        first, second, training = (states(update(graph, training=flag), "shop") for flag in (False, False, True))
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, training)


@names
def test_latent_node_sets_and_the_readout_structure_work(name):
    graph = tfgnn.add_readout_from_first_node(with_states(shop_graph(), item=0), "seed", node_set_name="user")
    update = getattr(keras3, name)(**ARGUMENTS, edge_feature_name="stars", next_state_type="residual")
    updated = update(graph)
    assert [states(updated, node_set).shape for node_set in ("user", "item", "shop")] == [(7, 4), (9, 4), (2, 4)]
    assert not updated.node_sets["_readout"].features


def test_a_keras_3_update_reloads_inside_a_users_own_layer():
    update = keras3.MaskGraphUpdate(**ARGUMENTS, message_dim=2)
    update(GRAPH)
    revived = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(update))
    revived.set_weights(update.get_weights())  # Before any call.
    np.testing.assert_array_equal(states(revived(GRAPH)), states(update(GRAPH)))


@generations
def test_mistakes_are_named(module):
    for cls, mistake, message in [
        (module.MaskGraphUpdate, {"reduce_type": "max"}, "reduce_type='max'"),
        (module.MaskGraphUpdate, {"receiver_tag": tfgnn.CONTEXT}, "no end of an edge"),
        (module.GOATGraphUpdate, {"attention_num_heads": 3}, "multiple"),
        (module.GOATGraphUpdate, {"node_set_names": "user"}, r"node_set_names=\['user'\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            cls(**ARGUMENTS | mistake)
    unmerged = next(iter(tf.data.Dataset.from_tensors(with_states(shop_graph(users=(2,)))).batch(1)))
    for mistake, graph, message in [
        ({"edge_feature_name": "strs"}, GRAPH, "No edge set has a feature 'strs'"),
        ({"node_set_names": ["usr"]}, GRAPH, r"No edge set leads to \['usr'\]"),
        ({"next_state_type": "residual"}, GRAPH, "'item' has states of width 3"),
        ({}, shop_graph(), "InitialStates"),
        ({}, unmerged, "merge_batch_to_components"),
    ]:
        with pytest.raises(ValueError, match=message):
            module.MaskGraphUpdate(**ARGUMENTS, **mistake)(graph)


def keras_2_model(update):
    graph = tf_keras.Input(type_spec=GRAPH.spec)
    return tf_keras.Model(graph, update(graph).node_sets["user"][tfgnn.HIDDEN_STATE])


def test_a_frozen_update_stays_frozen_when_it_is_built_or_reloaded():
    update = keras3.MaskGraphUpdate(**ARGUMENTS, trainable=False)
    model = keras3.GraphModel(GRAPH.spec, [update, keras3.NodeReadout("user")])
    assert not model.trainable_weights
    assert not keras3.GraphModel.from_config(model.get_config()).trainable_weights
    update.trainable = True
    assert len(model.trainable_weights) == len(update.weights) > 0


@pytest.mark.parametrize("is_built", [False, True])
def test_keras_2_weights_have_distinct_names_as_h5_files_need(is_built, tmp_path):
    update = layers.MaskGraphUpdate(**ARGUMENTS)
    model = keras_2_model(update)
    twin = keras_2_model(type(update).from_config(update.get_config()) if is_built else type(update)(**ARGUMENTS))
    twin.save_weights(tmp_path / "weights.h5")
    model.load_weights(tmp_path / "weights.h5")
    np.testing.assert_array_equal(model(GRAPH), twin(GRAPH))


@generations
@pytest.mark.parametrize(
    ("name", "plain", "given"),
    [
        ("GOATGraphUpdate", {"max_neighbors": 2, "attention_num_heads": 2}, {}),
        ("MaskGraphUpdate", {"message_dim": 3, "pair_features": ["product"]}, {"pair_features": "product"}),
    ],
)
def test_numpy_integers_and_a_lone_name_are_taken_as_meant(module, name, plain, given):
    plain = plain | ARGUMENTS | {"node_set_names": ["item"], "receiver_tag": tfgnn.SOURCE}
    given = {key: np.int64(value) if isinstance(value, int) else value for key, value in plain.items()} | given
    cls, graph = getattr(module, name), with_states(shop_graph(), item=3, shop=2)
    expected, found = cls(**plain), cls.from_config(cls(**given).get_config())
    expected(graph), found(graph)
    found.set_weights(expected.get_weights())
    np.testing.assert_array_equal(states(found(graph), "item"), states(expected(graph), "item"))
