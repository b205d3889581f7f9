"""A model as a TF-GNN user writes one: two node sets, edge, context, text and ragged features, and a label."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras

import tfgnn_agg
from tfgnn_agg import InputError, Task

TASK = Task("graph", class_names=("no", "sí"))


def shop(num_users, num_items, num_edges, label=True):
    rng = np.random.default_rng(num_users)
    tags = tf.RaggedTensor.from_row_lengths(rng.integers(5, size=2 * num_items), [2] * num_items)
    ends = [("user", rng.integers(num_users, size=num_edges)), ("item", rng.integers(num_items, size=num_edges))]
    return tfgnn.GraphTensor.from_pieces(
        context=tfgnn.Context.from_fields(features={"season": [[0.5]]} | ({"label": [1]} if label else {})),
        node_sets={
            "user": tfgnn.NodeSet.from_fields(sizes=[num_users]),
            "item": tfgnn.NodeSet.from_fields(
                sizes=[num_items], features={"Colour": rng.choice(["red", "blue"], num_items), "tags": tags}
            ),
        },
        edge_sets={
            "buys": tfgnn.EdgeSet.from_fields(
                sizes=[num_edges],
                adjacency=tfgnn.Adjacency.from_indices(*ends),
                features={"price": rng.normal(size=(num_edges, 2))},
            )
        },
    )


def as_tensors(graph):
    items, buys = graph.node_sets["item"], graph.edge_sets["buys"]
    return {
        "context_season": graph.context["season"],
        "user_size": graph.node_sets["user"].total_size,
        "item_colour": items["Colour"],
        "item_tags": items["tags"].values,
        "item_tags_lengths": items["tags"].row_lengths(),
        "buys_source": buys.adjacency.source,
        "buys_target": buys.adjacency.target,
        "buys_price": buys["price"],
    }


@pytest.fixture(scope="module")
def model():
    tf_keras.utils.set_random_seed(0)
    layers = tf_keras.layers

    def node_states(nodes, *, node_set_name):
        if node_set_name == "user":
            return tfgnn.keras.layers.MakeEmptyFeature()(nodes)
        colours = layers.StringLookup(vocabulary=["red", "blue"], output_mode="one_hot")(nodes["Colour"])
        return layers.Concatenate()([colours, tf.reduce_sum(layers.Embedding(5, 2)(nodes["tags"]), axis=1)])

    graph = inputs = layers.Input(
        type_spec=shop(2, 3, 4).spec.relax(num_components=True, num_nodes=True, num_edges=True)
    )
    graph = tfgnn.keras.layers.MapFeatures(
        node_sets_fn=node_states, edge_sets_fn=lambda edges, **_: tf.cast(edges["price"], tf.float32)
    )(graph)
    conv = tfgnn_agg.MaskConv(receiver_tag=tfgnn.SOURCE, receiver_feature=None, sender_edge_feature=tfgnn.HIDDEN_STATE)
    graph = graph.replace_features(node_sets={"user": {"bought": conv(graph, edge_set_name="buys")}})
    pooled = tfgnn.keras.layers.Pool(tfgnn.CONTEXT, "mean", node_set_name="user", feature_name="bought")(graph)
    return tf_keras.Model(inputs, layers.Dense(1, "sigmoid")(pooled + graph.context["season"]))


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    return tfgnn_agg.export(model, tmp_path_factory.mktemp("shop"), task=TASK)


def test_three_graphs_without_labels_get_a_row_each(server, model, folder):
    sizes = [(2, 3, 4), (5, 2, 0), (3, 6, 9)]
    rows = server(folder, instances=[shop(*size, label=False) for size in sizes])["predictions"]
    expected = [float(model(shop(*size))[0, 0]) for size in sizes]
    np.testing.assert_allclose([row["probabilities"] for row in rows], [[1 - p, p] for p in expected], rtol=1e-5)
    assert [row["label"] for row in rows] == ["sí" if p > 0.5 else "no" for p in expected]


@pytest.mark.parametrize("num_edges", [0, 7])
def test_tensors_follow_the_schema(server, model, folder, num_edges):
    graph = shop(4, 3, num_edges)
    outputs = server(folder, signature_name="tensors", inputs=as_tensors(graph))["outputs"]
    np.testing.assert_allclose(outputs["probabilities"][0][1], model(graph)[0, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("buys_price", [[1.0]] * 4, "buys_price has the wrong shape"),
        ("buys_source", [0, 0, 0, 2], "buys_source names a node that the request lacks"),
        ("item_tags_lengths", [2, 2, 3], "item_tags has the wrong shape"),
        ("item_tags_lengths", [4, 4, -2], "item_tags_lengths must not be negative"),
        ("context_season", [[1.0], [2.0]], "context_season has the wrong shape"),
        ("user_size", -1, "user_size must not be negative"),
    ],
)
def test_a_bad_input_is_named(server, folder, name, value, message):
    inputs = as_tensors(shop(2, 3, 4)) | {name: value}
    assert message in server(folder, signature_name="tensors", inputs=inputs)["error"]


def test_the_warm_up_requests_run(server, folder):
    assert server(folder, warm_up=True) == {"warmed": ["serving_default", "tensors"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": Task("graph", class_names=("a", "b", "c"))}, r"the task needs \[rows, 3\]"),
        ({"task": Task("node")}, r"Use one of \['item', 'user'\]"),
        ({"version": "v2"}, "only whole numbers"),
    ],
)
def test_a_refused_export_leaves_nothing(model, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        tfgnn_agg.export(model, tmp_path, **arguments)
    assert not list(tmp_path.iterdir())
