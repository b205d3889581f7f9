"""The learnable graph convolutional layer (Gao, Wang and Ji, KDD 2018)."""

import tensorflow as tf

from tfgnn_agg import ops
from tfgnn_agg.convs.base import Widths
from tfgnn_agg.convs.baselines.base import WithUnits, dense
from tfgnn_agg.convs.neighborhoods import Neighborhoods

_K = 8
_WINDOW = _K // 2 + 1  # Two convolutions of this size take K + 1 positions down to one.


class LGCL(WithUnits):
    """Two 1-D convolutions, with a ReLU between them, over `h_i` and each feature's 8 largest values among the `h_j`.

    Zeros stand in for missing neighbours, and for features that only one of `h_i` and `h_j` has.
    """

    def create_weights(self, widths: Widths) -> None:
        self.hidden = self.add_dense("hidden", _WINDOW * max(widths.message, widths.receiver))
        self.last = self.add_dense("last", _WINDOW * self.units)

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        assert self.widths is not None
        table, sources = hood.messages()
        edges = ops.group_rows(hood.receivers, hood.num_receivers)
        rows = edges.with_values(tf.gather(sources, edges.values))
        best = ops.sort_rows(rows, table)[:, :_K]  # [num_receivers, (at most K), width]: rows of the table
        values = tf.transpose(tf.gather(tf.transpose(table), tf.transpose(best.values), batch_dims=1))
        largest = best.with_values(values).to_tensor(shape=[None, _K, table.shape[1]])
        own = largest[:, :1, :0] if hood.receiver_states is None else hood.receiver_states[:, None]
        width = max(self.widths.message, self.widths.receiver)
        x = tf.concat([tf.pad(part, [[0, 0], [0, 0], [0, width - part.shape[2]]]) for part in (own, largest)], 1)
        windows = tf.stack([x[:, start : start + _WINDOW] for start in range(_WINDOW)], 1)
        hidden = tf.nn.relu(dense(tf.reshape(windows, [-1, _WINDOW * width]), *self.hidden))
        return dense(tf.reshape(hidden, [-1, _WINDOW * self.units]), *self.last)
