"""Requests that the model server runs before it takes traffic, since a signature's first call is its slowest."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf
import tensorflow_gnn as tfgnn
from tensorflow_serving.apis import prediction_log_pb2

from tfgnn_agg.serving.fields import CONTEXT, Schema, lengths_key, size_key

FILE_NAME = "tf_serving_warmup_requests"


def made_up_graph(schema: Schema) -> tfgnn.GraphTensor:
    """Returns a graph with two of each kind of node and edge. Exports get passed around, so it holds no real data."""
    arrays = {}
    for key, array in schema.specs.items():
        shape = [1 if key.startswith(CONTEXT) else 2, *array.shape[1:]]
        arrays[key] = tf.ones(shape, array.dtype) if array.dtype.is_floating else tf.zeros(shape, array.dtype)
    for prefix in schema.prefixes:
        arrays[size_key(prefix)] = arrays[size_key(prefix)][:1] + 2
    for field in schema.fields:
        if field.points_into:
            arrays[field.key] = tf.range(2, dtype=field.spec.dtype)
        elif field.is_ragged:
            arrays[lengths_key(field.key)] += 1
    return schema.to_graph(arrays)


def write(folder: Path, requests: Mapping[str, Mapping[str, tf.Tensor]]) -> None:
    """Writes a record for each signature's inputs."""
    with tf.io.TFRecordWriter(str(folder / FILE_NAME)) as writer:
        for signature, inputs in requests.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            for name, tensor in inputs.items():
                log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(tensor))
            writer.write(log.SerializeToString(deterministic=True))
