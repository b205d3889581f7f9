"""A GraphTensor as flat arrays, under the keys that TF-GNN gives them in a `tf.train.Example`."""

import dataclasses
from typing import Literal

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg.encoding import Encoding, Sparse
from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.schema import Flattener

Arrays = dict[str, tf.Tensor]  # By key.

CONTEXT = "context/"


def prefix_of(kind: str, set_name: str) -> str:
    """Returns how the keys of a "node" set, an "edge" set or the "context" start."""
    return CONTEXT if kind == "context" else f"{kind}s/{set_name}."


def size_key(prefix: str) -> str:
    return prefix + tfgnn.SIZE_NAME


def lengths_key(key: str) -> str:
    """Returns where a ragged feature keeps its row lengths."""
    return f"{key}.d1"


@dataclasses.dataclass(frozen=True)
class Field:
    """A feature, or one end of an edge set: an array with a row for each node, edge or graph.

    Attributes:
        prefix: The start of the keys of its node set, edge set or context.
        name: Its name there.
        spec: The type of the array, or of a ragged feature's values.
        is_ragged: Whether it has row lengths beside it, under `lengths_key`.
        points_into: For an end of the edges, the prefix of the node set that it indexes.
    """

    prefix: str
    name: str
    spec: tf.TensorSpec
    is_ragged: bool = False
    points_into: str | None = None

    @property
    def key(self) -> str:
        return self.prefix + self.name

    @property
    def item_shape(self) -> list[int]:
        return self.spec.shape[1:].as_list()


@dataclasses.dataclass(frozen=True)
class Bag:
    """A bag of words: two ragged fields that together stand for an `[items, width]` matrix."""

    prefix: str
    name: str
    width: int

    def key(self, part: Literal["indices", "values"]) -> str:
        return f"{self.prefix}{self.name}_{part}"


def list_bags(encoding: Encoding) -> list[Bag]:
    return [
        Bag(prefix_of(kind, name), feature.name, feature.width)
        for kind, sets in (("node", encoding.node_sets), ("edge", encoding.edge_sets))
        for name, features in sets.items()
        for feature in features
        if isinstance(feature, Sparse)
    ]


class Schema:
    """The arrays of graphs of one type, for any number of graphs, nodes and edges.

    Attributes:
        prefixes: Those of the node sets, then of the edge sets.
        fields: The features and the ends of the edges.
        specs: The type of each array, sizes and row lengths included, by key.
    """

    def __init__(self, spec: tfgnn.GraphTensorSpec):
        self._flattener = Flattener(spec)
        self._names: dict[str, str] = {}  # The flattener's, by key.
        self.prefixes: list[str] = []
        self.fields: list[Field] = []
        for (kind, set_name, name, *part), flat_name in self._flattener.names.items():
            prefix = prefix_of(kind, set_name)
            key = prefix + name
            if name == "#sizes":
                key = size_key(prefix)
                self.prefixes.append(prefix)
            elif part == ["lengths_1"]:
                key = lengths_key(key)
            elif part in ([], ["values"]):
                tag = {tfgnn.SOURCE_NAME: tfgnn.SOURCE, tfgnn.TARGET_NAME: tfgnn.TARGET}.get(name)
                nodes = None if tag is None else spec.edge_sets_spec[set_name].adjacency_spec.node_set_name(tag)
                points_into = None if nodes is None else prefix_of("node", nodes)
                self.fields.append(Field(prefix, name, self._flattener.signature[flat_name], bool(part), points_into))
            else:
                raise InputError(f"{key} has several ragged dimensions, and an export takes one. Flatten the others.")
            self._names[key] = flat_name
        self.specs = {key: self._flattener.signature[flat_name] for key, flat_name in self._names.items()}

    def to_graph(self, arrays: Arrays) -> tfgnn.GraphTensor:
        """Returns a scalar GraphTensor with a component for each graph. Checks nothing."""
        return self._flattener.unflatten({flat_name: arrays[key] for key, flat_name in self._names.items()})

    def to_arrays(self, graph: tfgnn.GraphTensor) -> Arrays:
        tensors = self._flattener.flatten(graph)
        return {key: tensors[flat_name] for key, flat_name in self._names.items()}
