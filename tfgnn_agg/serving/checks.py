"""Checks of a request that run inside the exported graph.

Each returns the value that it guards. Ops that use that wait for the check, so a bad request gets the check's message
and not that of some op in the model.
"""

import tensorflow as tf

from tfgnn_agg.ops import checked


def checked_count(count: tf.Tensor, name: str) -> tf.Tensor:
    return checked(count, count >= 0, f"{name} must not be negative.")


def checked_numbers(values: tf.Tensor, name: str, allow_nan: bool) -> tf.Tensor:
    """Refuses infinities, which an activation could turn into a confident answer. NaN may stand for a missing value."""
    if not values.dtype.is_floating:
        return values
    if allow_nan:
        return checked(values, ~tf.reduce_any(tf.math.is_inf(values)), f"{name} holds an infinite number.")
    return checked(values, tf.math.is_finite(values), f"{name} holds NaN or an infinite number.")
