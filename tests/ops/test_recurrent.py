import keras
import numpy as np
import pytest
import tensorflow as tf

from tfgnn_agg import ops

CELLS = {"lstm": keras.layers.LSTMCell, "gru": keras.layers.GRUCell, "rnn": keras.layers.SimpleRNNCell}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("name", "width"), [("lstm", 40), ("gru", 3), ("rnn", 3)])
def test_values_and_gradients_match_keras_cells(name, width, compiled):
    rng = np.random.default_rng(0)
    lengths = np.array([0, 9, *rng.integers(5, size=60), 0])
    values = tf.constant(rng.normal(size=[lengths.sum(), width]), tf.float32)
    cell = CELLS[name](5)
    cell.build([None, width])
    cell.set_weights([rng.normal(size=w.shape) / 3 for w in cell.weights])
    with ops.use_xla(compiled), tf.GradientTape(persistent=True) as tape:
        tape.watch(values)
        rows = tf.RaggedTensor.from_row_lengths(values, lengths)
        found = ops.ragged_rnn(rows, *cell.weights, cell=name)
        states = [tf.zeros([len(lengths), 5])] * (2 if name == "lstm" else 1)
        for t, x in enumerate(tf.unstack(rows.to_tensor(), axis=1)):
            states = [tf.where(t < lengths[:, None], *pair) for pair in zip(cell(x, states)[1], states, strict=True)]
    np.testing.assert_allclose(found, states[0], atol=1e-5)
    upstream = tf.constant(rng.normal(size=found.shape), tf.float32)
    gradients = (tape.gradient(result, [values, *cell.weights], upstream) for result in (found, states[0]))
    for ours, theirs in zip(*gradients, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(ours), tf.convert_to_tensor(theirs), atol=1e-4)


def test_indices_read_a_table():
    table, rows = tf.constant([[1.0], [2.0]]), tf.ragged.constant([[1, 0], [], [0]])
    states = ops.ragged_rnn(rows, [[1.0]], [[1.0]], [0.0], cell="rnn", table=table, scales=tf.constant([0.5, 1.0, 2.0]))
    np.testing.assert_allclose(states[:, 0], [np.tanh(1 + np.tanh(1)), 0, np.tanh(2)], atol=1e-6)
    with pytest.raises(tf.errors.InvalidArgumentError, match="outside the table"):
        ops.ragged_rnn(rows + 1, [[1.0]], [[1.0]], [0.0], cell="rnn", table=table)
    with pytest.raises(ValueError, match="cell='lstm'"):
        ops.ragged_rnn(rows, [[1.0]], [[1.0]], [0.0], table=table)
