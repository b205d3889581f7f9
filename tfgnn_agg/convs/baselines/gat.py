"""GAT (Veličković et al., ICLR 2018)."""

from typing import Any

import tensorflow as tf

from tfgnn_agg.convs.base import Convolution, Widths, check_count
from tfgnn_agg.convs.neighborhoods import Neighborhoods
from tfgnn_agg.convs.pooling import pool_max


class GAT(Convolution):
    """For each head, `sum over j of p_ij z_j`, with `z_j = W h_j` and `p_ij = softmax of LeakyReLU(w . [z_i || z_j])`.

    The paper has `add_self_loops=True`. Receivers of another node set or feature get a `W` of their own.
    """

    def __init__(self, *, per_head_channels: int, num_heads: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("per_head_channels", per_head_channels)
        check_count("num_heads", num_heads)
        self.per_head_channels = per_head_channels
        self.num_heads = num_heads

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"per_head_channels": self.per_head_channels, "num_heads": self.num_heads}

    @property
    def output_width(self) -> int:
        return self.num_heads * self.per_head_channels

    def create_weights(self, widths: Widths) -> None:
        self.kernel = self.add_kernel("kernel", [widths.message, self.output_width])
        self.sender_attention = self.add_kernel("sender_attention", [self.num_heads, self.per_head_channels])
        if widths.receiver:
            self.receiver_attention = self.add_kernel("receiver_attention", [self.num_heads, self.per_head_channels])
            if not widths.same_states:
                self.receiver_kernel = self.add_kernel("receiver_kernel", [widths.receiver, self.output_width])

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        assert self.widths is not None

        def project(states: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.matmul(states, kernel), [-1, self.num_heads, self.per_head_channels])

        table, sources = hood.messages()
        z = project(table, self.kernel)  # [table rows, heads, channels]
        scores = tf.gather(tf.reduce_sum(z * self.sender_attention, -1), sources)  # [num_edges, heads]
        if hood.receiver_states is not None:
            if not self.widths.same_states:
                own = project(hood.receiver_states, self.receiver_kernel)
            elif self.widths.edge:
                own = project(hood.receiver_states, self.kernel[: self.widths.sender])
            else:
                own = z
            scores += tf.gather(tf.reduce_sum(own * self.receiver_attention, -1), hood.receivers)
        scores = tf.nn.leaky_relu(scores, 0.2)
        weights = tf.exp(scores - tf.gather(tf.stop_gradient(pool_max(hood, scores)), hood.receivers))
        weights /= tf.gather(hood.pool(weights), hood.receivers)
        return tf.reshape(hood.pool(weights[..., None] * tf.gather(z, sources)), [-1, self.output_width])
