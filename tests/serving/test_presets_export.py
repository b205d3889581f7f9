"""Exports of the models that `train` builds, and of the same models by the routes that users take themselves."""

import dataclasses

import keras
import numpy as np
import pytest
import scipy.sparse
import scipy.special
import tensorflow as tf
import tensorflow_gnn as tfgnn

import tfgnn_agg
from tfgnn_agg import files
from tfgnn_agg.data import fit_encoding
from tfgnn_agg.keras3 import presets

WORDS = 120


@dataclasses.dataclass
class Exported:
    model: keras.Model
    folder: object
    like: dict

    def graph(self, features):
        return load(features, like=self.like).graph

    def scores(self, graph):
        return self.model(graph).numpy()


def load(features, **options):
    ring = np.roll(np.eye(len(features)), 1, axis=0)
    ring[0] = 1
    return tfgnn_agg.load(scipy.sparse.csr_array(ring), features=features, **options)


def numbers(count):
    return np.random.default_rng(count).normal(1000, 50, (count, 3)).astype(np.float32)


def words(count):
    return np.random.default_rng(count).poisson(0.05, (count, WORDS)).astype(np.float32)


def export(name, data, folder):
    keras.utils.set_random_seed(0)
    encoding = fit_encoding(data)
    preset = dataclasses.replace(presets.preset(name, data.task), depth=1, units=8)
    model = presets.build_model(preset, data.spec, encoding, data.task)
    # Traces made for training hold XLA calls, and none of them may reach the export.
    with tf.GradientTape():
        tf.function(lambda graph: model(graph, training=True), autograph=False).get_concrete_function(data.spec)
    return Exported(model, tfgnn_agg.export(model, folder, task=data.task), data.layout)


@pytest.fixture(scope="module")
def goat(tmp_path_factory):
    return export("goat", load(numbers(20), label=np.linspace(300, 400, 20)), tmp_path_factory.mktemp("goat"))


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    return export("mask", load(words(20), label=["007", "b", "é"] * 6 + ["b"] * 2), tmp_path_factory.mktemp("mask"))


def as_tensors(features, graph):
    edges = graph.edge_sets["edges"].adjacency
    return {
        "signature_name": "tensors",
        "inputs": {"features": features, "source": edges.source, "target": edges.target},
    }


def test_raw_features_give_the_models_values_at_a_new_size(server, goat):
    graph = goat.graph(numbers(300))
    outputs = server(goat.folder, **as_tensors(numbers(300), graph))["outputs"]
    np.testing.assert_allclose(outputs, goat.scores(graph)[:, 0], rtol=1e-5)


def test_a_bag_of_words_is_sent_dense_and_gets_the_users_class_names(server, mask):
    features = words(9) * (np.arange(9) % 4 > 0)[:, None]  # Some nodes, the first and last too, have no words.
    scores = mask.scores(graph := mask.graph(features))
    outputs = server(mask.folder, **as_tensors(features, graph))["outputs"]
    np.testing.assert_allclose(outputs["probabilities"], scipy.special.softmax(scores, axis=1), rtol=1e-5)
    class_names = files.read_json(mask.folder / "assets.extra/class_names.json")
    assert class_names == ["007", "b", "é"]
    assert outputs["label"] == [class_names[index] for index in scores.argmax(axis=1)]


def test_the_rows_of_three_graphs_say_which_graph_they_belong_to(server, mask):
    graphs = [mask.graph(words(count)) for count in (4, 1, 6)]
    rows = server(mask.folder, instances=graphs)["predictions"]
    assert [row["graph"] for row in rows] == [0] * 4 + [1] + [2] * 6
    expected = scipy.special.softmax(np.concatenate([mask.scores(graph) for graph in graphs]), axis=1)
    np.testing.assert_allclose([row["probabilities"] for row in rows], expected, rtol=1e-5)


def test_edge_lists_may_be_empty(server, goat):
    graph = tfgnn.mask_edges(goat.graph(numbers(1)), "edges", tf.constant([False]))
    inputs = {"features": numbers(1), "source": [], "target": []}
    outputs = server(goat.folder, signature_name="tensors", inputs=inputs)["outputs"]
    np.testing.assert_allclose(outputs, goat.scores(graph)[:, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": numbers(2)[:, :1]}, "features has the wrong shape. Expected, then found:] [2 3] [2 1]"),
        ({"features": [1, 2, 3]}, "features has the wrong shape"),
        ({"features": [[np.inf] * 3] * 2}, "features holds an infinite number"),
        ({"source": [2]}, "source names a node that the request lacks"),
        ({"target": [-1]}, "target names a node that the request lacks"),
        ({"target": [0, 1]}, "target has the wrong shape"),
    ],
)
def test_bad_tensors_are_named(server, goat, change, message):
    inputs = {"features": numbers(2), "source": [0], "target": [1]} | change
    assert message in server(goat.folder, signature_name="tensors", inputs=inputs)["error"]


@pytest.mark.parametrize(
    ("key", "last_value", "message"),
    [
        ("edges/edges.#source", 4, "edges/edges.#source names a node that its graph lacks"),  # It is the next graph's.
        ("nodes/nodes.words_indices", WORDS, "words_indices names an unknown word"),
        ("nodes/nodes.words_values.d1", 99, "nodes/nodes.words_values must hold 1 value(s) for each row"),
    ],
)
def test_bad_examples_are_named(server, mask, key, last_value, message):
    bad = tfgnn.write_example(graph := mask.graph(words(4)))
    bad.features.feature[key].int64_list.value[-1] = last_value
    assert message in server(mask.folder, instances=[bad.SerializeToString(), graph])["error"]


def test_an_example_of_another_width_or_schema_is_refused(server, goat):
    graph = goat.graph(numbers(4))
    narrow = graph.replace_features(node_sets={"nodes": {"features": numbers(4)[:, :2]}})
    assert "nodes/nodes.features must hold 3 value(s)" in server(goat.folder, instances=[narrow])["error"]
    prefixed = tfgnn.write_example(graph, prefix="mine/").SerializeToString()
    assert "a graph has none of nodes/nodes.#size" in server(goat.folder, instances=[prefixed])["error"]


def test_the_warm_up_requests_run(server, goat, mask):
    for exported in goat, mask:
        assert server(exported.folder, warm_up=True) == {"warmed": ["serving_default", "tensors"]}


def traced_beforehand(model, folder, signature):
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    function = tf.function(lambda tensors: model(tensors), autograph=False).get_concrete_function(signature)
    tf.saved_model.save(module, folder, function)


@pytest.mark.parametrize(
    "route",
    [
        lambda model, folder, _: model.export(folder, verbose=False),
        lambda model, folder, _: tf.saved_model.save(model, folder),
        traced_beforehand,
    ],
    ids=["model.export", "tf.saved_model.save", "traced beforehand"],
)
@pytest.mark.parametrize(("name", "features"), [("goat", numbers(7)), ("mask", words(7))], ids=["goat", "mask"])
def test_users_own_routes_need_no_xla(server, request, tmp_path, route, name, features):
    exported = request.getfixturevalue(name)
    tensors = exported.model.flatten(graph := exported.graph(features))
    signature = {key: tf.TensorSpec([None, *x.shape[1:]], x.dtype, key) for key, x in tensors.items()}
    route(exported.model, str(tmp_path), signature)
    response = server(tmp_path, inputs=tensors)
    assert "error" not in response
    np.testing.assert_allclose(response["outputs"], exported.scores(graph), rtol=1e-5, atol=1e-6)


def test_the_stand_in_server_does_refuse_xla(server, tmp_path):
    module = tf.Module()
    module.double = tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec([1], name="x")], jit_compile=True)
    tf.saved_model.save(module, str(tmp_path), module.double)
    assert "XLA compilation disabled" in server(tmp_path, inputs={"x": [1]})["error"]
