import dataclasses

import hub_graphs
import numpy as np
import pytest
import tensorflow as tf

from tfgnn_agg import training, use_xla
from tfgnn_agg.data.fitting import fit_encoding
from tfgnn_agg.data.sampling import Sampler
from tfgnn_agg.keras3 import presets
from tfgnn_agg.keras3.hops import SampleModel
from tfgnn_agg.training import layerwise
from tfgnn_agg.training.feeds import Samples
from tfgnn_agg.training.learner import Blueprint
from tfgnn_agg.training.scoring import Scorer

MIXED, FOLLOWERS = hub_graphs.marketplace(), hub_graphs.marketplace(["follows"])
DEEP = {"reduce_type": "symmetric", "propagation_steps": 1, "jumping_knowledge": True}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(layerwise, "CHUNK_SIZE", 200)


def build(data, name, fan_out=None, **changes):
    preset = presets.Preset(name, units=4, **changes)
    if name.endswith("-paper"):
        preset = dataclasses.replace(presets.preset(name, data.task), units=4)
    return Blueprint(preset, data.spec, fit_encoding(data), data.task, fan_out).build(seed=0)


@pytest.mark.parametrize(
    ("data", "name", "changes"),
    [
        (MIXED, "mask", DEEP),
        (MIXED, "mlp", {}),
        (FOLLOWERS, "goat", {"add_self_loops": True, "fan_out": (5, 3)}),
        (FOLLOWERS, "mask-paper", {}),
        (FOLLOWERS, "pna", {"depth": 1, "add_self_loops": True}),
        (FOLLOWERS, "sage-lstm", {"depth": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_chunks_equal_the_whole_graph(data, name, changes):
    model, rows = build(data, name, **changes), np.array([39, 0, *range(3, 30, 2)])
    with use_xla(False):
        scores = training.score_rows(model, data, rows)
    np.testing.assert_allclose(scores, model(data.graph).numpy()[rows], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [("goat", {}, [3, 5]), ("goat-random", {"propagation_steps": 1}, [2, 3]), ("goat-paper", {}, [3, None])],
)
def test_each_goat_layer_keeps_the_fan_out_of_its_hop(name, changes, expected):
    stages = build(FOLLOWERS, name, (5, 3, 2), **changes).stages
    assert [conv.fan_out for stage in stages for conv in getattr(stage, "convolutions", ())] == expected


def test_no_chunk_outgrows_its_size_and_later_passes_see_new_weights(monkeypatch):
    model, sizes, sample = build(FOLLOWERS, "mask", depth=1), [], Sampler.sample

    def counting(*arguments, **options):
        block = sample(*arguments, **options)
        tf.numpy_function(sizes.append, [block.edge_sets["follows"].total_size], [])
        return block

    monkeypatch.setattr(Sampler, "sample", counting)
    passes = Scorer(model).passes(FOLLOWERS, np.arange(40), 2)
    first = next(passes)
    assert sum(sizes) == FOLLOWERS.num_edges > 2 * max(sizes)
    model.set_weights([2 * weight for weight in model.get_weights()])
    np.testing.assert_allclose(second := next(passes), model(FOLLOWERS.graph), rtol=1e-4, atol=1e-5)
    assert not np.allclose(first, second)


def test_a_sample_of_every_edge_gives_its_seeds_the_whole_graph_s_result():
    model = build(MIXED, "mask", **DEEP)
    feed = Samples(MIXED, model, [1000], batch_size=7)
    graph, labels, _ = next(iter(feed.batches(0, range(1), tf.distribute.InputContext())))
    seeds = graph.node_sets["user"]["_position"].numpy()[:7]
    np.testing.assert_equal(labels.numpy(), MIXED.labels[seeds])
    expected = model(MIXED.graph).numpy()[seeds]
    np.testing.assert_allclose(SampleModel.sharing(model, feed.spec)(graph), expected, rtol=1e-4, atol=1e-5)
