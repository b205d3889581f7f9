import dataclasses

import keras
import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import scipy.special
import tensorflow as tf

import tfgnn_agg
from tfgnn_agg import data, training
from tfgnn_agg.keras3.presets import Preset, build_model


@pytest.fixture(scope="module")
def toy():
    words = scipy.sparse.csr_array(np.random.default_rng(0).random((20, 100)) < 0.1, dtype=np.float32)
    return tfgnn_agg.load(nx.to_scipy_sparse_array(nx.cycle_graph(20)), features=words, label=np.arange(20) % 2)


def built(toy, name="mlp", **fields):
    keras.utils.set_random_seed(0)
    return build_model(Preset(name, depth=1, units=4, **fields), toy.spec, data.fit_encoding(toy), toy.task)


def test_consistency_adds_the_distance_to_the_sharpened_prediction_of_every_row(toy, tmp_path):
    built(toy, consistency=3.0, dropout=0.5, normalize_words=False).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True), run_eagerly=True)
    state = [variable.numpy() for variable in model.variables]
    steady, noisy = (model(toy.graph, training=flag).numpy() for flag in (False, True))
    for variable, value in zip(model.variables, state, strict=True):
        variable.assign(value)  # The step then draws the same dropout.

    sharpened = scipy.special.softmax(steady, axis=1) ** 2
    sharpened /= sharpened.sum(1, keepdims=True)
    distance = np.square(scipy.special.softmax(noisy, axis=1) - sharpened).sum(1).mean()
    batch = tf.data.Dataset.from_tensors((toy.graph, toy.labels, np.eye(20, dtype=np.float32)[0]))
    assert model.evaluate(batch, verbose=0) == pytest.approx(-scipy.special.log_softmax(steady[0])[0], abs=1e-5)
    (loss,) = model.fit(batch, verbose=0).history["loss"]
    assert loss == pytest.approx(3 * distance - scipy.special.log_softmax(noisy[0])[0], abs=1e-5)


def test_the_first_map_can_read_raw_counts_under_its_own_l2(toy):
    model = built(toy, normalize_words=False, input_l2=0.5)
    kernel, words = model.get_weights()[0], toy.node_sets["nodes"].features["words"]
    np.testing.assert_allclose(model.stages[0](toy.graph).node_sets["nodes"]["hidden_state"], words @ kernel, atol=1e-6)
    assert float(sum(model.losses)) == pytest.approx(0.5 * np.square(kernel).sum(), rel=1e-5)


def test_the_papers_model_can_take_a_maximum_for_its_mask(toy):
    model = built(toy, "mask-paper", paper_convolution="max", own_state="add")
    h = model.stages[1](model.stages[0](toy.graph)).node_sets["nodes"]["hidden_state"].numpy()
    expected = (h + np.maximum(np.roll(h, 1, 0), np.roll(h, -1, 0))) @ model.get_weights()[-1]
    np.testing.assert_allclose(model(toy.graph), expected, atol=1e-6)


def test_layer_options_reach_the_convolutions(toy):
    (mask,) = built(toy, "mask", pair_features="difference|product").stages[1].convolutions
    (goat,) = built(toy, "goat", scoring="gatv2").stages[1].convolutions
    assert (mask.pair_features, goat.scoring) == (("difference", "product"), "gatv2")


def test_the_learning_rate_follows_half_a_cosine(toy):
    """Adam's first steps move each weight by about the rate, so small ones lower the loss in proportion to it."""
    constant = Preset("mlp", depth=1, units=4, epochs=4, learning_rate=1e-3)
    recipes = dataclasses.replace(constant, cosine_decay=True), constant
    decayed, plain = (np.diff(training.fit(toy, recipe).history["loss"]) for recipe in recipes)
    np.testing.assert_allclose(decayed / plain, [1, 0.854, 0.5], atol=0.05)
