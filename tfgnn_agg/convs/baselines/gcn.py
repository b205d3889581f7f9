"""GCN (Kipf and Welling, ICLR 2017)."""

import tensorflow as tf

from tfgnn_agg.convs.base import Convolution, Widths
from tfgnn_agg.convs.neighborhoods import Neighborhoods
from tfgnn_agg.convs.pooling import weighted_sum


class GCN(Convolution):
    """`sum over j of h_j / sqrt(d_i d_j)`. The paper has `add_self_loops=True`. Its `W` is left to the next state."""

    @property
    def output_width(self) -> int:
        assert self.widths is not None
        return self.widths.message

    def create_weights(self, widths: Widths) -> None:
        """There are none."""

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        return weighted_sum(hood, "symmetric")
