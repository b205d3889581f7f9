"""Requests to `serving_default`: a batch of graphs, each a `tf.train.Example` as `tfgnn.write_example` makes it.

`tfgnn.parse_example` and `merge_batch_to_components` would let an edge past the last node of one graph reach into
the next graph, and their errors do not say which feature is wrong.
"""

import math
from collections.abc import Sequence

import tensorflow as tf

from tfgnn_agg import ops
from tfgnn_agg.ops import checked
from tfgnn_agg.serving.checks import checked_count, checked_numbers
from tfgnn_agg.serving.fields import CONTEXT, Arrays, Bag, Field, lengths_key, size_key


def parse(examples: tf.Tensor, prefixes: Sequence[str], fields: Sequence[Field], bags: Sequence[Bag]) -> Arrays:
    """Returns the checked arrays of all graphs end to end, with the edges renumbered to match."""
    wanted = {size_key(prefix): tf.io.FixedLenFeature([], tf.int64, default_value=-1) for prefix in prefixes}
    for field in fields:
        wanted[field.key] = tf.io.RaggedFeature(_stored_dtype(field.spec.dtype), row_splits_dtype=tf.int64)
        if field.is_ragged:
            wanted[lengths_key(field.key)] = tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64)
    parsed = tf.io.parse_example(examples, wanted)  # Sizes: [graphs]. The rest: [graphs, (numbers)].

    # A set may be left out, but an example with none of them was written for another schema.
    size_keys = [size_key(prefix) for prefix in prefixes]
    any_size = tf.reduce_max([parsed[key] for key in size_keys], axis=0)
    zero = checked(tf.zeros([], tf.int64), any_size >= 0, f"examples: a graph has none of {', '.join(size_keys)}.")
    arrays = {key: tf.maximum(parsed[key], zero) for key in size_keys}

    for field in fields:
        rows = 1 if field.prefix == CONTEXT else arrays[size_key(field.prefix)]  # [graphs]
        if field.is_ragged:
            key = lengths_key(field.key)
            arrays[key] = checked_count(_values(parsed, key, rows, []), key)
            totals = tf.gather(tf.pad(tf.cumsum(arrays[key]), [[1, 0]]), parsed[key].row_splits)
            rows = totals[1:] - totals[:-1]
        found = _values(parsed, field.key, rows, field.item_shape)
        arrays[field.key] = checked_numbers(found, field.key, allow_nan=not field.is_ragged)

    graph_of_edge = {f.prefix: ops.row_ids(arrays[size_key(f.prefix)]) for f in fields if f.points_into}
    for field in fields:
        if field.points_into:
            nodes, graph = arrays[size_key(field.points_into)], graph_of_edge[field.prefix]
            message = f"{field.key} names a node that its graph lacks. Number the nodes of each graph from 0."
            ends = arrays[field.key]
            ends = checked(ends, (ends >= 0) & (ends < tf.gather(nodes, graph)), message)
            arrays[field.key] = ends + tf.gather(tf.cumsum(nodes, exclusive=True), graph)

    for bag in bags:
        indices, values = bag.key("indices"), bag.key("values")
        arrays[indices] = ops.in_range(arrays[indices], tf.constant(bag.width), f"{indices} names an unknown word.")
        same_lengths = tf.equal(arrays[lengths_key(indices)], arrays[lengths_key(values)])
        arrays[values] = checked(arrays[values], same_lengths, f"{indices} and {values} have different row lengths.")
    return arrays


def _values(parsed: dict[str, tf.RaggedTensor], key: str, rows: tf.Tensor | int, item_shape: list[int]) -> tf.Tensor:
    """Returns a key's numbers as `[all rows, *item_shape]`, having checked that each graph holds `rows` rows."""
    width, found = math.prod(item_shape), parsed[key].row_lengths()
    message = f"{key} must hold {width} value(s) for each row. Rows of each graph, then values found:"
    values = checked(parsed[key].values, tf.equal(found, rows * width), message, rows, found)
    return tf.reshape(values, [-1, *item_shape]) if item_shape else values


def _stored_dtype(dtype: tf.DType) -> tf.DType:
    if dtype == tf.string:
        return dtype
    return tf.float32 if dtype.is_floating else tf.int64
