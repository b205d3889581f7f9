"""From a preset to the stages of a model."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import keras
import tensorflow_gnn as tfgnn

from tfgnn_agg.encoding import Encoding, Feature, Sparse
from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3 import baselines
from tfgnn_agg.keras3.convs import GOATConv, MaskConv
from tfgnn_agg.keras3.hops import fan_out_at
from tfgnn_agg.keras3.initial_states import InitialStates
from tfgnn_agg.keras3.model import GraphModel
from tfgnn_agg.keras3.presets.settings import Preset
from tfgnn_agg.keras3.propagation import KeepStates, PageRankStep
from tfgnn_agg.keras3.readouts import GraphReadout, NodeReadout
from tfgnn_agg.keras3.updates import GraphUpdate
from tfgnn_agg.task import Task


def build_model(
    preset: Preset,
    graph_spec: tfgnn.GraphTensorSpec,
    encoding: Encoding,
    task: Task,
    fan_out: Sequence[int] | None = None,
) -> GraphModel:
    """Returns an uncompiled model on raw features, under the current strategy and dtype policy.

    Its output is float32: a logit for each class, or one value in the target's own units. Each stage between the
    first and the readout reaches one hop at most. Give the `fan_out` of any samples that it is to train on: GOAT,
    which would misread larger neighbourhoods, then keeps to it on every graph.
    """
    parts = _Parts(preset, graph_spec, encoding, task, fan_out)
    if preset.name == "goat-paper":
        stages = _goat_paper(parts)
    elif preset.name == "mask-paper":
        stages = _mask_paper_for_nodes(parts) if task.level == "node" else _mask_paper_for_graphs(parts)
    else:
        stages = _general(parts)
    if not task.is_classification:
        stages.append(keras.layers.Rescaling(encoding.target_scale, encoding.target_mean, dtype="float32"))
    return GraphModel(graph_spec, stages, consistency=preset.consistency, name=preset.name.replace("-", "_"))


def _general(parts: "_Parts") -> list[keras.Layer]:
    """A linear map of the features, `depth` updates, PageRank steps, the readout and a head."""
    preset = parts.preset
    stages = [parts.initial_states(preset.depth, preset.units, with_edges=preset.name != "mlp"), *parts.keep(0)]
    for done in range(1, preset.depth + 1):
        stages += [parts.update(preset.name, preset.depth - done, dropout=preset.dropout), *parts.keep(done)]
    return [*stages, *parts.page_rank(), parts.readout(), *parts.head()]


def _mask_paper_for_nodes(parts: "_Parts") -> list[keras.Layer]:
    """A GCN layer, whose `W` is the first stage's, then a mask layer to the outputs."""
    gcn: dict[str, Any] = {
        "own_state": "none",
        "dense_layers": 0,
        "add_self_loops": True,
        "dropout": parts.preset.dropout,
    }
    return [
        parts.initial_states(2, parts.preset.units),
        parts.update("gcn", 1, **gcn),
        parts.update(parts.preset.paper_convolution, 0, **parts.output_layer()),
        parts.readout(),
    ]


def _mask_paper_for_graphs(parts: "_Parts") -> list[keras.Layer]:
    """GIN with the masked sum, which starts from the encoded features themselves unless they are bags of words."""
    preset = parts.preset
    has_words = any(isinstance(f, Sparse) for features in parts.encoding.node_sets.values() for f in features)
    stages = [parts.initial_states(preset.depth, preset.units if has_words else None), *parts.keep(0)]
    mlp: dict[str, Any] = {"dense_layers": 2, "use_bias": True}
    for done in range(1, preset.depth + 1):
        stages += [parts.update(preset.paper_convolution, preset.depth - done, **mlp), *parts.keep(done)]
    return [*stages, parts.readout(), keras.layers.Dropout(preset.dropout), *parts.head()]


def _goat_paper(parts: "_Parts") -> list[keras.Layer]:
    """A GOAT layer, whose `W` is the first stage's, then a one-head GAT layer: for nodes, to the outputs."""
    for_nodes = parts.task.level == "node"
    return [
        parts.initial_states(2, parts.preset.units),
        parts.update("goat-paper", 1, dense_layers=0, dropout=parts.preset.dropout),
        parts.update("gat", 0, num_heads=1, dense_layers=0, **(parts.output_layer() if for_nodes else {})),
        parts.readout(),
        *([] if for_nodes else parts.head()),
    ]


def _convolution(name: str, preset: Preset) -> tuple[Any, dict[str, Any]]:
    """Returns a convolution's class and its own arguments."""
    units = {"units": preset.units}
    heads = {"num_heads": preset.num_heads, "per_head_channels": preset.units // preset.num_heads}
    goat = heads | {
        name: getattr(preset, name) for name in ("cell", "scoring", "order", "degree_scaling", "max_neighbors")
    }
    mask = {
        "reduce_type": preset.reduce_type,
        "activation": preset.mask_activation,
        "hidden_units": [preset.units] * preset.mask_hidden_layers,
        "pair_features": preset.pair_features.split("|") if preset.pair_features else [],
        "mask_dropout": preset.mask_dropout,
        "use_bias": preset.name != "mask-paper",
    }
    convolutions: dict[str, tuple[Any, dict[str, Any]]] = {
        "mask": (MaskConv, mask),
        "mask-constant": (MaskConv, mask | {"constant_mask": True}),
        "goat": (GOATConv, goat),
        "goat-random": (GOATConv, goat | {"order": "random"}),
        "goat-paper": (GOATConv, goat | {"transform_inputs": False}),
        "mlp": (None, {}),
        "max": (baselines.MaxConv, {}),
        "gcn": (baselines.GCNConv, {}),
        "gat": (baselines.GATConv, heads),
        "sage-mean": (baselines.SAGEMeanConv, {}),
        "sage-max": (baselines.SAGEMaxConv, units),
        "sage-lstm": (baselines.SAGELSTMConv, units),
        "gin": (baselines.GINConv, units),
        "pna": (baselines.PNAConv, units),
        "lgcl": (baselines.LGCLConv, units),
    }
    if "num_heads" in convolutions[name][1] and preset.units % preset.num_heads:
        raise InputError(
            f"units={preset.units} cannot be shared by num_heads={preset.num_heads}. Use a multiple of it."
        )
    return convolutions[name]


@dataclasses.dataclass(frozen=True)
class _Parts:
    """Makes the stages that the layouts are put together from."""

    preset: Preset
    spec: tfgnn.GraphTensorSpec
    encoding: Encoding
    task: Task
    fan_out: Sequence[int] | None

    def __post_init__(self) -> None:
        if self.preset.name != "mlp" and not self._edge_sets_into(self._needed(0)):
            raise InputError(
                f"No edge set has its target in {sorted(self._needed(0))}, so there is nothing to aggregate."
                " Add the reverse edges, or use the model mlp."
            )

    @property
    def _is_paper(self) -> bool:
        """The papers' formulas have neither biases nor edge features."""
        return self.preset.name.endswith("-paper")

    @property
    def _num_outputs(self) -> int:
        return len(self.task.class_names) or 1

    def _edge_sets_into(self, node_sets: Collection[str]) -> dict[str, tuple[str, str]]:
        return {
            name: (edges.adjacency_spec.source_name, edges.adjacency_spec.target_name)
            for name, edges in self.spec.edge_sets_spec.items()
            if edges.adjacency_spec.target_name in node_sets and not tfgnn.get_aux_type_prefix(name)
        }

    def _needed(self, hops: int) -> set[str]:
        """Returns the node sets that reach the readout within so many hops. Weights for others would never train."""
        needed = {self.task.node_set}
        if self.task.level == "graph":
            needed = {name for name in self.spec.node_sets_spec if not tfgnn.get_aux_type_prefix(name)}
        for _ in range(0 if self.preset.name == "mlp" else hops):
            needed |= {source for source, _ in self._edge_sets_into(needed).values()}
        return needed

    def _node_features(self, node_set: str) -> tuple[Feature, ...]:
        return tuple(
            dataclasses.replace(f, normalize=False) if isinstance(f, Sparse) and not self.preset.normalize_words else f
            for f in self.encoding.node_sets.get(node_set, ())
        )

    def _edge_features(self, hops: int) -> dict[str, Any]:
        used = self._edge_sets_into(self._needed(hops))
        return {} if self._is_paper else {name: f for name, f in self.encoding.edge_sets.items() if f and name in used}

    def initial_states(self, hops: int, units: int | None, with_edges: bool = True) -> InitialStates:
        node_sets = {name: self._node_features(name) for name in sorted(self._needed(hops))}
        return InitialStates(
            Encoding(node_sets, self._edge_features(hops - 1) if with_edges else {}),
            units=units,
            dropout_rate=self.preset.input_dropout,
            word_dropout_rate=self.preset.word_dropout,
            use_bias=not self._is_paper,
            l2_regularization=self.preset.l2 if self.preset.input_l2 is None else self.preset.input_l2,
        )

    def update(self, convolution: str, hops_left: int, *, dropout: float = 0.0, **changes: Any) -> GraphUpdate:
        """Returns an update as the preset describes it. `changes` are the preset's fields or the update's arguments."""
        fields = {field.name for field in dataclasses.fields(Preset)}
        preset = dataclasses.replace(self.preset, **{name: x for name, x in changes.items() if name in fields})
        receivers, has_edge_features = self._needed(hops_left), False
        if convolution != "mlp":
            has_edge_features = bool(self._edge_features(hops_left))
            receivers = {target for _, target in self._edge_sets_into(receivers).values()}
        arguments = {
            "units": preset.units,
            "receiver_tag": tfgnn.TARGET,
            "node_set_names": receivers,
            "edge_feature_name": tfgnn.HIDDEN_STATE if has_edge_features else None,
            "state_dropout_rate": dropout,
            "message_dropout_rate": 0.0,
            "edge_dropout_rate": preset.edge_dropout,
            "l2_regularization": preset.l2,
            "normalization_type": preset.normalization,
            "batch_normalization_momentum": 0.9,  # PyTorch's. At 0.99, the statistics lag by a hundred full batches.
            "next_state_type": "residual" if preset.skip else "dense",
            "edge_set_combine_type": "concat" if preset.own_state == "concat" else "sum",
            "add_self_loops": preset.add_self_loops,
            "own_state": preset.own_state,
            "activation": preset.activation,
            "use_bias": not self._is_paper,
        }
        arguments |= {name: x for name, x in changes.items() if name not in fields}
        layer, own_arguments = _convolution(convolution, preset)
        if self.fan_out and layer is GOATConv:
            hop = hops_left + (preset.propagation_steps if self._page_rank_edge_sets else 0)
            own_arguments = own_arguments | {"fan_out": fan_out_at(self.fan_out, hop)}
        return GraphUpdate(layer, own_arguments, **arguments)

    def output_layer(self) -> dict[str, Any]:
        """Returns the changes that make an update give the scores."""
        return {"units": self._num_outputs, "activation": "linear", "dtype": "float32"}

    def keep(self, done: int) -> list[keras.Layer]:
        """Returns what saves the states after `done` updates for jumping knowledge. The last need no saving."""
        return [KeepStates(f"state_{done}")] if self.preset.jumping_knowledge and done < self.preset.depth else []

    @property
    def _page_rank_edge_sets(self) -> list[str]:
        if self.preset.name == "mlp" or self._is_paper or not self.preset.propagation_steps:
            return []
        return sorted(name for name, ends in self._edge_sets_into(self._needed(0)).items() if ends[0] == ends[1])

    def page_rank(self) -> list[keras.Layer]:
        if not (within := self._page_rank_edge_sets):
            return []
        steps = range(self.preset.propagation_steps)
        return [
            KeepStates("origin"),
            *(PageRankStep("origin", edge_set_names=within, teleport=self.preset.teleport) for _ in steps),
        ]

    def readout(self) -> keras.Layer:
        kept = [f"state_{done}" for done in range(self.preset.depth)] if self.preset.jumping_knowledge else []
        names = [*kept, tfgnn.HIDDEN_STATE]
        if self.task.level == "node":
            return NodeReadout(self.task.node_set, feature_names=names)
        return GraphReadout(self.preset.readout, node_set_names=sorted(self._needed(0)), feature_names=names)

    def head(self) -> list[keras.Layer]:
        preset = self.preset
        regularizer = keras.regularizers.L2(preset.l2) if preset.l2 else None
        return [
            *(
                keras.layers.Dense(preset.units, preset.activation, kernel_regularizer=regularizer)
                for _ in range(preset.head_layers)
            ),
            keras.layers.Dense(self._num_outputs, kernel_regularizer=regularizer, dtype="float32"),
        ]
