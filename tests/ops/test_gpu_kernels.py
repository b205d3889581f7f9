"""Without a GPU: by TensorFlow's kernel registry, nothing in the scan or on floats would fall back to the host."""

import numpy as np
import oracle
import pytest
import tensorflow as tf
import tensorflow_gnn as tfgnn
from tensorflow.python.framework import kernels

import tfgnn_agg
from tfgnn_agg.ops.xla import Mode

pytestmark = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="This TensorFlow registers no GPU kernels.")

CALLS = {"PartitionedCall", "StatefulPartitionedCall", "While", "StatelessWhile"}
SETTINGS = {"sender_edge_feature": tfgnn.HIDDEN_STATE, "add_self_loops": True, "edge_dropout": 0.1}
LAYERS = {
    "mask": lambda **kw: tfgnn_agg.MaskConv(hidden_units=[4], mask_dropout=0.1, reduce_type="symmetric", **kw),
    "lstm": lambda **kw: tfgnn_agg.GOATConv(num_heads=2, per_head_channels=40, max_neighbors=3, **kw),
    "gru": lambda **kw: tfgnn_agg.GOATConv(per_head_channels=2, cell="gru", scoring="gatv2", **kw),
}


def has_gpu_kernel(op):
    for kernel in kernels.get_registered_kernels_for_op(op.type).kernel:
        types = {c.name: c.allowed_values.list.type for c in kernel.constraint}
        fits = all(
            value.type in types.get(name, [value.type]) for name, value in op.node_def.attr.items() if value.type
        )
        on_host = op.op_def.output_arg and op.op_def.output_arg[0].name in kernel.host_memory_arg
        if kernel.device_type in ("GPU", "DEFAULT") and fits and not (on_host and op.outputs[0].dtype.is_floating):
            return True
    return False


def walk(graph, device="GPU", in_loop=False):
    """Yields each op that must stay on the device, with the device whose kernel it needs."""
    for op in graph.get_operations():
        attributes = op.node_def.attr
        if op.type in CALLS:
            inner = "XLA" if "_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b else device
            for name in {"f", "body"} & set(attributes):
                function = graph._get_function(attributes[name].func.name)
                yield from walk(function.graph, inner, in_loop or name == "body")
        elif in_loop or any(x.dtype.is_floating for x in [*op.inputs, *op.outputs]):
            yield op, device


def test_the_check_notices_a_missing_kernel():
    with tf.Graph().as_default():
        assert has_gpu_kernel(tf.tanh(tf.ones([2])).op)
        assert not has_gpu_kernel(tf.strings.as_string(tf.ones([2])).op)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_no_op_falls_back_to_the_host(name, training, monkeypatch):
    monkeypatch.setattr(Mode, "choose", lambda training: Mode(compiled=training, on_gpu=training))
    conv = LAYERS[name](receiver_tag=tfgnn.TARGET, **SETTINGS)

    def step(graph):
        with tf.GradientTape() as tape:
            result = conv(graph, edge_set_name="edges", training=training)
        return tape.gradient(result, conv.trainable_weights) if training else result

    spec = oracle.make_graph([0], [1], np.ones([2, 3], "float32")).spec.relax(num_nodes=True, num_edges=True)
    needed = list(walk(tf.function(step, autograph=False).get_concrete_function(spec).graph))
    assert any(device != "GPU" for _, device in needed) == training
    # XLA compiles a function whole, for the device that calls it, so only the plain ops can fall back.
    plain = [op for op, device in needed if device == "GPU" and op.type != "Placeholder"]
    assert len(plain) > 20
    assert {(op.type, *(x.dtype.name for x in op.inputs)) for op in plain if not has_gpu_kernel(op)} == set()
