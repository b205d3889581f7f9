"""Writing a model as a numbered version that a stock model server can load."""

import os
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_gnn as tfgnn

from tfgnn_agg import files
from tfgnn_agg.encoding import Encoding
from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.model import GraphModel
from tfgnn_agg.serving import warmup
from tfgnn_agg.serving.fields import Schema
from tfgnn_agg.serving.signatures import Signatures
from tfgnn_agg.task import Task


def export(
    model: Any,
    base_dir: str | os.PathLike[str],
    *,
    task: Task | None = None,
    graph_spec: tfgnn.GraphTensorSpec | None = None,
    encoding: Encoding | None = None,
    example: tfgnn.GraphTensor | None = None,
    version: int | None = None,
) -> Path:
    """Writes a SavedModel that needs no Python, TF-GNN or XLA, and returns its folder, `base_dir/version`.

    Its signature `serving_default(examples)` takes serialized GraphTensors, and `tensors` one graph as plain arrays.
    The folder appears only once it is whole, so a running server may be watching `base_dir`.

    ```python
    tfgnn_agg.export(model, "models/papers", task=tfgnn_agg.Task("node", class_names=("physics", "biology")))
    ```

    Args:
        model: A model of either Keras generation, from a scalar GraphTensor to one tensor.
        base_dir: The folder of versions, which the server calls the model's base path.
        task: What the scores mean. Classification gives the outputs `probabilities` and `label`, regression `value`.
            Without a task, `value` is the model's output as it is.
        graph_spec: The type of one input graph. By default the model's own, or else that of `example`.
        encoding: Which features are bags of words, for `tensors` to take as dense matrices. By default that of a
            `GraphModel`'s first stage.
        example: One graph to warm the server up with, which is stored in the export. By default one is made up.
        version: By default one more than the highest in `base_dir`. An existing version is never replaced.
    """
    path = _version_folder(Path(base_dir), version)
    spec = _graph_spec(model, example) if graph_spec is None else graph_spec
    if spec.rank != 0:
        raise InputError(f"The model's input is a batch of shape {spec.shape}. Pass the graph_spec of one graph.")
    if example is not None and (example.rank != 0 or example.num_components != 1):
        raise InputError("example must be one graph, not a batch. Pass one, or leave it out.")
    if task and task.level == "node" and task.node_set not in spec.node_sets_spec:
        raise InputError(f"The task's node_set is {task.node_set!r}. Use one of {sorted(spec.node_sets_spec)}.")

    schema = Schema(spec)
    signatures = Signatures(model, schema, task, encoding or _own_encoding(model))
    functions = signatures.functions()
    graph = warmup.made_up_graph(schema) if example is None else example
    requests = signatures.requests(graph)
    try:
        outputs = functions["tensors"](**requests["tensors"])
    except tf.errors.OpError as error:
        raise InputError(
            "The model fails on its warm-up request, so a server would refuse to load it. "
            f"Pass a small graph that it accepts as example. {error.message}"
        ) from error
    if task and task.level == "node":  # Otherwise `graph` would assign rows to the wrong graphs.
        rows, nodes = len(next(iter(outputs.values()))), int(graph.node_sets[task.node_set].total_size)
        if rows != nodes:
            raise InputError(
                f"The model returns {rows} row(s) for a graph with {nodes} of {task.node_set!r}. Name the set that it"
                ' scores as the task\'s node_set, or use Task("graph") if it gives one row for each graph.'
            )

    # Keras objects would need TF-GNN to load. These are all that the signatures refer to.
    module = tf.Module()
    module.weights = signatures.variables
    module.resources = [
        part
        for part in tf.train.TrackableView(model).descendants()
        if isinstance(part, tf.saved_model.experimental.TrackableResource | tf.saved_model.Asset)
    ]
    with files.atomic(path) as temporary:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(temporary), functions, options)
        extra = temporary / "assets.extra"
        extra.mkdir()
        warmup.write(extra, requests)
        if task and task.is_classification:
            files.write_json(extra / "class_names.json", task.class_names)
    return path


def _version_folder(base_dir: Path, version: int | None) -> Path:
    taken = [int(entry.name) for entry in files.contents(base_dir) if entry.name.isdecimal()]
    if version is None:
        version = max(taken, default=0) + 1
    if not str(version).isdecimal():
        raise InputError(f"version is {version!r}. A model server loads only whole numbers, such as 1.")
    if int(version) in taken:
        raise InputError(f"{base_dir} already has version {version}. Leave version out to get the next one.")
    return base_dir / str(version)


def _own_encoding(model: Any) -> Encoding:
    features = getattr(model.stages[0], "features", None) if isinstance(model, GraphModel) else None
    return features if isinstance(features, Encoding) else Encoding({})


def _graph_spec(model: Any, example: tfgnn.GraphTensor | None) -> tfgnn.GraphTensorSpec:
    inputs = getattr(model, "inputs", None) or [None]
    for spec in (
        getattr(model, "graph_spec", None),
        getattr(inputs[0], "type_spec", None),
        getattr(example, "spec", None),
    ):
        if isinstance(spec, tfgnn.GraphTensorSpec):
            return spec
    raise InputError("The model does not say what graphs it takes. Pass graph_spec, or an example.")
