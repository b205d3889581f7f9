"""GraphSAGE's aggregators (Hamilton, Ying and Leskovec, NeurIPS 2017). Their `W` is left to the next state."""

import tensorflow as tf

from tfgnn_agg import ops
from tfgnn_agg.convs.base import Widths
from tfgnn_agg.convs.baselines.base import WithUnits, dense
from tfgnn_agg.convs.baselines.gcn import GCN
from tfgnn_agg.convs.neighborhoods import Neighborhoods
from tfgnn_agg.convs.pooling import pool_max, weighted_sum


class SAGEMean(GCN):
    """`mean over j of h_j`."""

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        return weighted_sum(hood, "mean")


class SAGEMax(WithUnits):
    """`max over j of ReLU(W h_j + b)`."""

    def create_weights(self, widths: Widths) -> None:
        self.message = self.add_dense("message", widths.message)

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        table, sources = hood.messages()
        return pool_max(hood, tf.gather(tf.nn.relu(dense(table, *self.message)), sources))


class SAGELSTM(WithUnits):
    """The last state of an LSTM over the `h_j`: shuffled in training, otherwise in the order of the stored edges."""

    def create_weights(self, widths: Widths) -> None:
        self.kernel = self.add_kernel("kernel", [widths.message, 4 * self.units])
        self.recurrent_kernel = self.add_kernel("recurrent_kernel", [self.units, 4 * self.units], "orthogonal")
        bias = ops.CELLS["lstm"].initial_bias(self.units)
        self.bias = self.add_bias("bias", bias.shape, lambda shape, dtype: tf.cast(bias, dtype))

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        table, sources = hood.messages()
        receivers = hood.receivers
        if training:
            shuffle = tf.argsort(tf.random.stateless_uniform(tf.shape(receivers), self.draw_seed()))
            sources, receivers = tf.gather(sources, shuffle), tf.gather(receivers, shuffle)
        edges = ops.group_rows(receivers, hood.num_receivers)
        rows = edges.with_values(tf.gather(sources, edges.values))
        return ops.ragged_rnn(rows, self.kernel, self.recurrent_kernel, self.bias, cell="lstm", table=table)
