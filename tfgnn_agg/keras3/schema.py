"""A GraphTensorSpec as JSON data, and a GraphTensor as named plain tensors: the forms that Keras 3 can store."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

_Path = tuple[Any, ...]  # The kind of piece, its name, then the field.


def to_config(spec: tfgnn.GraphTensorSpec) -> dict[str, Any]:
    """Describes a spec, apart from its sizes. TF-GNN's own GraphSchema cannot describe a merged batch."""

    def features(piece: Any) -> list[dict[str, Any]]:
        return [
            {"name": name, "dtype": f.dtype.name, "shape": f.shape[1:].as_list(), "ragged_rank": _ragged_rank(f)}
            for name, f in sorted(piece.features_spec.items())
        ]

    return {
        "indices_dtype": spec.indices_dtype.name,
        "row_splits_dtype": spec.row_splits_dtype.name,
        "context": features(spec.context_spec),
        "node_sets": [{"name": name, "features": features(s)} for name, s in sorted(spec.node_sets_spec.items())],
        "edge_sets": [
            {
                "name": name,
                "features": features(s),
                "ends": [s.adjacency_spec.source_name, s.adjacency_spec.target_name],
            }
            for name, s in sorted(spec.edge_sets_spec.items())
        ],
    }


def from_config(config: Mapping[str, Any]) -> tfgnn.GraphTensorSpec:
    """Returns the spec that `to_config` described, with any number of components, nodes and edges."""
    index = tf.TensorSpec([None], config["indices_dtype"])

    def feature(name: str, dtype: str, shape: list[int | None], ragged_rank: int) -> tf.TypeSpec:
        if ragged_rank:
            return tf.RaggedTensorSpec([None, *shape], dtype, ragged_rank, config["row_splits_dtype"])
        return tf.TensorSpec([None, *shape], dtype)

    def fields(features: list[dict[str, Any]]) -> dict[str, Any]:
        return {"sizes_spec": index, "features_spec": {f["name"]: feature(**f) for f in features}}

    return tfgnn.GraphTensorSpec.from_piece_specs(
        tfgnn.ContextSpec.from_field_specs(**fields(config["context"])),
        {s["name"]: tfgnn.NodeSetSpec.from_field_specs(**fields(s["features"])) for s in config["node_sets"]},
        {
            s["name"]: tfgnn.EdgeSetSpec.from_field_specs(
                adjacency_spec=tfgnn.AdjacencySpec.from_incident_node_sets(*s["ends"], index), **fields(s["features"])
            )
            for s in config["edge_sets"]
        },
    )


def check_merged(graph: tfgnn.GraphTensor | tfgnn.GraphTensorSpec) -> None:
    if not isinstance(graph, tfgnn.GraphTensor | tfgnn.GraphTensorSpec):
        raise TypeError(f"Got {type(graph).__name__} where a graph belongs. Pass a tfgnn.GraphTensor or its spec.")
    tfgnn.check_scalar_graph_tensor(graph, "The model")


class Flattener:
    """Turns graphs of one schema into plain tensors, and back.

    Attributes:
        spec: The schema, with any number of components, nodes and edges.
        names: The name of each tensor, by its path: the kind of piece, its name, then the field.
        signature: The spec of each tensor, under a name that a SavedModel accepts: `SET_sizes`, `SET_source`,
            `SET_target` and `SET_FEATURE`, or for a ragged feature `SET_FEATURE_values` and `SET_FEATURE_lengths_1`.
    """

    def __init__(self, spec: tfgnn.GraphTensorSpec) -> None:
        check_merged(spec)
        self.spec = from_config(to_config(spec))
        self.signature: dict[str, tf.TensorSpec] = {}
        self.names: dict[_Path, str] = {}
        for path, tensor_spec in self._tensor_specs():
            name = re.sub("[^a-z0-9]+", "_", "_".join(path[1:]).lower()).strip("_")
            name = name if name[:1].isalpha() else f"{path[0]}_{name}"
            while name in self.signature:
                name += "_"
            self.names[path] = name
            self.signature[name] = tf.TensorSpec(tensor_spec.shape, tensor_spec.dtype, name)

    def check(self, graph: tfgnn.GraphTensor) -> None:
        """Fails unless the graph has all that the schema has. It may have more."""
        check_merged(graph)
        found = dict(_pieces(graph.spec))
        for (kind, name), expected in _pieces(self.spec):
            where = "the context" if kind == "context" else f"{kind} set {name!r}"
            if (kind, name) not in found:
                raise ValueError(f"The graph lacks {where}. Pass a graph that matches the model's graph_spec.")
            actual = found[kind, name]
            if kind == "edge" and _ends(actual) != _ends(expected):
                raise ValueError(f"In the graph, {where} joins {_ends(actual)}. The model needs {_ends(expected)}.")
            for feature, wanted in expected.features_spec.items():
                given = actual.features_spec.get(feature)
                if given is None or _describe(given) != _describe(wanted):
                    raise ValueError(
                        f"Feature {feature!r} of {where} is {'missing' if given is None else _describe(given)}."
                        f" Pass it as {_describe(wanted)}, as in the model's graph_spec."
                    )

    def flatten(self, graph: tfgnn.GraphTensor) -> dict[str, tf.Tensor]:
        self.check(graph)
        pieces = {"context": {"context": graph.context}, "node": graph.node_sets, "edge": graph.edge_sets}
        tensors = {}
        for (kind, set_name), spec in _pieces(self.spec):
            piece = pieces[kind][set_name]
            fields: dict[_Path, tf.Tensor] = {("#sizes",): piece.sizes}
            if kind == "edge":
                fields |= {("#source",): piece.adjacency.source, ("#target",): piece.adjacency.target}
            for feature, feature_spec in spec.features_spec.items():
                value = piece[feature]
                parts = [value.flat_values, *value.nested_row_lengths()] if _ragged_rank(feature_spec) else [value]
                fields |= zip(_parts(feature, feature_spec), parts, strict=True)
            for field, value in fields.items():
                if name := self.names.get((kind, set_name, *field)):
                    dtype = self.signature[name].dtype  # Indices may be of the other type, and must not wrap around.
                    tensors[name] = value if value.dtype == dtype else tf.saturate_cast(value, dtype)
        return tensors

    def unflatten(self, tensors: Mapping[str, tf.Tensor]) -> tfgnn.GraphTensor:
        sets: dict[str, dict[str, Any]] = {"context": {}, "node": {}, "edge": {}}
        values = {path: tf.convert_to_tensor(tensors[name]) for path, name in self.names.items()}
        for (kind, name), spec in _pieces(self.spec):
            features = {}
            for feature, feature_spec in spec.features_spec.items():
                flat, *lengths = (values[kind, name, *part] for part in _parts(feature, feature_spec))
                features[feature] = tf.RaggedTensor.from_nested_row_lengths(flat, lengths, validate=False)
            if kind == "context":
                sets[kind] = features
            elif kind == "node":
                sets[kind][name] = tfgnn.NodeSet.from_fields(features=features, sizes=values[kind, name, "#sizes"])
            else:
                ends = zip(_ends(spec), (values[kind, name, "#source"], values[kind, name, "#target"]), strict=True)
                sets[kind][name] = tfgnn.EdgeSet.from_fields(
                    features=features, sizes=values[kind, name, "#sizes"], adjacency=tfgnn.Adjacency.from_indices(*ends)
                )
        context = tfgnn.Context.from_fields(
            features=sets["context"], sizes=tf.ones_like(next(iter(sets["node"].values())).sizes)
        )
        return tfgnn.GraphTensor.from_pieces(context, sets["node"], sets["edge"])

    def _tensor_specs(self) -> Iterator[tuple[_Path, tf.TensorSpec]]:
        for (kind, name), spec in _pieces(self.spec):
            for field in {"context": (), "node": ("#sizes",), "edge": ("#sizes", "#source", "#target")}[kind]:
                yield (kind, name, field), spec.sizes_spec
            for feature, f in sorted(spec.features_spec.items()):
                flat, *lengths = _parts(feature, f)
                yield (kind, name, *flat), tf.TensorSpec([None, *f.shape[1 + len(lengths) :]], f.dtype)
                for part in lengths:
                    yield (kind, name, *part), tf.TensorSpec([None], f.row_splits_dtype)


def _pieces(spec: tfgnn.GraphTensorSpec) -> Iterator[tuple[tuple[str, str], Any]]:
    yield ("context", "context"), spec.context_spec
    for kind, sets in (("node", spec.node_sets_spec), ("edge", spec.edge_sets_spec)):
        for name in sorted(sets):
            yield (kind, name), sets[name]


def _parts(feature: str, spec: tf.TypeSpec) -> list[tuple[str, ...]]:
    if rank := _ragged_rank(spec):
        return [(feature, "values"), *((feature, f"lengths_{axis + 1}") for axis in range(rank))]
    return [(feature,)]


def _ragged_rank(spec: tf.TypeSpec) -> int:
    return getattr(spec, "ragged_rank", 0)


def _ends(spec: tfgnn.EdgeSetSpec) -> tuple[str, str]:
    return spec.adjacency_spec.source_name, spec.adjacency_spec.target_name


def _describe(spec: Any) -> str:
    rank = _ragged_rank(spec)
    return f"{spec.dtype.name} [{', '.join(['items', *['ragged'] * rank, *map(str, spec.shape[1 + rank :])])}]"
