"""Graph Ordering Attention (Chatzianastasis, Lutzeyer, Dasoulas and Vazirgiannis, AAAI 2023)."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfgnn_agg import ops
from tfgnn_agg.convs.base import Convolution, Widths, check_choice, check_count, fresh
from tfgnn_agg.convs.neighborhoods import Neighborhoods

_LEAK = 0.2  # As in GAT.


class GOAT(Convolution):
    """Sorts each receiver's neighbours by attention and reads them with an RNN. For each head:

        z_j  = W h_j
        p_ij = softmax over j of LeakyReLU(w . [z_i || z_j])
        h_i' = last state of RNN([d_i p_ij z_j], highest p_ij first)        d_i: the number of neighbours

    ```python
    conv = GOATConv(num_heads=4, per_head_channels=16, receiver_tag=tfgnn.TARGET)
    pooled = conv(graph, edge_set_name="cites")  # [num_receivers, 64]
    ```

    Every neighbour is read, in time and memory linear in the edges. Equal scores are ordered by the senders'
    content, so the result does not depend on how nodes or edges are numbered. With `sender_edge_feature`, `h_j`
    stands for `[h_j || e_ij]`. Receivers of another node set or feature get a `W` of their own.

    The paper's formula is `degree_scaling=False, add_self_loops=True`.

    Args:
        per_head_channels: The width of `z` and of the RNN's state.
        num_heads: The number of heads, each with its own `W`, `w` and RNN. Their results are concatenated.
        cell: "lstm", "gru" or "rnn", with the formulas and weight layout of Keras's cells.
        order: "descending" reads the highest score first, "ascending" last. "random" is the control that shows what
            sorting adds: a new shuffle at each training step, and a fixed one of the stored edges at inference.
        degree_scaling: Whether to multiply by `d_i`, so that the RNN's inputs do not shrink as neighbourhoods grow.
        max_neighbors: If set, only this many highest-scoring neighbours count, in the softmax and in `d_i` too.
        recurrent_initializer: A Keras initializer for each head's recurrent kernel.
        **kwargs: The arguments of `tfgnn_agg.convs.base.Convolution`, such as `receiver_tag`.
    """

    def __init__(
        self,
        *,
        per_head_channels: int,
        num_heads: int = 1,
        cell: str = "lstm",
        order: str = "descending",
        degree_scaling: bool = True,
        max_neighbors: int | None = None,
        recurrent_initializer: Any = "orthogonal",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_count("per_head_channels", per_head_channels)
        check_count("num_heads", num_heads)
        check_choice("cell", cell, ops.CELLS)
        check_choice("order", order, ("descending", "ascending", "random"))
        if max_neighbors is not None:
            check_count("max_neighbors", max_neighbors)
        self.per_head_channels = per_head_channels
        self.num_heads = num_heads
        self.cell = cell
        self.order = order
        self.degree_scaling = degree_scaling
        self.max_neighbors = max_neighbors
        self.recurrent_initializer = self.keras.initializers.get(recurrent_initializer)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "per_head_channels": self.per_head_channels,
            "num_heads": self.num_heads,
            "cell": self.cell,
            "order": self.order,
            "degree_scaling": self.degree_scaling,
            "max_neighbors": self.max_neighbors,
            "recurrent_initializer": self.keras.initializers.serialize(self.recurrent_initializer),
        }

    def create_weights(self, widths: Widths) -> None:
        heads, channels, cell = self.num_heads, self.per_head_channels, ops.CELLS[self.cell]
        self.kernel = self.add_kernel("kernel", [widths.message, heads * channels])
        self.receiver_kernel = None
        if widths.receiver and not widths.same_states:
            self.receiver_kernel = self.add_kernel("receiver_kernel", [widths.receiver, heads * channels])
        sides = 2 if widths.receiver else 1  # The receiver's half of w, then the sender's.
        per_head = _for_each_head(self.kernel_initializer)
        self.attention = self.add_kernel("attention", [heads, sides, channels], per_head)
        rnn_shape = [heads, channels, cell.num_gates * channels]
        self.rnn_kernel = self.add_kernel("rnn_kernel", rnn_shape, per_head)
        self.recurrent_kernel = self.add_kernel(
            "recurrent_kernel", rnn_shape, _for_each_head(self.recurrent_initializer)
        )
        bias = cell.initial_bias(channels)
        self.rnn_bias = self.add_bias(
            "rnn_bias", [heads, *bias.shape], lambda shape, dtype: tf.cast(tf.broadcast_to(bias, shape), dtype)
        )

    def _sequences(self, hood, training):
        heads, channels = self.num_heads, self.per_head_channels
        table, index = hood.messages()
        z = tf.reshape(tf.matmul(table, self.kernel), [-1, heads, channels])
        attention = tf.convert_to_tensor(self.attention)
        scores = tf.gather(tf.reduce_sum(z * attention[:, -1], -1), index)  # [E, H]
        edges = tf.argsort(hood.receivers, stable=True)
        rows = tf.RaggedTensor.from_value_rowids(edges, tf.gather(hood.receivers, edges), hood.num_receivers, validate=False)
        rows = ops.sort_rows(rows, scores)
        if self.max_neighbors:
            rows = rows[:, :self.max_neighbors]
        if self.order == "ascending":
            rows = rows[:, ::-1]
        logits = tf.transpose(tf.gather(tf.transpose(scores), tf.transpose(rows.values), batch_dims=1))
        ids = rows.value_rowids()
        if hood.receiver_states is not None:
            kernel = tf.convert_to_tensor(self.kernel)[: self.widths.sender] if self.receiver_kernel is None else self.receiver_kernel
            zr = tf.reshape(tf.matmul(hood.receiver_states, kernel), [-1, heads, channels])
            logits += tf.gather(tf.reduce_sum(zr * attention[:, 0], -1), ids)
        logits = tf.nn.leaky_relu(logits, _LEAK)
        e = tf.exp(logits - tf.gather(tf.stop_gradient(tf.math.unsorted_segment_max(logits, ids, hood.num_receivers)), ids))
        p = e / tf.gather(tf.math.unsorted_segment_sum(e, ids, hood.num_receivers), ids)
        return z, index, rows, p

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        z, index, rows, p = self._sequences(hood, training)
        if self.degree_scaling:
            p *= tf.gather(tf.cast(rows.row_lengths(), p.dtype), rows.value_rowids())[:, None]
        states = ops.ragged_rnn(
            rows.with_values(tf.gather(index, rows.values)), self.rnn_kernel, self.recurrent_kernel, self.rnn_bias, cell=self.cell, table=z, scales=p
        )
        return tf.reshape(states, [-1, self.num_heads * self.per_head_channels])

    def explain(self, hood: Neighborhoods) -> dict[str, tf.Tensor]:
        _, index, rows, p = self._sequences(hood, False)
        where = tf.stack([rows.values, tf.broadcast_to(tf.range(self.num_heads), tf.shape(rows.values))], -1)
        steps = tf.broadcast_to(tf.ragged.range(rows.row_lengths()).values[:, None], tf.shape(rows.values))
        shape = [tf.size(index), self.num_heads]
        return {"weights": tf.scatter_nd(where, p, shape), "order": tf.scatter_nd(where, steps + 1, shape) - 1}


def _for_each_head(initializer: Any) -> Callable[..., tf.Tensor]:
    """Initializes `[heads, ...]` head by head, so that a head's scale does not depend on their number."""

    def initialize(shape: Sequence[int], dtype: Any = None) -> tf.Tensor:
        return tf.stack([fresh(initializer)(tuple(shape[1:]), dtype=dtype) for _ in range(shape[0])])

    return initialize
