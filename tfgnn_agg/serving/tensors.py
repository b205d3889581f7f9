"""Requests to `tensors`: one graph as plain arrays, which a JSON client can write without TensorFlow."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

import tensorflow as tf

from tfgnn_agg import ops
from tfgnn_agg.ops import checked
from tfgnn_agg.serving.checks import checked_count, checked_numbers
from tfgnn_agg.serving.fields import CONTEXT, Arrays, Bag, Field, lengths_key, size_key


class TensorInputs:
    """The inputs of the signature for one schema, and the way between them and a graph's arrays.

    A bag of words is one dense matrix. A node set with no features to count is given by its size.
    """

    def __init__(self, prefixes: Sequence[str], fields: Sequence[Field], bags: Sequence[Bag]):
        parts = {bag.key(part) for bag in bags for part in ("indices", "values")}
        self._prefixes = prefixes
        self._bags = {bag.prefix + bag.name: bag for bag in bags}
        self._fields = [field for field in fields if field.key not in parts]
        self._fields += [Field(bag.prefix, bag.name, tf.TensorSpec([None, bag.width])) for bag in bags]
        self._bare = [prefix for prefix in prefixes if all(field.prefix != prefix for field in self._fields)]
        self._names = _unique(self._propose_names())

    def specs(self) -> dict[str, tf.TensorSpec]:
        """Returns the type of each input, by name."""
        specs = {size_key(prefix): tf.TensorSpec([], tf.int32) for prefix in self._bare}
        for field in self._fields:
            dtype = tf.int32 if field.points_into else tf.float32 if field.spec.dtype.is_floating else field.spec.dtype
            # JSON writes a matrix with no rows as [], so the rank of whatever may be empty stays open.
            may_be_empty = field.item_shape and (field.is_ragged or field.prefix.startswith("edges/"))
            specs[field.key] = tf.TensorSpec(None if may_be_empty else [None, *field.item_shape], dtype)
            if field.is_ragged:
                specs[lengths_key(field.key)] = tf.TensorSpec([None], tf.int32)
        return {self._names[key]: tf.TensorSpec.from_spec(spec, self._names[key]) for key, spec in specs.items()}

    def read(self, inputs: Mapping[str, tf.Tensor]) -> Arrays:
        """Returns the checked arrays of a request."""
        given = {key: inputs[name] for key, name in self._names.items()}
        sizes = {CONTEXT: tf.constant(1)}
        for prefix in self._bare:
            sizes[prefix] = checked_count(given[size_key(prefix)], self._names[size_key(prefix)])

        arrays = {}
        for field in self._fields:
            first = lengths_key(field.key) if field.is_ragged else field.key
            if field.prefix not in sizes:
                sizes[field.prefix] = tf.shape(given[first])[0]
            rows = sizes[field.prefix]
            if field.is_ragged:
                arrays[first] = checked_count(self._shaped(given, first, rows, []), self._names[first])
                rows = tf.reduce_sum(arrays[first])
            arrays[field.key] = self._shaped(given, field.key, rows, field.item_shape)

        for field in self._fields:
            name = self._names[field.key]
            if field.points_into:
                message = f"{name} names a node that the request lacks. Number the nodes from 0."
                arrays[field.key] = ops.in_range(arrays[field.key], sizes[field.points_into], message)
            elif field.key in self._bags:
                arrays |= _sparsify(self._bags[field.key], arrays.pop(field.key), name)
            else:
                arrays[field.key] = checked_numbers(arrays[field.key], name, allow_nan=not field.is_ragged)
        return arrays | {size_key(prefix): tf.reshape(sizes[prefix], [1]) for prefix in self._prefixes}

    def write(self, arrays: Arrays) -> dict[str, tf.Tensor]:
        """Returns the request for a graph's arrays."""
        given = arrays | {key: _densify(bag, arrays) for key, bag in self._bags.items()}
        given |= {size_key(prefix): tf.reduce_sum(arrays[size_key(prefix)]) for prefix in self._bare}
        specs = self.specs()
        return {name: tf.cast(given[key], specs[name].dtype) for key, name in self._names.items()}

    def _shaped(self, given: Arrays, key: str, rows: tf.Tensor, item_shape: list[int]) -> tf.Tensor:
        # The model server does not hold inputs to their declared shapes, and a width of 1 would be broadcast.
        shape = tf.shape(given[key])
        fits = tf.equal(shape[0], rows) & tf.equal(tf.size(given[key]), rows * math.prod(item_shape))
        expected = tf.stack([rows, *item_shape])
        message = f"{self._names[key]} has the wrong shape. Expected, then found:"
        return tf.reshape(checked(given[key], fits, message, expected, shape), expected)

    def _propose_names(self) -> dict[str, str]:
        """Returns a name for each key. Where two are the same, the earlier one keeps it."""
        plain = sorted(prefix.split("/")[0] for prefix in self._prefixes) in (["nodes"], ["edges", "nodes"])

        def qualify(prefix: str, name: str) -> str:
            kind, _, set_name = prefix.removesuffix(".").partition("/")
            if kind == "context":
                return f"context_{name}"
            if not plain:
                return f"{set_name}_{name}"
            return f"edge_{name}" if kind == "edges" and not name.startswith("#") else name

        names = {
            field.key: qualify(field.prefix, field.name).replace("#", "") for field in self._fields if field.points_into
        }
        names |= {size_key(prefix): "num_nodes" if plain else qualify(prefix, "size") for prefix in self._bare}
        features = [field for field in self._fields if not field.points_into]
        for prefix in self._prefixes if plain else ():
            floats = [field for field in features if field.prefix == prefix and field.spec.dtype.is_floating]
            if len(floats) == 1:
                names[floats[0].key] = qualify(prefix, "features")
        for field in features:
            name = names.setdefault(field.key, qualify(field.prefix, field.name))
            if field.is_ragged:
                names[lengths_key(field.key)] = f"{name}_lengths"
        return names


def _unique(names: Mapping[str, str]) -> dict[str, str]:
    """Makes the names distinct, and of the form that TensorFlow would not rewrite."""
    result: dict[str, str] = {}
    for key, name in names.items():
        name = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
        name = name if name[:1].isalpha() else f"input_{name}".strip("_")
        candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        result[key] = next(candidate for candidate in candidates if candidate not in result.values())
    return result


def _sparsify(bag: Bag, matrix: tf.Tensor, name: str) -> Arrays:
    flat = tf.reshape(matrix, [-1])
    positions = tf.where(flat)[:, 0]  # [words], row by row
    lengths = ops.count(tf.cast(positions // bag.width, tf.int32), tf.shape(matrix)[0])
    values = checked_numbers(tf.gather(flat, positions), name, allow_nan=False)
    arrays = {bag.key("indices"): positions % bag.width, bag.key("values"): values}
    return arrays | {lengths_key(key): lengths for key in arrays}


def _densify(bag: Bag, arrays: Arrays) -> tf.Tensor:
    indices = tf.cast(arrays[bag.key("indices")], tf.int32)
    lengths = arrays[lengths_key(bag.key("indices"))]
    positions = tf.stack([ops.row_ids(lengths), indices], axis=1)
    return tf.scatter_nd(positions, arrays[bag.key("values")], [len(lengths), bag.width])
