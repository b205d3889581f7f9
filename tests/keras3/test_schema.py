import json

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
from shop_graphs import shop_graph

from tfgnn_agg.keras3 import schema


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_any_schema_survives_json_and_flattening(index):
    nested = tf.ragged.constant([[[[1, 2]], []], [[[3, 4], [5, 6]]]], ragged_rank=2)
    graph = shop_graph(index=index).replace_features(
        context={"Größe": [1.5, 2.5], "a b": nested, "a_b": [True, False], "1": ["x", "y"]}
    )
    spec = schema.from_config(json.loads(json.dumps(schema.to_config(graph.spec))))
    assert spec == graph.spec.relax(num_components=True, num_nodes=True, num_edges=True)

    flattener = schema.Flattener(spec)
    identity = tf.function(flattener.unflatten, input_signature=[flattener.signature], autograph=False)
    found, expected = (tf.nest.flatten(g, expand_composites=True) for g in (identity(flattener.flatten(graph)), graph))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, b)
    assert {"user_age", "sold_to_source", "item_words_values_lengths_1"} < flattener.signature.keys()


def test_a_graph_of_another_schema_is_refused():
    graph = shop_graph()
    flattener, edges = schema.Flattener(graph.spec), dict(graph.edge_sets)
    with pytest.raises(ValueError, match="'plan' of node set 'user' is missing"):
        flattener.check(graph.remove_features(node_sets={"user": ["plan"]}))
    with pytest.raises(ValueError, match="edge set 'in' joins"):
        flattener.check(tfgnn.GraphTensor.from_pieces(None, graph.node_sets, edges | {"in": edges["offers"]}))
    del edges["in"]
    with pytest.raises(ValueError, match="lacks edge set 'in'"):
        flattener.check(tfgnn.GraphTensor.from_pieces(None, graph.node_sets, edges))
