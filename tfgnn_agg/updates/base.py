"""One round of message passing over all node sets of any schema."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.convs.base import Convolution, check_choice, check_count, check_rate, fresh

if TYPE_CHECKING:
    _Layer = Any  # A shell mixes in one Keras generation's Layer.
else:
    _Layer = object

_PROJECTED = "_projected_state"


@dataclasses.dataclass(frozen=True, eq=False)
class _Receiver:
    """The layers that update one node set."""

    name: str
    convolutions: Mapping[str, Convolution]  # By edge set.
    denses: Sequence[Any]
    norm: Any


class Update(_Layer):
    """A mixin for a Keras layer that convolves over each edge set, then gives the receivers a new hidden state.

        m   = dropout(the pooled messages of the incoming edge sets, combined)
        h'  = normalization(dropout(activation(W [h || m] + b)) + h, if residual)

    This is `MtAlbisGraphUpdate`'s next state, and the arguments down to `edge_set_combine_type` are its arguments.
    The convolutions are made at the first call, for that graph's schema. Auxiliary sets, such as `_readout`, are
    left alone. A subclass writes `make_convolution`; a shell adds the `Layer` base and the attribute `keras`.

    Args:
        units: The width of the new states.
        receiver_tag: `tfgnn.SOURCE` or `tfgnn.TARGET`: the end of the edges that is updated.
        node_set_names: The node sets to update. By default all that receive from an edge set.
        edge_feature_name: An edge feature to send along with the sender's state, on the edge sets that have it.
        state_dropout_rate: The dropout rate for the pooled messages and the new states.
        edge_dropout_rate: The share of edges left out in training.
        l2_regularization: The coefficient of L2 regularization, for all weights but the biases.
        kernel_initializer: A Keras initializer, or its name or config.
        normalization_type: "layer", "batch" or "none". Batch statistics are shared by all replicas.
        batch_normalization_momentum: The momentum of the batch statistics.
        next_state_type: "dense", or "residual" to add the old state, which must then be `units` wide.
        edge_set_combine_type: "concat" or "sum". For a sum, narrower messages are padded with zeros.
        add_self_loops: Whether a node also hears itself, on the edge sets within one node set.
        own_state: "concat" gives the old state a weight of its own, `W [h || m]`. "add" is `W (h + m)`, and "none"
            is `W m`.
        dense_layers: The number of layers `activation(W x + b)`. With 0, the activation is applied to `x` itself.
        activation: A Keras activation.
        use_bias: Whether the dense layers have biases.
        message_dropout_rate: A rate for the pooled messages, in place of `state_dropout_rate`.
    """

    keras: Any
    has_convolution = True
    projection_units: int | None = None  # If set, senders' states are mapped to this width ahead of the convolutions.

    def __init__(
        self,
        *,
        units: int,
        receiver_tag: int,
        node_set_names: Collection[str] | None = None,
        edge_feature_name: str | None = None,
        state_dropout_rate: float = 0.0,
        edge_dropout_rate: float = 0.0,
        l2_regularization: float = 0.0,
        kernel_initializer: Any = "glorot_uniform",
        normalization_type: str = "layer",
        batch_normalization_momentum: float = 0.99,
        next_state_type: str = "dense",
        edge_set_combine_type: str = "concat",
        add_self_loops: bool = False,
        own_state: str = "concat",
        dense_layers: int = 1,
        activation: Any = "relu",
        use_bias: bool = True,
        message_dropout_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if receiver_tag not in (tfgnn.SOURCE, tfgnn.TARGET):
            raise ValueError(f"receiver_tag={receiver_tag!r} is no end of an edge. Pass tfgnn.SOURCE or tfgnn.TARGET.")
        if isinstance(node_set_names, str):
            raise ValueError(f"node_set_names is a collection of names. Pass node_set_names=[{node_set_names!r}].")
        if message_dropout_rate is None:
            message_dropout_rate = state_dropout_rate
        check_rate("state_dropout_rate", state_dropout_rate)
        check_rate("message_dropout_rate", message_dropout_rate)
        check_rate("edge_dropout_rate", edge_dropout_rate)
        check_choice("normalization_type", normalization_type, ("layer", "batch", "none"))
        check_choice("next_state_type", next_state_type, ("dense", "residual"))
        check_choice("edge_set_combine_type", edge_set_combine_type, ("concat", "sum"))
        check_choice("own_state", own_state, ("concat", "add", "none"))
        self.units = check_count("units", units)
        self.receiver_tag = int(receiver_tag)
        self.node_set_names = None if node_set_names is None else tuple(sorted(node_set_names))
        self.edge_feature_name = edge_feature_name
        self.edge_dropout_rate = edge_dropout_rate
        self.l2_regularization = l2_regularization
        self.kernel_initializer = self.keras.initializers.get(kernel_initializer)
        self.normalization_type = normalization_type
        self.batch_normalization_momentum = batch_normalization_momentum
        self.next_state_type = next_state_type
        self.edge_set_combine_type = edge_set_combine_type
        self.add_self_loops = add_self_loops
        self.own_state = own_state
        self.dense_layers = dense_layers
        self.activation = self.keras.activations.get(activation)
        self.use_bias = use_bias
        self.message_dropout = self.keras.layers.Dropout(message_dropout_rate, dtype=self.dtype_policy)
        self.state_dropout = self.keras.layers.Dropout(state_dropout_rate, dtype=self.dtype_policy)
        self.wiring: _Wiring | None = None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "receiver_tag": self.receiver_tag,
            "node_set_names": None if self.node_set_names is None else list(self.node_set_names),
            "edge_feature_name": self.edge_feature_name,
            "state_dropout_rate": self.state_dropout.rate,
            "edge_dropout_rate": self.edge_dropout_rate,
            "l2_regularization": self.l2_regularization,
            "kernel_initializer": self.keras.initializers.serialize(self.kernel_initializer),
            "normalization_type": self.normalization_type,
            "batch_normalization_momentum": self.batch_normalization_momentum,
            "next_state_type": self.next_state_type,
            "edge_set_combine_type": self.edge_set_combine_type,
            "add_self_loops": self.add_self_loops,
            "own_state": self.own_state,
            "dense_layers": self.dense_layers,
            "activation": self.keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "message_dropout_rate": self.message_dropout.rate,
        }

    @property
    def built_sizes(self) -> Mapping[str, Any] | None:
        """What `build_for` was given, or None before."""
        return None if self.wiring is None else self.wiring.sizes

    def make_convolution(self, **arguments: Any) -> Convolution:
        """Returns a new convolution, given the arguments that all convolutions take."""
        raise NotImplementedError

    def measure(self, graph: tfgnn.GraphTensor, **call_kwargs: Any) -> dict[str, Any]:
        """Returns the state widths of the node sets involved, and the ends and feature width of each edge set used."""
        tfgnn.check_scalar_graph_tensor(graph, type(self).__name__)
        edge_sets = {}
        for name, edges in graph.edge_sets.items():
            sender, receiver = map(edges.adjacency.node_set_name, (1 - self.receiver_tag, self.receiver_tag))
            is_wanted = self.node_set_names is None or receiver in self.node_set_names
            if self.has_convolution and is_wanted and not tfgnn.get_aux_type_prefix(name):
                feature = self.edge_feature_name
                width = _width(edges, f"edge set {name!r}", feature) if feature in edges.features else 0
                edge_sets[name] = {"sender": sender, "receiver": receiver, "width": width}
        if self.edge_feature_name and not any(self.edge_feature_name in e.features for e in graph.edge_sets.values()):
            raise ValueError(f"No edge set has a feature {self.edge_feature_name!r}. Change edge_feature_name.")
        receivers = {edges["receiver"] for edges in edge_sets.values()}
        if not self.has_convolution:
            receivers = {name for name in graph.node_sets if not tfgnn.get_aux_type_prefix(name)}
        if missing := set(self.node_set_names or ()) - receivers:
            raise ValueError(
                f"No edge set leads to {sorted(missing)} at receiver_tag={self.receiver_tag}."
                " Change the tag, or leave those out of node_set_names."
            )
        receivers = receivers if self.node_set_names is None else set(self.node_set_names)
        involved = receivers | {edges["sender"] for edges in edge_sets.values()}
        node_sets = {name: _width(graph.node_sets[name], f"node set {name!r}", tfgnn.HIDDEN_STATE) for name in involved}
        return {"receivers": sorted(receivers), "node_sets": node_sets, "edge_sets": edge_sets}

    def build_for(self, sizes: Mapping[str, Any]) -> None:
        """Makes the layers and their weights for what `measure` returned, unless they exist."""
        if self.wiring is not None:
            return
        with tf.init_scope():
            projections = {}
            for name in sorted({edges["sender"] for edges in sizes["edge_sets"].values()}):
                if self.projection_units and sizes["node_sets"][name]:
                    projections[name] = self._dense(sizes["node_sets"][name], self.projection_units)
            receivers = [self._make_receiver(name, sizes) for name in sizes["receivers"]]
        self.wiring = _Wiring(sizes, projections, receivers)
        # Keras finds layers in lists. Checkpoints go by their order here, which is that of the sets' names.
        self.projections = list(projections.values())
        self.convolutions = [conv for receiver in receivers for conv in receiver.convolutions.values()]
        self.denses = [dense for receiver in receivers for dense in receiver.denses]
        self.norms = [receiver.norm for receiver in receivers if receiver.norm is not None]
        for layer in (*self.projections, *self.convolutions, *self.denses, *self.norms):
            layer.trainable = self.trainable  # Keras 3 freezes only the layers that exist when that is set.

    @tf.autograph.experimental.do_not_convert
    def call(self, graph: tfgnn.GraphTensor, training: bool | None = False) -> tfgnn.GraphTensor:
        sizes = self.measure(graph)
        self.build_for(sizes)
        assert self.wiring is not None
        if sizes != self.wiring.sizes:
            raise ValueError(f"Layer {self.name!r} has weights for {self.wiring.sizes}, not {sizes}. Use a new layer.")

        def with_feature(feature: str, values: Mapping[str, tf.Tensor]) -> tfgnn.GraphTensor:
            node_sets = {name: {**graph.node_sets[name].features, feature: value} for name, value in values.items()}
            return graph.replace_features(node_sets=node_sets) if node_sets else graph

        states = {name: graph.node_sets[name][tfgnn.HIDDEN_STATE] for name in sizes["node_sets"]}
        senders = with_feature(
            _PROJECTED, {name: dense(states[name]) for name, dense in self.wiring.projections.items()}
        )
        updated = {}
        for receiver in self.wiring.receivers:
            pooled = [
                conv(senders, edge_set_name=name, training=training) for name, conv in receiver.convolutions.items()
            ]
            state = tf.cast(states[receiver.name], self.compute_dtype)
            updated[receiver.name] = self._next_state(receiver, state, pooled, training)
        return with_feature(tfgnn.HIDDEN_STATE, updated)

    def _next_state(
        self, receiver: _Receiver, state: tf.Tensor, pooled: Sequence[tf.Tensor], training: bool | None
    ) -> tf.Tensor:
        x = state
        if pooled:
            x = self.message_dropout(_combine(pooled, self.edge_set_combine_type), training=training)
            if self.own_state != "none":
                x = _combine([state, x], self.own_state)
        for dense in receiver.denses:
            x = dense(x)
        x = self.state_dropout(x if receiver.denses else self.activation(x), training=training)
        if self.next_state_type == "residual" and state.shape[1]:
            x += state
        if self.normalization_type == "batch":
            return receiver.norm(x, training=training)
        return x if receiver.norm is None else receiver.norm(x)

    def _make_receiver(self, name: str, sizes: Mapping[str, Any]) -> _Receiver:
        own_width, convolutions = sizes["node_sets"][name], {}
        if self.next_state_type == "residual" and own_width not in (0, self.units):
            raise ValueError(
                f"Node set {name!r} has states of width {own_width}, which cannot be added to units={self.units}."
                ' Pass next_state_type="dense" for this layer.'
            )
        for edge_set_name, edges in sorted(sizes["edge_sets"].items()):
            # A node set without a state yet has nothing to send but its edges' features.
            if edges["receiver"] == name and (sizes["node_sets"][edges["sender"]] or edges["width"]):
                convolutions[edge_set_name] = self._make_convolution(edges, sizes["node_sets"])
        width = own_width
        if convolutions:
            width = _combined_width([c.output_width for c in convolutions.values()], self.edge_set_combine_type)
            if self.own_state != "none":
                width = _combined_width([own_width, width], self.own_state)
        if not self.dense_layers and width != self.units:
            raise ValueError(
                f"Node set {name!r} would get states of width {width}. Pass that as units, or dense_layers=1."
            )
        denses = [
            self._dense(self.units if depth else width, self.units, self.activation, self.use_bias)
            for depth in range(self.dense_layers)
        ]
        return _Receiver(name, convolutions, denses, self._norm())

    def _make_convolution(self, edges: Mapping[str, Any], widths: Mapping[str, int]) -> Convolution:
        same_nodes, receiver = edges["sender"] == edges["receiver"], widths[edges["receiver"]]
        sender = widths[edges["sender"]] and (self.projection_units or widths[edges["sender"]])
        sender_feature = _PROJECTED if self.projection_units else tfgnn.HIDDEN_STATE
        convolution = self.make_convolution(
            receiver_tag=self.receiver_tag,
            receiver_feature=tfgnn.HIDDEN_STATE if receiver else None,
            sender_node_feature=sender_feature if sender else None,
            sender_edge_feature=self.edge_feature_name if edges["width"] else None,
            add_self_loops=self.add_self_loops and same_nodes,
            edge_dropout=self.edge_dropout_rate,
            **self._shared_arguments(),
        )
        same_states = bool(same_nodes and sender and not self.projection_units)
        sizes = {"sender": sender, "edge": edges["width"], "receiver": receiver, "same_states": same_states}
        with tf.name_scope(convolution.name):  # Keras 2 names weights by this scope, and .h5 files need distinct names.
            convolution.build_for(sizes)
        return convolution

    def _dense(self, width: int, units: int, activation: Any = None, use_bias: bool = False) -> Any:
        return _built(self.keras.layers.Dense(units, activation, use_bias, **self._shared_arguments()), width)

    def _norm(self) -> Any:
        if self.normalization_type == "layer":
            return _built(self.keras.layers.LayerNormalization(dtype=self.dtype_policy), self.units)
        if self.normalization_type == "batch":
            norm = self.keras.layers.BatchNormalization(
                momentum=self.batch_normalization_momentum,
                synchronized=tf.distribute.has_strategy(),
                dtype=self.dtype_policy,
            )
            return _built(norm, self.units)
        return None

    def _shared_arguments(self) -> dict[str, Any]:
        return {
            "kernel_initializer": fresh(self.kernel_initializer),
            "kernel_regularizer": self.keras.regularizers.L2(self.l2_regularization)
            if self.l2_regularization
            else None,
            "dtype": self.dtype_policy,
        }


@dataclasses.dataclass(frozen=True, eq=False)
class _Wiring:
    """A built update. A dataclass, because both Keras generations replace a dict attribute with a wrapper."""

    sizes: Mapping[str, Any]
    projections: Mapping[str, Any]  # By node set.
    receivers: Sequence[_Receiver]


def _built(layer: Any, width: int) -> Any:
    with tf.name_scope(layer.name):  # Keras 2 names weights by this scope.
        layer.build((None, width))
    return layer


def _width(piece: Any, where: str, feature: Any) -> int:
    state = piece.features.get(feature)
    if not isinstance(state, tf.Tensor) or state.shape.rank != 2 or state.shape[1] is None:
        raise ValueError(
            f"There is no dense [items, width] feature {feature!r} on {where}, which has {sorted(piece.features)}."
            " Set it first, with tfgnn.keras.layers.MapFeatures or keras3.InitialStates."
        )
    return state.shape[1]


def _combined_width(widths: Sequence[int], how: str) -> int:
    return sum(widths) if how == "concat" else max(widths)


def _combine(values: Sequence[tf.Tensor], how: str) -> tf.Tensor:
    if len(values) == 1:
        return values[0]
    if how == "concat":
        return tf.concat(values, 1)
    width = max(x.shape[1] for x in values)
    return tf.add_n([x if x.shape[1] == width else tf.pad(x, [[0, 0], [0, width - x.shape[1]]]) for x in values])
