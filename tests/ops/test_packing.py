import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfgnn_agg.ops import packing
from tfgnn_agg.ops.xla import Mode


@settings(max_examples=200)
@given(st.lists(st.one_of(st.integers(0, 4), st.integers(0, 60)), max_size=40), st.integers(1, 9))
def test_rows_never_overlap_and_little_is_idle(lengths, num_lanes):
    lanes, steps = (x.numpy() for x in packing.pack(tf.constant(lengths, tf.int32), tf.constant(num_lanes)))
    slots = [(lane, step + k) for lane, step, n in zip(lanes, steps, lengths, strict=True) for k in range(n)]
    assert len(set(slots)) == sum(lengths)
    assert all(0 <= lane < num_lanes and step >= 0 for lane, step in slots)
    by_length = sorted(lengths, reverse=True) + [0] * (num_lanes + 1)
    assert (
        max(steps + lengths, default=0) <= max(np.ceil(sum(lengths) / num_lanes), by_length[0]) + by_length[num_lanes]
    )


@pytest.mark.parametrize("mode", [Mode(False, False), Mode(True, False), Mode(True, True)])
def test_a_hub_gets_few_lanes_so_that_memory_stays_linear(mode):
    assert packing.choose_lanes(tf.constant([100_000] + [1] * 100_000), 256, mode, 1) <= 4
    assert packing.choose_lanes(tf.constant([3] * 100_000), 256, mode, 1) >= 128
