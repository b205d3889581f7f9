import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfgnn_agg import ops


@given(st.lists(st.integers(0, 4)))
def test_row_ids_repeats_each_row(lengths):
    np.testing.assert_array_equal(ops.row_ids(tf.constant(lengths, tf.int64)), np.repeat(range(len(lengths)), lengths))
