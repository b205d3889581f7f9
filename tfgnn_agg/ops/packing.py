"""Lays ragged rows end to end in lanes of nearly equal length, so that a scan needs no padding."""

import tensorflow as tf


def choose_lanes(row_lengths: tf.Tensor, per_group: int, num_groups: int, rows_per_lane: int = 1) -> tf.Tensor:
    """Returns the most lanes that the rows can keep busy for as long as the longest one takes.

    That is `num_groups` times a power of two, of at most `per_group`. A lane idles for up to a row at its end, so
    where idle lanes cost more than steps, ask for several `rows_per_lane`.
    """
    busy = tf.reduce_sum(row_lengths) // tf.maximum(tf.reduce_max(row_lengths), 1)
    sizes = tf.constant([num_groups * 2**exponent for exponent in range(max(per_group, 1).bit_length())])
    return tf.reduce_max(
        tf.where(sizes <= tf.minimum(busy + busy // 8, tf.size(row_lengths) // rows_per_lane), sizes, num_groups)
    )


def pack(row_lengths: tf.Tensor, num_lanes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's lane and the step at which it starts, as `[num_rows]` int32.

    Each lane starts with one of the longest rows, and the others fill up the lanes in their stored order. So the
    scan takes `max(values / lanes, longest row)` steps, plus at most the length of the longest of the others.
    """
    num_rows = tf.size(row_lengths)
    lengths = tf.pad(row_lengths, [[0, num_lanes]])  # There may be fewer rows than lanes.
    lead_lengths, leads = tf.math.top_k(lengths, num_lanes)  # [num_lanes]
    lead_lane = tf.scatter_nd(leads[:, None], tf.range(num_lanes) + 1, tf.shape(lengths))[:num_rows] - 1
    is_lead = lead_lane >= 0
    bounds = tf.pad(tf.cumsum(tf.where(is_lead, 0, row_lengths)), [[1, 0]])  # [num_rows + 1], the others end to end
    steps = (tf.reduce_sum(row_lengths) + num_lanes - 1) // num_lanes
    cuts = tf.cumsum(tf.maximum(steps - lead_lengths, 0), exclusive=True)  # [num_lanes], where each lane takes over
    starts = bounds[:-1]
    lane = tf.searchsorted(cuts, starts, side="right") - 1
    lane_start = tf.gather(bounds, tf.minimum(tf.searchsorted(bounds, cuts), num_rows))  # [num_lanes]
    step = starts + tf.gather(lead_lengths - lane_start, lane)
    return tf.where(is_lead, lead_lane, lane), tf.where(is_lead, 0, step)
