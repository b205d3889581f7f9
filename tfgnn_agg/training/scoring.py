"""A model's scores for some rows. Validation, the final metrics and predictions all come through `Scorer.passes`."""

import contextlib
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from tfgnn_agg.data import batching
from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.model import GraphModel
from tfgnn_agg.ops import xla

_GRAPHS_PER_BATCH = 128


class Scorer:
    """Runs a model on one device, from one trace. With `repeated`, XLA's compiling is worth its time."""

    def __init__(self, model: GraphModel, repeated: bool = False) -> None:
        self._model = model
        self._mode = xla.prefer_xla if repeated else contextlib.nullcontext
        self._score_next = tf.function(self._on_next, autograph=False)

    def passes(self, data: GraphData, rows: np.ndarray, count: int) -> Iterator[np.ndarray]:
        """Yields the scores of ascending `rows` `count` times, each from the weights that the model has by then."""
        steps = batching.steps_per_epoch(data, rows, _GRAPHS_PER_BATCH)
        batches = iter(batching.batches(data, rows, batch_size=_GRAPHS_PER_BATCH, epochs=count))
        for _ in range(count):
            yield np.concatenate([self._score_next(batches) for _ in range(steps)])  # [rows, outputs]

    def __call__(self, data: GraphData, rows: np.ndarray) -> np.ndarray:
        """Returns finite scores for `rows`, in their order."""
        distinct, position = np.unique(rows, return_inverse=True)
        scores = next(self.passes(data, distinct, 1))
        if len(failed := distinct[~np.isfinite(scores).all(axis=1)]):
            raise InputError(
                f'The scores of {len(failed):,} rows, such as "{data.ids[failed[0]]}", are not finite. '
                "Look for a feature value there, or at a neighbour, far beyond those of the training rows."
            )
        return scores[position]

    def _on_next(self, batches: tf.data.Iterator) -> tf.Tensor:
        graph, _, weights = next(batches)
        with self._mode():
            return tf.gather(self._model(graph, training=False), tf.where(weights)[:, 0])


def score_rows(model: GraphModel, data: GraphData, rows: np.ndarray | None = None) -> np.ndarray:
    """Returns logits `[rows, classes]` or values `[rows, 1]`, by default for every row."""
    return Scorer(model)(data, np.arange(data.num_rows) if rows is None else rows)
