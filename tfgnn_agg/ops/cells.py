"""Keras's recurrent cells, as functions of their input and recurrent products."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow as tf

States = tuple[tf.Tensor, ...]  # Each [..., channels]. The first is the output, h.


@dataclasses.dataclass(frozen=True)
class Cell:
    """One kind of cell.

    A sigmoid gate is computed as `tanh(x / 2) / 2 + 1 / 2`, so that one tanh serves all gates, which XLA runs nearly
    twice as fast. The inner halving is folded into the weights ahead of the scan.

    Attributes:
        gate_scales: For each gate in Keras's order, what its weights are multiplied by: 0.5 for a sigmoid.
        initial_biases: Keras's initial bias for each gate: one row, or two if the recurrent product has its own.
        num_states: The number of state tensors.
        step: Takes the scaled `x W + b`, the scaled `h U` (with its bias, if any) and the states; returns the states.
    """

    gate_scales: tuple[float, ...]
    initial_biases: tuple[tuple[float, ...], ...]
    num_states: int
    step: Callable[[tf.Tensor, tf.Tensor, States], States]

    @property
    def num_gates(self) -> int:
        return len(self.gate_scales)

    def initial_bias(self, channels: int) -> np.ndarray:
        """Returns `[gates * channels]`, or `[2, gates * channels]`, as Keras lays it out."""
        bias = np.repeat(self.initial_biases, channels, 1)
        return bias[0] if len(bias) == 1 else bias


def _sigmoid(tanh_of_half: tf.Tensor) -> tf.Tensor:
    return 0.5 * tanh_of_half + 0.5


def _lstm(from_input: tf.Tensor, from_state: tf.Tensor, states: States) -> States:
    write, forget, candidate, read = tf.split(tf.tanh(from_input + from_state), 4, -1)
    memory = _sigmoid(forget) * states[1] + _sigmoid(write) * candidate
    return _sigmoid(read) * tf.tanh(memory), memory


def _gru(from_input: tf.Tensor, from_state: tf.Tensor, states: States) -> States:
    sizes = [2 * states[0].shape[-1], states[0].shape[-1]]
    (x_gates, x_candidate), (h_gates, h_candidate) = tf.split(from_input, sizes, -1), tf.split(from_state, sizes, -1)
    update, reset = tf.split(tf.tanh(x_gates + h_gates), 2, -1)
    candidate = tf.tanh(x_candidate + _sigmoid(reset) * h_candidate)
    return (candidate + _sigmoid(update) * (states[0] - candidate),)


def _rnn(from_input: tf.Tensor, from_state: tf.Tensor, states: States) -> States:
    return (tf.tanh(from_input + from_state),)


CELLS = {
    "lstm": Cell((0.5, 0.5, 1.0, 0.5), ((0.0, 1.0, 0.0, 0.0),), 2, _lstm),
    "gru": Cell((0.5, 0.5, 1.0), ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0)), 1, _gru),
    "rnn": Cell((1.0,), ((0.0,),), 1, _rnn),
}
