import dataclasses

import keras
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
import tensorflow_gnn as tfgnn

import tfgnn_agg
from tfgnn_agg.data import fit_encoding
from tfgnn_agg.keras3 import presets
from tfgnn_agg.workflows.excerpts import Excerpt

NODES = 200


def tree(loops):
    """No features, so a node's state is its degree, which an excerpt's outer nodes must still know."""
    children = np.arange(1, NODES)
    parents = (children * np.random.default_rng(0).uniform(0.4, 1, NODES - 1)).astype(int)
    ends = np.append(children, loops).astype(int), np.append(parents, loops).astype(int)
    adjacency = scipy.sparse.coo_array((np.ones(len(ends[0])), ends), shape=(NODES, NODES))
    return tfgnn_agg.load(adjacency, label=np.arange(NODES) % 3)


@pytest.mark.parametrize("loops", [[], np.arange(0, NODES, 2)], ids=["no loops", "stored loops"])
@pytest.mark.parametrize("name", ["mask", "gcn"])
def test_an_excerpt_gives_the_whole_graphs_scores_with_and_without_an_edge(name, loops):
    data, node = tree(loops), 30
    keras.utils.set_random_seed(0)
    preset = dataclasses.replace(presets.preset(name, data.task), depth=2, units=8, reduce_type="symmetric")
    model = presets.build_model(preset, data.spec, fit_encoding(data), data.task)
    excerpt = Excerpt.of_node(data, node, hops=2)
    assert excerpt.node_sets["nodes"].total < NODES / 4

    row = np.searchsorted(excerpt.positions["nodes"], node)
    np.testing.assert_allclose(model(excerpt.graph())[row], model(data.graph)[node], rtol=1e-5)
    first_edge = np.argmax(data.edge_sets["edges"].target == node)
    whole = tfgnn.mask_edges(data.graph, "edges", tf.range(data.num_edges) != first_edge)
    part = excerpt.graph({"edges": np.flatnonzero(excerpt.edge_sets["edges"].target == row)[:1]})
    np.testing.assert_allclose(model(part)[row], model(whole)[node], rtol=1e-5)
