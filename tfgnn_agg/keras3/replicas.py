"""Shares merged batches among replicas. tf.distribute would cut each tensor along axis 0, through the graphs."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf
import tensorflow_gnn as tfgnn

RowSizes = Callable[[tfgnn.GraphTensor], tf.Tensor]  # The number of output rows of each component.


def distribute(dataset: tf.data.Dataset, strategy: tf.distribute.Strategy, row_sizes: RowSizes) -> Any:
    """Takes each element as a global batch, and gives each replica an equal share of its components, maybe none."""

    def local_shares(context: tf.distribute.InputContext) -> tf.data.Dataset:
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        ids = tf.data.Dataset.range(local * context.input_pipeline_id, local * (context.input_pipeline_id + 1))

        def share(batch: tuple[Any, ...], replica: tf.Tensor) -> tuple[Any, ...]:
            graph, *rows = batch
            count = tf.size(graph.context.sizes, tf.int64)
            components = slice(count * replica // replicas, count * (replica + 1) // replicas)
            span = _span(row_sizes(graph), components)
            return _take(graph, components), *keras.tree.map_structure(lambda x: x[span], rows)

        return dataset.flat_map(lambda *batch: ids.map(lambda replica: share(batch, replica)))

    return strategy.distribute_datasets_from_function(local_shares)


def global_sum(value: Any) -> Any:
    """Adds up a tensor, or a list of them, over all replicas."""
    if tf.distribute.get_strategy().num_replicas_in_sync == 1:
        return value
    return tf.distribute.get_replica_context().all_reduce("sum", value)


def clip_together(gradients: Sequence[Any], optimizer: keras.Optimizer) -> Sequence[Any]:
    """Returns gradients whose sum over the replicas is the clipped gradient of the global batch.

    Keras clips each replica's gradient before it adds them up. Its clip does nothing to these equal shares.
    """
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    num_replicas = tf.distribute.get_strategy().num_replicas_in_sync
    if num_replicas == 1 or not (inner.clipnorm or inner.global_clipnorm or inner.clipvalue):
        return gradients
    scale = optimizer.scale_loss(1.0)
    sums = global_sum([tf.convert_to_tensor(g) / scale for g in gradients if g is not None])
    clipped = iter(inner._clip_gradients(sums))
    return [None if g is None else next(clipped) * (scale / num_replicas) for g in gradients]


def _span(sizes: tf.Tensor, components: slice) -> slice:
    return slice(tf.reduce_sum(sizes[: components.start]), tf.reduce_sum(sizes[: components.stop]))


def _take(graph: tfgnn.GraphTensor, components: slice) -> tfgnn.GraphTensor:
    def fields(piece: Any) -> dict[str, Any]:
        span = _span(piece.sizes, components)
        return {"sizes": piece.sizes[components], "features": {k: v[span] for k, v in piece.features.items()}}

    def end(edges: tfgnn.EdgeSet, tag: int) -> tuple[str, tf.Tensor]:
        name = edges.adjacency.node_set_name(tag)
        first_node = _span(graph.node_sets[name].sizes, components).start
        return name, edges.adjacency[tag][_span(edges.sizes, components)] - first_node

    return tfgnn.GraphTensor.from_pieces(
        tfgnn.Context.from_fields(**fields(graph.context)),
        {name: tfgnn.NodeSet.from_fields(**fields(nodes)) for name, nodes in graph.node_sets.items()},
        {
            name: tfgnn.EdgeSet.from_fields(
                adjacency=tfgnn.Adjacency.from_indices(end(edges, tfgnn.SOURCE), end(edges, tfgnn.TARGET)),
                **fields(edges),
            )
            for name, edges in graph.edge_sets.items()
        },
    )
