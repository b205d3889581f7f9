"""The graph update with Graph Ordering Attention."""

import math
from typing import Any

from tfgnn_agg.convs.base import Convolution, check_count
from tfgnn_agg.updates.base import Update


class GOATUpdate(Update):
    """One round of `GOATConv` over each edge set, then `MtAlbisGraphUpdate`'s next state for each node set.

    ```python
    graph = GOATGraphUpdate(units=64, receiver_tag=tfgnn.TARGET)(graph)
    ```

    The paper's layer is `degree_scaling=False, own_state="none", dense_layers=0, activation="elu",
    normalization_type="none"`.

    Args:
        message_dim: The width of all heads together. By default `units`.
        attention_num_heads: The number of heads. By default 4, or 2 or 1 if 4 does not divide `message_dim`.
        cell: "lstm", "gru" or "rnn".
        scoring: "gat", the paper's score, or "gatv2", with which each receiver has an order of its own.
        order: "descending", "ascending", or "random" as a control.
        degree_scaling: Whether the RNN's inputs are multiplied by the receiver's degree.
        max_neighbors: If set, only this many highest-scoring neighbours are read.
        add_self_loops: Whether a node is among its own neighbours, on the edge sets within one node set.
        **kwargs: `units`, `receiver_tag` and the other arguments of `tfgnn_agg.updates.base.Update`.
    """

    convolution: type[Convolution]

    def __init__(
        self,
        *,
        message_dim: int | None = None,
        attention_num_heads: int | None = None,
        cell: str = "lstm",
        scoring: str = "gat",
        order: str = "descending",
        degree_scaling: bool = True,
        max_neighbors: int | None = None,
        add_self_loops: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(add_self_loops=add_self_loops, **kwargs)
        self.message_dim = self.units if message_dim is None else message_dim
        check_count("message_dim", self.message_dim)
        self.attention_num_heads = math.gcd(self.message_dim, 4) if attention_num_heads is None else attention_num_heads
        check_count("attention_num_heads", self.attention_num_heads)
        if self.message_dim % self.attention_num_heads:
            raise ValueError(
                f"A message of width {self.message_dim} cannot be shared by attention_num_heads={attention_num_heads}."
                " Pass a message_dim that is a multiple of it."
            )
        self.cell = cell
        self.scoring = scoring
        self.order = order
        self.degree_scaling = degree_scaling
        self.max_neighbors = max_neighbors
        self.make_convolution()  # So that a wrong argument fails here, not at the first call.

    def get_config(self) -> dict[str, Any]:
        names = ("message_dim", "attention_num_heads", "cell", "scoring", "order", "degree_scaling", "max_neighbors")
        return super().get_config() | {name: getattr(self, name) for name in names}

    def make_convolution(self, **arguments: Any) -> Convolution:
        return self.convolution(
            num_heads=self.attention_num_heads,
            per_head_channels=self.message_dim // self.attention_num_heads,
            cell=self.cell,
            scoring=self.scoring,
            order=self.order,
            degree_scaling=self.degree_scaling,
            max_neighbors=self.max_neighbors,
            **arguments,
        )
