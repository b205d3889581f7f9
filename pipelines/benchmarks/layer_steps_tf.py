"""A forward and backward step through one public layer, traced once for all sizes."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

import tfgnn_agg
from pipelines.benchmarks import obvious
from pipelines.benchmarks.graphs import Graph
from pipelines.benchmarks.layer_cases import Layer, Step, component_sizes
from tfgnn_agg import keras3

# isort: split
import tensorflow_gnn as tfgnn


def make_convolution(contender: str, layer: Layer) -> Any:
    if contender == "obvious":
        return obvious.GOATConv(layer.heads, layer.units) if layer.name == "goat" else obvious.MaskConv(layer.units)
    package: Any = tfgnn_agg if contender == "keras2" else keras3
    common = {
        "receiver_tag": tfgnn.CONTEXT if layer.to_context else tfgnn.TARGET,
        "sender_edge_feature": tfgnn.HIDDEN_STATE if layer.edge_units else None,
        "receiver_feature": None if layer.to_context else tfgnn.HIDDEN_STATE,
    }
    if layer.name == "mask":
        return package.MaskConv(**common)
    return package.GOATConv(
        num_heads=layer.heads,
        per_head_channels=layer.units,
        cell=layer.cell,
        scoring=layer.scoring,
        add_self_loops=not layer.to_context,
        **common,
    )


def step_maker(contender: str, layer: Layer) -> Callable[[Graph], Step | None]:
    conv = make_convolution(contender, layer)
    where = {"node_set_name": "nodes"} if layer.to_context else {"edge_set_name": "edges"}
    specs = {"x": tf.TensorSpec([None, layer.units])}
    specs |= {name: tf.TensorSpec([None], tf.int32) for name in (["sizes"] if layer.to_context else ["from", "to"])}
    if layer.edge_units:
        specs["e"] = tf.TensorSpec([None, layer.edge_units])

    @tf.function(input_signature=list(specs.values()), autograph=False)
    def step(*tensors: tf.Tensor) -> Any:
        inputs = dict(zip(specs, tensors, strict=True))
        with tf.GradientTape() as tape:
            tape.watch(inputs["x"])
            if layer.to_context:
                nodes = tfgnn.NodeSet.from_fields(sizes=inputs["sizes"], features={tfgnn.HIDDEN_STATE: inputs["x"]})
                graph = tfgnn.GraphTensor.from_pieces(node_sets={"nodes": nodes})
            else:
                features = {"node_features": inputs["x"], "edge_features": inputs.get("e")}
                graph = tfgnn.homogeneous(inputs["from"], inputs["to"], **features)
            loss = tf.reduce_sum(tf.square(conv(graph, training=True, **where)))
        return list(map(tf.convert_to_tensor, tape.gradient(loss, [inputs["x"], *conv.trainable_weights])))

    # tf.function looks up its trace at each call, which a model pays once a step, not once a layer.
    call = step if contender == "keras3-dispatch" else step.get_concrete_function()

    def make_step(graph: Graph) -> Step | None:
        if contender == "obvious" and layer.name == "goat" and layer.is_too_large_to_pad(graph):
            return None
        graph = graph.shuffled() if layer.shuffled else graph
        inputs = {
            "x": tf.random.normal([graph.num_nodes, layer.units]),
            "from": tf.constant(graph.senders),
            "to": tf.constant(graph.receivers),
            "e": tf.random.normal([len(graph.senders), layer.edge_units]),
            "sizes": tf.constant(component_sizes(graph), tf.int32),
        }
        arguments = [inputs[name] for name in specs]
        return lambda: call(*arguments)

    return make_step
