"""The nearest thing to the model server: only TensorFlow, XLA switched off, and a Session fed without shape checks.

Run as a script. Each line of input is a JSON request and gets one line of output. Requests and responses follow the
server's REST API, with "folder" added, or with "warm_up" in place of the inputs.
"""

import base64
import ctypes
import functools
import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow_serving.apis import prediction_log_pb2


@functools.cache
def load(folder):
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        return session, tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def


@functools.cache
def runner(folder, name):
    session, signatures = load(folder)
    inputs, outputs = dict(signatures[name].inputs), dict(signatures[name].outputs)
    # Unlike `Session.run`, and like the server, a callable does not compare its feeds with the declared shapes.
    call = session._make_callable_from_options(
        config_pb2.CallableOptions(feed=[i.name for i in inputs.values()], fetch=[o.name for o in outputs.values()])
    )

    def run(feeds):
        if set(feeds) != set(inputs):
            raise ValueError(f"The signature takes {sorted(inputs)}")
        arrays = [np.array(feeds[key], tf.as_dtype(info.dtype).as_numpy_dtype) for key, info in inputs.items()]
        results = zip(outputs, call(*arrays), strict=True)
        return {key: (np.char.decode(a.astype(bytes)) if a.dtype == object else a).tolist() for key, a in results}

    return run


def answer(request):
    folder, name = request["folder"], request.get("signature_name", "serving_default")
    if "warm_up" in request:
        tf.saved_model.load(folder)  # Python clients without TF-GNN must be able to load it too.
        warmed = []
        for record in tf.data.TFRecordDataset(f"{folder}/assets.extra/tf_serving_warmup_requests"):
            logged = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
            warmed.append(logged.model_spec.signature_name)
            runner(folder, warmed[-1])({key: tf.make_ndarray(value) for key, value in logged.inputs.items()})
        return {"warmed": warmed}
    if "inputs" in request:
        outputs = runner(folder, name)(request["inputs"])
        return {"outputs": outputs if len(outputs) > 1 else outputs.popitem()[1]}
    [key] = load(folder)[1][name].inputs
    outputs = runner(folder, name)({key: request["instances"]})
    rows = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    return {"predictions": rows if len(outputs) > 1 else outputs.popitem()[1]}


def decode_bytes(value):
    return base64.b64decode(value["b64"]) if set(value) == {"b64"} else value


if __name__ == "__main__":
    ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_cc.so.2")))._ZN10tensorflow21DisableXlaCompilationEv()
    for line in sys.stdin:
        try:
            response = answer(json.loads(line, object_hook=decode_bytes))
        except (tf.errors.OpError, ValueError) as error:
            response = {"error": str(error)}
        assert not {"tensorflow_gnn", "tfgnn_agg"} & set(sys.modules)
        print(json.dumps(response), flush=True)
