"""Where training batches come from."""

import dataclasses
from typing import Protocol

import tensorflow as tf

from tfgnn_agg.data import batching
from tfgnn_agg.data.graph_data import GraphData


class Feed(Protocol):
    """A supply of `(graph, labels, weights)`, with a label and a weight for each row of the model's output.

    Leave all sizes unknown in the dataset's spec: one trace of the step serves every feed with the same `spec`.
    """

    @property
    def spec(self) -> tf.TypeSpec:
        """The spec of the graphs."""

    @property
    def steps_per_epoch(self) -> int:
        """The number of global batches in an epoch."""

    def batches(self, seed: int, epochs: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """Returns this worker's per-replica parts of the batches of those epochs, counted from 0, one after another.

        An epoch's batches must depend on the seed and the epoch alone: that is what makes a resumed run exact.
        """


@dataclasses.dataclass(frozen=True)
class WholeGraphs:
    """The graphs that hold training rows, `batch_size` of them at a time."""

    data: GraphData
    batch_size: int

    @property
    def spec(self) -> tf.TypeSpec:
        return self.data.spec

    @property
    def steps_per_epoch(self) -> int:
        return batching.steps_per_epoch(self.data, self.data.split.train, self.batch_size)

    def batches(self, seed: int, epochs: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        return batching.batches(
            self.data,
            self.data.split.train,
            batch_size=self.batch_size,
            seed=seed,
            epoch=epochs.start,
            epochs=len(epochs),
            context=context,
        )
