"""Whole graphs in batches, as a tf.data.Dataset."""

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.data.graph_data import GraphData


def steps_per_epoch(data: GraphData, rows: np.ndarray, batch_size: int) -> int:
    """Returns the number of global batches that `batches` makes in an epoch."""
    return -(-len(data.graphs_of(rows)) // batch_size)


def batches(
    data: GraphData,
    rows: np.ndarray,
    *,
    batch_size: int = 32,
    seed: int | None = None,
    epoch: int = 0,
    epochs: int = 1,
    context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Returns `(graph, labels, weights)` for the graphs that hold `rows`, merged into scalar GraphTensors.

    Labels and weights have an entry for each row of the batch. Rows outside `rows` have weight 0 and label 0.

    Args:
        data: The loaded data.
        rows: The rows that count, such as `data.split.train`.
        batch_size: The number of graphs in a batch, across all replicas. The last batch may be smaller.
        seed: With it, graphs come in an order that depends on `(seed, epoch)` alone. Without it, in ascending order.
        epoch: The first epoch.
        epochs: How many epochs follow one another in the dataset.
        context: From `strategy.distribute_datasets_from_function`. Each batch is then cut into a part for each
            replica, possibly empty, and the dataset holds this worker's parts.
    """
    context = context or tf.distribute.InputContext()
    replicas = context.num_replicas_in_sync
    local_replicas = replicas // context.num_input_pipelines
    per_epoch = steps_per_epoch(data, rows, batch_size) * local_replicas
    counted = np.zeros(data.num_rows, bool)
    counted[rows] = True
    shown = np.zeros_like(data.labels)
    known = np.intersect1d(rows, data.labelled)
    shown[known] = data.labels[known]
    store, level, node_set = data.store, data.task.level, data.task.node_set
    with tf.device("CPU"):
        graphs = tf.constant(data.graphs_of(rows), tf.int32)
        labels, weights = tf.constant(shown), tf.constant(counted, tf.float32)

    @tf.autograph.experimental.do_not_convert
    def order(number: tf.Tensor) -> tf.data.Dataset:
        key = tf.stack([tf.constant(seed or 0, tf.int64), number])
        shuffled = graphs if seed is None else tf.random.experimental.stateless_shuffle(graphs, key)
        return tf.data.Dataset.zip(tf.data.Dataset.from_tensors(shuffled).repeat(), tf.data.Dataset.range(per_epoch))

    @tf.autograph.experimental.do_not_convert
    def part(shuffled: tf.Tensor, index: tf.Tensor) -> tuple[tfgnn.GraphTensor, tf.Tensor, tf.Tensor]:
        start = index // local_replicas * batch_size
        replica = context.input_pipeline_id * local_replicas + index % local_replicas
        chosen = shuffled[start + replica : start + batch_size : replicas]
        outputs = chosen if level == "graph" else store.nodes_of(node_set, chosen)
        return store.take(chosen), tf.gather(labels, outputs), tf.gather(weights, outputs)

    same_each_epoch = seed is None or len(graphs) == 1
    dataset = tf.data.Dataset.range(epoch, epoch + (1 if same_each_epoch else epochs)).flat_map(order).map(part)
    if same_each_epoch and epochs > 1:
        dataset = dataset.cache().repeat(epochs)
    return dataset.apply(tf.data.experimental.assert_cardinality(per_epoch * epochs)).prefetch(2)
