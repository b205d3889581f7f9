"""Choosing a tf.distribute strategy, and letting the chief speak for all workers."""

import functools
import os
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfgnn_agg.errors import InputError
from tfgnn_agg.strategy_names import STRATEGY_NAMES

_ANSWER, _REFUSAL = b"+", b"-"


@functools.cache
def make_strategy(name: str = "auto") -> tf.distribute.Strategy:
    """Returns the strategy of that name. Ask for `multi-worker` before any other TensorFlow work.

    `auto` is `mirrored` where there are several GPUs, and `one-device` elsewhere.
    """
    if name not in STRATEGY_NAMES:
        raise InputError(f"There is no strategy {name!r}. Choose from {', '.join(STRATEGY_NAMES)}.")
    if name == "multi-worker":
        return _join_cluster()
    gpus = tf.config.list_logical_devices("GPU")
    if name == "mirrored" or (name == "auto" and len(gpus) > 1):
        return tf.distribute.MirroredStrategy(gpus or tf.config.list_logical_devices("CPU"))
    return tf.distribute.get_strategy()


def _join_cluster() -> tf.distribute.Strategy:
    example = '{"cluster": {"worker": ["HOST:PORT", "HOST:PORT"]}, "task": {"type": "worker", "index": 0}}'
    if not os.environ.get("TF_CONFIG"):
        raise InputError(f"--strategy multi-worker needs TF_CONFIG. On each worker, set it like {example}")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except ValueError as error:
        raise InputError(f"TF_CONFIG cannot be used ({error}). On each worker, set it like {example}") from error


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Returns whether this is the one process that writes."""
    return not _has_workers(strategy) or strategy.extended.should_checkpoint


def from_chief(strategy: tf.distribute.Strategy, answer: Callable[[], bytes]) -> bytes:
    """Calls `answer` on the chief alone and returns its result, or raises its InputError, on every worker.

    Workers need no shared disk, and one that decided anything for itself could leave the others waiting for ever.
    """
    if not _has_workers(strategy):
        return answer()
    message = b""
    if is_chief(strategy):
        try:
            message = _ANSWER + answer()
        except InputError as error:
            message = _REFUSAL + str(error).encode()
    message = _concatenate_across_workers(strategy, message)
    if message.startswith(_REFUSAL):
        raise InputError(message[1:].decode())
    return message[1:]


def _has_workers(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def _concatenate_across_workers(strategy: tf.distribute.Strategy, message: bytes) -> bytes:
    # Collectives carry numbers only. Every device has them for float32, which holds a byte exactly.
    parts = iter([np.frombuffer(message, np.uint8)])  # The worker's first replica sends; its others send nothing.
    sent = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(np.asarray(next(parts, ()), np.float32))
    )
    return strategy.gather(sent, axis=0).numpy().astype(np.uint8).tobytes()
