"""Plain reductions over neighbourhoods, which the baselines and PageRank are made of."""

import tensorflow as tf

from tfgnn_agg.convs.neighborhoods import Neighborhoods
from tfgnn_agg.ops.sparse import sparse_matmul


def by_receiver(receivers: tf.Tensor, num_receivers: tf.Tensor) -> tf.RaggedTensor:
    """Returns `[num_receivers, (num_edges)]`: the positions of each receiver's edges, in rising order."""
    is_grouped = tf.reduce_all(receivers[1:] >= receivers[:-1])
    edges = tf.cond(is_grouped, lambda: tf.range(tf.size(receivers)), lambda: tf.argsort(receivers, stable=True))
    return tf.RaggedTensor.from_value_rowids(edges, tf.gather(receivers, edges), num_receivers, validate=False)


def weighted_sum(hood: Neighborhoods, reduce_type: str) -> tf.Tensor:
    """Pools the messages by one of `REDUCE_TYPES`, as a sparse product that makes no `[num_edges, width]` tensor."""
    table, sources = hood.messages()
    weights = hood.edge_weights(reduce_type, table.dtype)
    if weights is None:
        weights = tf.ones_like(sources, table.dtype)
    # Added loops come last. Apart from them, edges are often stored by receiver and need no sorting.
    count = tf.size(sources) - (hood.num_receivers if hood.has_loops else 0)
    links = by_receiver(hood.receivers[:count], hood.num_receivers)
    columns, values = tf.gather(sources, links.values), tf.gather(weights, links.values)
    pooled = sparse_matmul(links.value_rowids(), columns, values, hood.num_receivers, table)
    if hood.has_loops:
        pooled += weights[count:, None] * (table if hood.edge_states is None else table[count:])
    return pooled


def in_degrees(hood: Neighborhoods, dtype: tf.DType) -> tf.Tensor:
    """Returns `[num_receivers, 1]`: the number of edges of each receiver."""
    return hood.pool(tf.ones_like(hood.receivers, dtype))[:, None]


def pool_max(hood: Neighborhoods, values: tf.Tensor) -> tf.Tensor:
    """Reduces `[num_edges, width]` to `[num_receivers, width]`, with zeros for a receiver without edges."""
    highest = tf.math.unsorted_segment_max(values, hood.receivers, hood.num_receivers)
    return tf.where(in_degrees(hood, values.dtype) > 0, highest, tf.zeros([], values.dtype))
