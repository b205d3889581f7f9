"""The plain maximum, which the LA-GCN paper sets against its mask."""

import tensorflow as tf

from tfgnn_agg.convs.baselines.gcn import GCN
from tfgnn_agg.convs.neighborhoods import Neighborhoods
from tfgnn_agg.convs.pooling import pool_max


class Max(GCN):
    """`max over j of h_j`."""

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        table, sources = hood.messages()
        return pool_max(hood, tf.gather(table, sources))
