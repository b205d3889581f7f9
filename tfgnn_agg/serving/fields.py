"""A GraphTensor as flat arrays, under the keys that TF-GNN gives them in a `tf.train.Example`."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.encoding import Encoding, Sparse
from tfgnn_agg.errors import InputError

Arrays = dict[str, tf.Tensor]  # By key.

CONTEXT = "context/"
ENDS = {tfgnn.SOURCE: tfgnn.SOURCE_NAME, tfgnn.TARGET: tfgnn.TARGET_NAME}


def node_prefix(node_set: str) -> str:
    return f"nodes/{node_set}."


def edge_prefix(edge_set: str) -> str:
    return f"edges/{edge_set}."


def lengths_key(key: str) -> str:
    """Returns where a ragged feature keeps its row lengths."""
    return f"{key}.d1"


@dataclasses.dataclass(frozen=True)
class Field:
    """A feature, or one end of an edge set: an array with a row for each node, edge or graph.

    Attributes:
        prefix: The start of the keys of its node set, edge set or context.
        name: Its name there.
        spec: Its type. A ragged field is stored as its values, with `lengths_key` beside them.
        points_into: For an end of the edges, the prefix of the node set that it indexes.
    """

    prefix: str
    name: str
    spec: tf.TensorSpec | tf.RaggedTensorSpec
    points_into: str | None = None

    @property
    def key(self) -> str:
        return self.prefix + self.name

    @property
    def is_ragged(self) -> bool:
        return isinstance(self.spec, tf.RaggedTensorSpec)

    @property
    def item_shape(self) -> list[int]:
        """The shape of one row, or of one value of a ragged row."""
        return self.spec.shape[2 if self.is_ragged else 1 :].as_list()


@dataclasses.dataclass(frozen=True)
class Bag:
    """A bag of words: two ragged fields that together stand for an `[items, width]` matrix."""

    prefix: str
    name: str
    width: int

    def key(self, part: Literal["indices", "values"]) -> str:
        return f"{self.prefix}{self.name}_{part}"


def _pieces(graph: Any) -> Iterator[tuple[str, Any]]:
    """Yields the prefix of each piece of a GraphTensor or of its spec, and the piece."""
    suffix = "_spec" if isinstance(graph, tfgnn.GraphTensorSpec) else ""
    yield from ((node_prefix(name), piece) for name, piece in sorted(getattr(graph, f"node_sets{suffix}").items()))
    yield from ((edge_prefix(name), piece) for name, piece in sorted(getattr(graph, f"edge_sets{suffix}").items()))
    yield CONTEXT, getattr(graph, f"context{suffix}")


def size_key(prefix: str) -> str:
    return prefix + tfgnn.SIZE_NAME


def set_prefixes(spec: tfgnn.GraphTensorSpec) -> list[str]:
    """Returns the prefixes of the node sets, then of the edge sets."""
    return [prefix for prefix, _ in _pieces(spec) if prefix != CONTEXT]


def list_fields(spec: tfgnn.GraphTensorSpec) -> list[Field]:
    fields = []
    for prefix, piece in _pieces(spec):
        if isinstance(piece, tfgnn.EdgeSetSpec):
            adjacency = piece.adjacency_spec
            for tag, name in ENDS.items():
                fields.append(Field(prefix, name, adjacency[tag], node_prefix(adjacency.node_set_name(tag))))
        fields += [Field(prefix, name, feature) for name, feature in sorted(piece.features_spec.items())]
    for field in fields:
        if field.is_ragged and (field.spec.ragged_rank > 1 or field.spec.shape[1] is not None):
            raise InputError(
                f"Feature {field.key} has shape {field.spec.shape} and {field.spec.ragged_rank} ragged dimensions. "
                "Only the second dimension of an exported feature can be ragged: flatten the others."
            )
    return fields


def list_bags(encoding: Encoding | None) -> list[Bag]:
    if encoding is None:
        return []
    sets = {node_prefix(name): features for name, features in encoding.node_sets.items()}
    sets |= {edge_prefix(name): features for name, features in encoding.edge_sets.items()}
    return [
        Bag(prefix, f.name, f.width) for prefix, features in sets.items() for f in features if isinstance(f, Sparse)
    ]


def array_specs(spec: tfgnn.GraphTensorSpec) -> dict[str, tf.TensorSpec]:
    """Returns the types of the arrays that `to_graph` takes, for any number of graphs, nodes and edges."""
    specs = {size_key(prefix): tf.TensorSpec([None], spec.indices_dtype) for prefix in set_prefixes(spec)}
    for field in list_fields(spec):
        specs[field.key] = tf.TensorSpec([None, *field.item_shape], field.spec.dtype)
        if field.is_ragged:
            specs[lengths_key(field.key)] = tf.TensorSpec([None], field.spec.row_splits_dtype)
    return specs


def to_graph(spec: tfgnn.GraphTensorSpec, arrays: Mapping[str, tf.Tensor]) -> tfgnn.GraphTensor:
    """Returns a scalar GraphTensor with a component for each graph. Checks nothing."""

    def read(key: str) -> tfgnn.Field:
        if lengths_key(key) in arrays:
            return tf.RaggedTensor.from_row_lengths(arrays[key], arrays[lengths_key(key)], validate=False)
        return arrays[key]

    def contents(prefix: str, piece: Any) -> dict[str, Any]:
        features = {name: read(prefix + name) for name in piece.features_spec}
        return {"features": features, "sizes": arrays.get(size_key(prefix))}

    def edge_set(prefix: str, piece: tfgnn.EdgeSetSpec) -> tfgnn.EdgeSet:
        ends = [(piece.adjacency_spec.node_set_name(tag), arrays[prefix + name]) for tag, name in ENDS.items()]
        return tfgnn.EdgeSet.from_fields(adjacency=tfgnn.Adjacency.from_indices(*ends), **contents(prefix, piece))

    return tfgnn.GraphTensor.from_pieces(
        context=tfgnn.Context.from_fields(**contents(CONTEXT, spec.context_spec)),
        node_sets={
            name: tfgnn.NodeSet.from_fields(**contents(node_prefix(name), piece))
            for name, piece in spec.node_sets_spec.items()
        },
        edge_sets={name: edge_set(edge_prefix(name), piece) for name, piece in spec.edge_sets_spec.items()},
    )


def to_arrays(graph: tfgnn.GraphTensor) -> Arrays:
    """The inverse of `to_graph`."""
    arrays = {}
    for prefix, piece in _pieces(graph):
        arrays[size_key(prefix)] = piece.sizes
        if isinstance(piece, tfgnn.EdgeSet):
            arrays |= {prefix + name: piece.adjacency[tag] for tag, name in ENDS.items()}
        for name, feature in piece.features.items():
            if isinstance(feature, tf.RaggedTensor):
                arrays[lengths_key(prefix + name)], feature = feature.row_lengths(), feature.values
            arrays[prefix + name] = feature
    return arrays
