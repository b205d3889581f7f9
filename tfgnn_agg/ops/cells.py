import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf


def _lstm(x, r, h, c):
    i, f, g, o = tf.split(x + r, 4, -1)
    c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
    return tf.sigmoid(o) * tf.tanh(c), c


def _gru(x, r, h, c):
    x, r = tf.split(x, 3, -1), tf.split(r, 3, -1)
    z = tf.sigmoid(x[0] + r[0])
    return z * h + (1 - z) * tf.tanh(x[2] + tf.sigmoid(x[1] + r[1]) * r[2]), c


@dataclasses.dataclass(frozen=True)
class Cell:
    num_gates: int
    step: Callable
    initial_bias: Callable


CELLS = {
    "lstm": Cell(4, _lstm, lambda n: np.repeat([0.0, 1.0, 0.0, 0.0], n)),
    "gru": Cell(3, _gru, lambda n: np.zeros([2, 3 * n])),
    "rnn": Cell(1, lambda x, r, h, c: (tf.tanh(x + r), c), np.zeros),
}
