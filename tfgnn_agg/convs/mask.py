"""The mask aggregator of LA-GCN (Zhang and Lu, CIKM 2020)."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfgnn_agg import ops
from tfgnn_agg.convs.base import Convolution, Widths, check_choice, check_count, check_rate
from tfgnn_agg.convs.neighborhoods import REDUCE_TYPES, Neighborhoods


class Mask(Convolution):
    """Gates each feature of each neighbour, then sums.

        m_ij = activation(W [h_i || h_j] + b)
        s_i  = sum over the senders j of m_ij * h_j

    ```python
    conv = MaskConv(receiver_tag=tfgnn.TARGET)
    pooled = conv(graph, edge_set_name="cites")  # [num_receivers, sender_width]
    ```

    With `sender_edge_feature`, `h_j` stands for `[h_j || e_ij]`, in the result too. The defaults with
    `use_bias=False` are the paper's formula. Its update `activation(W (h_i + s_i))` is left to the next-state layer.

    Args:
        activation: "sigmoid" or "relu".
        hidden_units: The widths of ReLU layers in the auxiliary model, ahead of the one that gives the mask.
        use_bias: Whether the auxiliary model's layers have biases.
        mask_dropout: The share of the mask's entries set to zero in training.
        reduce_type: "sum", "mean", or "symmetric" for `1 / sqrt(d_i d_j)` as in GCN.
        constant_mask: Sets the mask to 1 everywhere: the control that shows what learning it adds.
        **kwargs: The arguments of `tfgnn_agg.convs.base.Convolution`, such as `receiver_tag`.
    """

    def __init__(
        self,
        *,
        activation: str = "sigmoid",
        hidden_units: Sequence[int] = (),
        use_bias: bool = True,
        mask_dropout: float = 0.0,
        reduce_type: str = "sum",
        constant_mask: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("activation", activation, ("sigmoid", "relu"))
        check_choice("reduce_type", reduce_type, REDUCE_TYPES)
        check_rate("mask_dropout", mask_dropout)
        if isinstance(hidden_units, int):
            raise ValueError(f"hidden_units has one width for each layer. Pass hidden_units=[{hidden_units}].")
        for units in hidden_units:
            check_count("hidden_units", units)
        self.activation = activation
        self.hidden_units = tuple(hidden_units)
        self.use_bias = use_bias
        self.mask_dropout = mask_dropout
        self.reduce_type = reduce_type
        self.constant_mask = constant_mask

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "activation": self.activation,
            "hidden_units": list(self.hidden_units),
            "use_bias": self.use_bias,
            "mask_dropout": self.mask_dropout,
            "reduce_type": self.reduce_type,
            "constant_mask": self.constant_mask,
        }

    def create_weights(self, widths: Widths) -> None:
        kernels, biases = [], []
        sizes = [] if self.constant_mask else [widths.receiver + widths.message, *self.hidden_units, widths.message]
        for depth, shape in enumerate(zip(sizes, sizes[1:], strict=False)):
            kernels.append(self.add_kernel(f"kernel_{depth}", shape))
            if self.use_bias:
                biases.append(self.add_bias(f"bias_{depth}", shape[1:]))
        self.kernels, self.biases = kernels, biases

    def _mask(self, hood: Neighborhoods) -> tf.Tensor:
        table, rows = hood.messages()
        x = tf.gather(table, rows)
        if self.constant_mask:
            return tf.ones_like(x)
        if hood.receiver_states is not None:
            x = tf.concat([tf.gather(hood.receiver_states, hood.receivers), x], 1)
        for depth, kernel in enumerate(self.kernels):
            x = tf.matmul(tf.nn.relu(x) if depth else x, kernel)
            if self.use_bias:
                x += self.biases[depth]
        return tf.sigmoid(x) if self.activation == "sigmoid" else tf.nn.relu(x)

    def convolve(self, hood: Neighborhoods, training: bool) -> tf.Tensor:
        table, rows = hood.messages()
        values = self._mask(hood) * tf.gather(table, rows)
        if training and self.mask_dropout:
            values = tf.nn.experimental.stateless_dropout(values, self.mask_dropout, self.draw_seed())
        weights = hood.edge_weights(self.reduce_type, table.dtype)
        return hood.pool(values if weights is None else values * weights[:, None])

    def explain(self, hood: Neighborhoods) -> dict[str, tf.Tensor]:
        return {"mask": self._mask(hood)}
