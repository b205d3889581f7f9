import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
import tf_keras

import tfgnn_agg
from tfgnn_agg import InputError


class Numbers(tf_keras.Model):
    """Declares no input spec, and fails on any text that is not a number."""

    def call(self, graph):
        return tf.strings.to_number(graph.node_sets["nodes"]["source"])


def graph_of(*texts):
    loop = tfgnn.Adjacency.from_indices(("nodes", [0]), ("nodes", [0]))
    return tfgnn.GraphTensor.from_pieces(
        node_sets={"nodes": tfgnn.NodeSet.from_fields(sizes=[len(texts)], features={"source": list(texts)})},
        edge_sets={"edges": tfgnn.EdgeSet.from_fields(sizes=[1], adjacency=loop)},
    )


def export(folder, **arguments):
    return tfgnn_agg.export(Numbers(), folder, example=graph_of("1", "2"), **arguments)


def test_versions_count_up_and_are_never_replaced(tmp_path):
    assert export(tmp_path, version=9) == tmp_path / "9"
    assert export(tmp_path) == tmp_path / "10"
    with pytest.raises(InputError, match="already has version 9"):
        export(tmp_path, version=9)
    assert {entry.name for entry in tmp_path.iterdir()} == {"9", "10"}


def test_no_version_shows_until_it_is_whole(tmp_path, monkeypatch):
    def full_disk(*_):
        assert not any(entry.name.isdecimal() for entry in tmp_path.iterdir())
        raise OSError("No space left on device")

    monkeypatch.setattr("tfgnn_agg.serving.warmup.write", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_feature_named_like_an_edge_end_gets_a_number(server, tmp_path):
    inputs = {"source": [], "target": [], "source_2": ["3", "4", "5"]}
    assert server(export(tmp_path), signature_name="tensors", inputs=inputs) == {"outputs": [3, 4, 5]}


def test_a_model_that_would_fail_its_warm_up_is_refused(tmp_path):
    with pytest.raises(InputError, match="Pass a small graph that it accepts as example"):
        tfgnn_agg.export(Numbers(), tmp_path, graph_spec=graph_of("1").spec)


def test_a_model_of_unknown_input_is_refused(tmp_path):
    with pytest.raises(InputError, match="Pass graph_spec"):
        tfgnn_agg.export(Numbers(), tmp_path)
