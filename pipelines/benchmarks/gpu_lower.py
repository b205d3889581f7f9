"""Lowers the layers' XLA kernels, sized for a GPU, to StableHLO, for a machine that has JAX but no TensorFlow.

    python -m pipelines.benchmarks.gpu_lower --out lowered    # here
    python -m pipelines.benchmarks.gpu_run --folder lowered   # there

Each kernel is stored with the indices that the real layer gave it, and with some of the values that TensorFlow
computes on the CPU.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from absl import app, flags

from pipelines.benchmarks import layer_steps_tf
from pipelines.benchmarks.gpu_files import random_floats, some_values, store
from pipelines.benchmarks.graphs import GRAPHS, YARDSTICK, Graph
from pipelines.benchmarks.layer_cases import YARDSTICK_LAYERS, Layer
from tfgnn_agg.ops.xla import Kernel, Mode, Tensors

# isort: split
import tensorflow_gnn as tfgnn

_OUT = flags.DEFINE_string("out", None, "The folder to write.", required=True)
_GRAPHS = flags.DEFINE_list("graphs", list(YARDSTICK), "The graphs.")
_ONLY = flags.DEFINE_string("only", "", "Lowers only the layers whose name has this in it.")


def kernel_calls(layer: Layer, graph: Graph) -> list[tuple[Kernel, Tensors, Tensors, tf.Tensor]]:
    """Calls the layer as if on a GPU, and returns each kernel with its inputs, indices and result."""
    calls, run = [], Mode.run

    def record(mode: Mode, kernel: Kernel, inputs: Tensors, indices: Tensors) -> tf.Tensor:
        calls.append((kernel, inputs, indices, run(mode, kernel, inputs, indices)))
        return calls[-1][-1]

    states = tf.random.normal([graph.num_nodes, layer.units])
    tensor = tfgnn.homogeneous(tf.constant(graph.senders), tf.constant(graph.receivers), node_features=states)
    with (
        mock.patch.object(Mode, "choose", lambda _: Mode(compiled=True, on_gpu=True)),
        mock.patch.object(Mode, "run", record),
    ):
        layer_steps_tf.make_convolution("keras3", layer)(tensor, edge_set_name="edges")
    return calls


def lower(folder: Path, kernel: Kernel, inputs: Tensors, indices: Tensors, result: tf.Tensor) -> dict[str, Any]:
    """Stores the kernel's forward and backward pass as one function of its floats, then its indices."""
    leaves = tf.nest.flatten(indices)
    shapes = [list(x.shape) for x in (result, *tf.nest.flatten(inputs))]

    @tf.function(jit_compile=True, autograph=False)
    def step(upstream: tf.Tensor, *arguments: tf.Tensor) -> list[tf.Tensor]:
        rest = iter(arguments)
        floats = tf.nest.pack_sequence_as(inputs, [next(rest) for _ in shapes[1:]])
        places = tf.nest.pack_sequence_as(indices, [x if x is None else next(rest) for x in leaves])
        output, saved = kernel.forward(floats, places, tf.constant(0))
        return [output, *tf.nest.flatten(kernel.backward(floats, places, tf.constant(0), saved, upstream))]

    given = [x for x in leaves if x is not None]
    arguments = [*map(tf.constant, random_floats(shapes)), *given]
    return {
        "name": type(kernel).__name__.strip("_").lower(),
        "module": step.experimental_get_compiler_ir(*arguments)(stage="stablehlo"),
        "float_shapes": shapes,
        "indices": [store(folder, x.numpy()) for x in given if x.shape.num_elements()],  # XLA drops empty ones.
        "expected": [store(folder, some_values(x.numpy())) for x in step(*arguments)],
    }


def main(_: list[str]) -> None:
    folder = Path(_OUT.value)
    folder.mkdir(parents=True, exist_ok=True)
    for name in _GRAPHS.value:
        graph = GRAPHS[name]()
        for layer in (layer for layer in YARDSTICK_LAYERS if _ONLY.value in str(layer)):
            case = {
                "layer": dataclasses.asdict(layer),
                "graph": name,
                "topology": [store(folder, np.asarray(x)) for x in graph],
                "kernels": [lower(folder, *call) for call in kernel_calls(layer, graph)],
            }
            with (folder / "cases.jsonl").open("a") as file:
                print(json.dumps(case), file=file)


if __name__ == "__main__":
    app.run(main)
