import json

import numpy as np
import pytest
import tensorflow as tf
import toy_tables
from rigged_command import child, small_models

import tfgnn_agg
from tfgnn_agg import cli
from tfgnn_agg.training import Run, sizing
from tfgnn_agg.training.state import Checkpoints

NO_DROPOUT = {"dropout": 0.0}  # Replicas draw other masks than one device does.


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return toy_tables.people(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def command(people):
    """35 training nodes give batches of 17, 17 and 1, so that one of two replicas gets nothing in the last."""
    options = ["--model=mask", "--epochs=5", "--fan-out=1", "--batch-size=17"]
    return lambda out, *more: ["train", *toy_tables.as_arguments(people), *options, f"--out={out}", *more]


def run_here(arguments):
    with small_models(**NO_DROPOUT):
        return cli.main(arguments)


@pytest.fixture(scope="module")
def run(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert run_here(command(folder)) == 0
    return Run.open(folder)


def test_the_stored_model_has_learned_and_takes_whole_raw_graphs(run):
    losses = json.loads((run.path / "history.json").read_text())["epochs"]["loss"]
    assert losses[-1] < 0.8 * losses[0]
    assert set(run.model.graph_spec.node_sets_spec["nodes"].features_spec) == {"features"}
    assert tfgnn_agg.evaluate(run) == run.metrics


def test_resuming_is_exact_and_needs_the_same_fan_out(command, run, tmp_path, capsys):
    save = Checkpoints.save

    def save_and_stop(checkpoints, state):
        save(checkpoints, state)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_stop)
        assert run_here(command(tmp_path)) == 130
    assert run_here(command(tmp_path, "--fan-out=2,2")) == 2
    assert "fan_out [1], not [2, 2]" in capsys.readouterr().err
    assert run_here(command(tmp_path)) == 0
    assert "Resuming from epoch 1\n" in capsys.readouterr().out
    np.testing.assert_equal(Run.open(tmp_path).model.get_weights(), run.model.get_weights())


def test_two_devices_match_one(command, run, tmp_path):
    with child(command(tmp_path, "--strategy=mirrored"), devices=2, changes=NO_DROPOUT) as process:
        out, errors = process.communicate()
    assert process.returncode == 0 and "on 2 devices" in out, errors
    for found, expected in zip(Run.open(tmp_path).model.get_weights(), run.model.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_goat_keeps_to_its_fan_out_wherever_it_runs(people, tmp_path):
    with small_models(), tfgnn_agg.use_xla(False):
        goat = tfgnn_agg.train(people, model="goat", fan_out=[1], epochs=1, out=tmp_path, verbose=False)
        assert tfgnn_agg.evaluate(goat) == goat.metrics
        predicted = tfgnn_agg.predict(goat)["probability_1"]
    data = goat.load_data()
    edges = data.edge_sets["edges"]
    [found] = tfgnn_agg.inspect(goat.model, data.graph)
    assert np.bincount(edges.target[found.order[:, 0] >= 0]).tolist() == [1] * 60
    export = tf.saved_model.load(tmp_path / "saved_model/1").signatures["tensors"]
    features = data.graph.node_sets["nodes"]["features"]
    served = export(features=features, source=tf.constant(edges.source[::-1]), target=tf.constant(edges.target[::-1]))
    np.testing.assert_allclose(served["probabilities"][:, 1], predicted, atol=1e-5)
    explained = tfgnn_agg.explain(goat, node="007").removal.before
    assert explained == pytest.approx(max(predicted[0], 1 - predicted[0]), abs=1e-5)


def test_compare_samples_by_itself_where_memory_is_short(people, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sizing, "total_memory", lambda: 1000)
    with small_models():
        comparison = tfgnn_agg.compare(people, models=["mlp", "gcn"], seeds=1, epochs=2, out=tmp_path)
    assert "so sampling with --fan-out 25,10 --batch-size 512" in capsys.readouterr().out
    assert {row.model for row in comparison.rows} == {"mlp", "gcn"}
