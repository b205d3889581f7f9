"""Masks, attention weights and reading order from every convolution of a model, in one call."""

import contextvars
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.convs.neighborhoods import Neighborhoods


@dataclasses.dataclass(frozen=True)
class Inspection:
    """What one call of a convolution did with each stored edge, or with each node in a readout.

    Attributes:
        layer: The convolution.
        edge_set_name: The edge set, in whose order the arrays are; None for a readout over nodes.
        node_set_name: The node set of a readout; otherwise None.
        mask: Mask's gates, `[num_edges, width]`.
        weights: GOAT's attention weights, `[num_edges, num_heads]`. They sum to 1 for each receiver.
        order: The step at which GOAT's RNN read each edge, `[num_edges, num_heads]`; -1 if it was not read.
        loop_mask, loop_weights, loop_order: With `add_self_loops`, the same for each node's loop, `[num_nodes, ...]`.
            A stored loop shows these values too.
    """

    layer: Any
    edge_set_name: str | None
    node_set_name: str | None
    mask: np.ndarray | None = None
    weights: np.ndarray | None = None
    order: np.ndarray | None = None
    loop_mask: np.ndarray | None = None
    loop_weights: np.ndarray | None = None
    loop_order: np.ndarray | None = None


_records: contextvars.ContextVar[list[Inspection] | None] = contextvars.ContextVar("records", default=None)


def inspect(model: Callable[..., Any], graph: tfgnn.GraphTensor, **call_kwargs: Any) -> list[Inspection]:
    """Runs a model or layer of either Keras generation eagerly, and returns what its convolutions did, in call order.

    ```python
    for found in tfgnn_agg.inspect(model, graph):
        print(found.layer.name, found.edge_set_name, found.weights)
    ```
    """
    if call_kwargs.get("training"):
        raise ValueError("inspect() shows a model at inference, when no edge is dropped. Leave out training=True.")
    records: list[Inspection] = []
    token = _records.set(records)
    try:
        model(graph, **call_kwargs)
    finally:
        _records.reset(token)
    return records


def is_recording() -> bool:
    return _records.get() is not None and tf.executing_eagerly()


def record(
    layer: Any,
    edge_set_name: str | None,
    node_set_name: str | None,
    stored: Neighborhoods,
    kept: tf.Tensor | None,
    has_loops: bool,
    values: Mapping[str, tf.Tensor],
) -> None:
    """Notes a convolution's values for the `kept` edges and any added self loops, moved back to the stored edges."""
    receivers = stored.receivers.numpy()
    is_loop = (stored.senders.numpy() == receivers) & has_loops
    is_read = ~is_loop if kept is None else ~is_loop & kept.numpy()
    fields = {}
    for name, value in values.items():
        links, loops = np.split(value.numpy(), [is_read.sum()])
        fields[name] = np.full([len(receivers), *links.shape[1:]], -1 if name == "order" else 0, links.dtype)
        fields[name][is_read] = links
        if has_loops:
            fields[name][is_loop], fields[f"loop_{name}"] = loops[receivers[is_loop]], loops
    records = _records.get()
    if fields and records is not None:
        records.append(Inspection(layer, edge_set_name, node_set_name, **fields))
