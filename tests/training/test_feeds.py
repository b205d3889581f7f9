import hub_graphs
import pytest
import tensorflow as tf

from tfgnn_agg.data.fitting import fit_encoding
from tfgnn_agg.keras3 import presets
from tfgnn_agg.training.feeds import Samples

DATA = hub_graphs.marketplace(["follows"])


@pytest.fixture(scope="module")
def batches():
    """Lists each batch's seeds, and the senders of its first hop by receiver."""
    model = presets.build_model(presets.Preset("gcn", depth=1, units=4), DATA.spec, fit_encoding(DATA), DATA.task)
    feed = Samples(DATA, model, [2], batch_size=12)

    def read(seed, epochs, *context):
        found = []
        for graph, labels, _ in feed.batches(seed, epochs, tf.distribute.InputContext(*context)):
            nodes, ends = graph.node_sets["user"]["_position"].numpy(), graph.edge_sets["follows"].adjacency
            found.append({nodes[i]: nodes[ends.source[ends.target == i]].tolist() for i in range(len(labels))})
        return found

    return read


def joined(batches):
    return {seed: senders for batch in batches for seed, senders in batch.items()}


def test_each_epoch_has_every_training_node_once_with_fresh_neighbours(batches):
    both = batches(0, range(2))
    assert list(map(len, both)) == [12, 12, 1] * 2
    first, second = joined(both[:3]), joined(both[3:])
    assert sorted(first) == sorted(second) == DATA.split.train.tolist()
    assert list(first) != list(second)
    assert first != second
    assert batches(0, range(1, 2)) == both[3:] != batches(1, range(1, 2))


def test_workers_share_the_very_samples_of_one_device(batches):
    parts = list(zip(batches(0, range(1), 2, 0, 2), batches(0, range(1), 2, 1, 2), strict=True))
    assert [tuple(map(len, pair)) for pair in parts] == [(6, 6), (6, 6), (1, 0)]
    assert list(map(joined, parts)) == batches(0, range(1))
