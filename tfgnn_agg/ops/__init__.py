"""Stateless TensorFlow on tensors and ragged rows."""

from tfgnn_agg.ops.cells import CELLS
from tfgnn_agg.ops.ordering import sort_rows
from tfgnn_agg.ops.recurrent import ragged_rnn
from tfgnn_agg.ops.xla import use_xla

__all__ = ["CELLS", "ragged_rnn", "sort_rows", "use_xla"]
