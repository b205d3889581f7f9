"""GIN (Xu, Hu, Leskovec and Jegelka, ICLR 2019)."""

import tensorflow as tf

from tfgnn_agg.convs.base import Widths
from tfgnn_agg.convs.baselines.base import WithUnits, dense
from tfgnn_agg.convs.neighborhoods import Neighborhoods
from tfgnn_agg.convs.pooling import weighted_sum


class GIN(WithUnits):
    """A two-layer MLP of `sum over j of h_j`. With `add_self_loops=True` it is the paper's GIN-0."""

    def create_weights(self, widths: Widths) -> None:
        self.hidden = self.add_dense("hidden", widths.message)
        self.last = self.add_dense("last", self.units)

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        return dense(tf.nn.relu(dense(weighted_sum(hood, "sum"), *self.hidden)), *self.last)
