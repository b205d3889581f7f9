import numpy as np
import pytest
import tensorflow as tf

from tfgnn_agg import ops


def product(sender, receiver, edge, kernel):
    return tf.matmul(sender * receiver, kernel) * edge


@pytest.mark.parametrize("pooled", [True, False])
def test_many_tiles_equal_one(pooled):
    """At this width the tiles do not divide the edges, so the last one overlaps its neighbour."""
    rng, num_edges, width = np.random.default_rng(0), 2040, 300
    ends = [tf.constant(rng.integers(n, size=num_edges), tf.int32) for n in (50, 40)]
    shapes = {"sender": [50, width], "receiver": [40, width], "edge": [num_edges, 2], "kernel": [width, 2]}
    tables = [{name: tf.constant(rng.normal(size=shape))} for name, shape in shapes.items()]
    inputs, found = ops.EdgeInputs(*ends, *tables), []
    for compiled in (True, False):
        with ops.use_xla(compiled), tf.GradientTape() as tape:
            tape.watch(tables)
            result = (
                ops.sum_over_edges(product, inputs, 40, width=2) if pooled else ops.map_edges(product, inputs, width=2)
            )
            loss = tf.reduce_sum(tf.sin(result))
        found.append([result, *map(tf.convert_to_tensor, tf.nest.flatten(tape.gradient(loss, tables)))])
    for tiled, whole in zip(*found, strict=True):
        np.testing.assert_allclose(tiled, whole, atol=1e-8)
