"""Runs are stood in for by untrained models: what is explained must be that model, however good it is."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import scipy.sparse
import tensorflow_gnn as tfgnn
from toy_tables import molecules

import tfgnn_agg
from tfgnn_agg import InputError, training
from tfgnn_agg.data import fit_encoding
from tfgnn_agg.keras3 import presets

HUB, LEAF, LONE = 0, 1, 60


@functools.cache
def star():
    """A hub with 59 leaves, and a node on its own."""
    adjacency = scipy.sparse.coo_array((np.ones(59), ([HUB] * 59, range(1, 60))), shape=(61, 61))
    features = np.random.default_rng(0).normal(size=(61, 2))
    return tfgnn_agg.load(adjacency, features=features, label=features.sum(axis=1))


def run_of(name, data, folder):
    keras.utils.set_random_seed(0)
    preset = dataclasses.replace(presets.preset(name, data.task), depth=1, units=8, num_heads=2)
    settings = {"preset": dataclasses.asdict(preset), "data": data.fingerprint}
    run = training.Run(folder, {"layout": data.layout, "settings": settings}, {})
    vars(run).update(model=presets.build_model(preset, data.spec, fit_encoding(data), data.task), split=data.split)
    return run


@pytest.fixture(scope="module")
def goat(tmp_path_factory):
    return run_of("goat", star(), tmp_path_factory.mktemp("goat"))


def test_a_hub_shows_its_top_edges_as_the_whole_graph_weighs_them(goat):
    explanation, graph = tfgnn_agg.explain(goat, star(), node=HUB), star().graph
    [found] = tfgnn_agg.inspect(goat.model, graph)
    edges = star().edge_sets["edges"]
    top = np.argsort(-found.weights.mean(axis=1) * (edges.target == HUB))[:59]
    assert explanation.num_edges == 59
    assert [explanation.nodes[edge.sender].name for edge in explanation.edges] == list(map(str, edges.source[top[:16]]))

    [layer] = explanation.layers
    np.testing.assert_array_equal(layer.order, [found.loop_order[HUB], *found.order[top[:16]]])
    removal = explanation.removal
    assert removal.counts == [6, 15, 30] and removal.random.shape == (19, 3)
    without_top = tfgnn.mask_edges(graph, "edges", ~np.isin(np.arange(edges.total), top[:6]))
    expected = [goat.model(each)[HUB, 0] for each in (graph, without_top)]
    np.testing.assert_allclose([removal.before, removal.ranked[0]], expected, rtol=1e-4)
    assert explanation.path == goat.path / "explanations/node-0.html"
    assert "Head 2" in explanation.path.read_text()


@pytest.mark.parametrize(("node", "words"), [(LONE, "It receives no edges"), (LEAF, "It receives one edge")])
def test_a_node_with_no_edges_to_rank_is_told_so(tmp_path, node, words):
    explanation = tfgnn_agg.explain(run_of("mask", star(), tmp_path), star(), node=str(node))
    assert words in str(explanation) and words in explanation.path.read_text()


@pytest.mark.parametrize(
    ("name", "words"),
    [("gcn", "no ranking to test"), ("mask-constant", "no ranking to test"), ("mlp", "does not move")],
)
def test_a_baseline_gets_no_made_up_ranking(tmp_path, name, words):
    explanation = tfgnn_agg.explain(run_of(name, star(), tmp_path), star(), node=HUB)
    assert explanation.removal.ranked is None and {edge.score for edge in explanation.edges} == {None}
    assert words in explanation.verdict


def test_a_graph_is_explained_by_its_own_edges(tmp_path):
    data = tfgnn_agg.load(molecules(tmp_path))
    run = run_of("mask", data, tmp_path)
    explanation = tfgnn_agg.explain(run, data, graph="m7", out=tmp_path / "why.html")
    predictions = tfgnn_agg.predict(run, data).set_index("id")
    assert explanation.predicted == predictions.loc["m7", "prediction"]
    assert explanation.removal.before == pytest.approx(predictions.loc["m7", f"probability_{explanation.predicted}"])
    assert {node.name for node in explanation.nodes} == {"21", "22", "23"}
    assert explanation.layers[0].mask.shape == (6, 8)
    assert "Graph m7" in (tmp_path / "why.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": "00"}, 'There is no node "00"'),
        ({"graph": 0}, "Name one with --node"),
        ({"node": 0, "out": "nodes.csv"}, "Give a file that ends in .html"),
    ],
)
def test_a_bad_request_is_named(goat, arguments, message):
    with pytest.raises(InputError, match=message):
        tfgnn_agg.explain(goat, star(), **arguments)
