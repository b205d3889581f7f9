"""Times requests to an exported model, beside an export of the obvious TF-GNN version.

    python -m pipelines.benchmarks.serving

Each model is one convolution, 64 wide, and a linear classifier. Both go through `tfgnn_agg.export`, and run as the
model server runs them: in a Session, with XLA disabled. The column "no conv" is the same export without the
convolution: what parsing, checks and outputs cost. "New size" is the median of first requests, at nine sizes just above
the request's.
"""

import ctypes
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from absl import app, flags, logging
from tensorflow.core.protobuf.config_pb2 import CallableOptions

import tfgnn_agg
from pipelines.benchmarks import graphs, obvious

# isort: split
import tensorflow_gnn as tfgnn

WIDTH = 64
TASK = tfgnn_agg.Task("node", class_names=tuple("abcdefg"))
REQUESTS: dict[str, Callable[[], list[graphs.Graph]]] = {
    "molecule": lambda: [graphs.tu_batch("MUTAG", 1)],
    "32 molecules": lambda: [graphs.tu_batch("MUTAG", 1, first) for first in range(32)],
    "sampled subgraph": lambda: [graphs.sampled_block(1, (25, 10))],
    "cora": lambda: [graphs.planetoid("cora")],
}
CONVOLUTIONS: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "mask": (lambda: tfgnn_agg.MaskConv(receiver_tag=tfgnn.TARGET), lambda: obvious.MaskConv(WIDTH)),
    "goat": (
        lambda: tfgnn_agg.GOATConv(
            per_head_channels=WIDTH, degree_scaling=False, add_self_loops=True, receiver_tag=tfgnn.TARGET
        ),
        lambda: obvious.GOATConv(1, WIDTH),
    ),
}

_LAYERS = flags.DEFINE_list("layers", list(CONVOLUTIONS), "The convolutions to time.")
_SECONDS = flags.DEFINE_float("seconds", 3.0, "How long to repeat each request.")

Call = Callable[[np.ndarray], Any]


def graph_tensor(graph: graphs.Graph) -> tfgnn.GraphTensor:
    states = np.random.default_rng(0).standard_normal((graph.num_nodes, WIDTH), np.float32)
    adjacency = tfgnn.Adjacency.from_indices(("nodes", graph.senders), ("nodes", graph.receivers))
    return tfgnn.GraphTensor.from_pieces(
        node_sets={"nodes": tfgnn.NodeSet.from_fields(sizes=[graph.num_nodes], features={tfgnn.HIDDEN_STATE: states})},
        edge_sets={"edges": tfgnn.EdgeSet.from_fields(sizes=[len(graph.senders)], adjacency=adjacency)},
    )


def serialize(request: list[graphs.Graph]) -> np.ndarray:
    return np.array([tfgnn.write_example(graph_tensor(graph)).SerializeToString() for graph in request], object)


def grown(request: list[graphs.Graph], extra: int) -> list[graphs.Graph]:
    """Adds `extra` nodes to the last graph, each with an edge from node 0."""
    count, senders, receivers = request[-1]
    ends = np.append(senders, [0] * extra), np.append(receivers, range(count, count + extra))
    return [*request[:-1], graphs.Graph(count + extra, *(end.astype(np.int32) for end in ends))]


def serve(conv: Any, base_dir: Path) -> Call:
    """Exports a model around `conv`, loads it, and warms it up on a graph of two nodes as the server would."""
    pair = graphs.undirected(np.array([[0, 1]]))
    spec = graph_tensor(pair).spec.relax(num_components=True, num_nodes=True, num_edges=True)
    graph = tf_keras.Input(type_spec=spec)
    states = graph.node_sets["nodes"][tfgnn.HIDDEN_STATE] if conv is None else conv(graph, edge_set_name="edges")
    model = tf_keras.Model(graph, tf_keras.layers.Dense(len(TASK.class_names))(states))
    folder = tfgnn_agg.export(model, base_dir, task=TASK)

    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def["serving_default"]
    # `Session.run` would add a tenth of a millisecond of Python, which the server does not have.
    fetch = [info.name for info in signature.outputs.values()]
    call = session._make_callable_from_options(CallableOptions(feed=[signature.inputs["examples"].name], fetch=fetch))
    call(serialize([pair]))
    return call


def milliseconds(call: Call, examples: np.ndarray) -> float:
    start = time.perf_counter()
    call(examples)
    return 1000 * (time.perf_counter() - start)


def time_in_turns(calls: list[Call], examples: np.ndarray) -> list[list[float]]:
    """Returns each call's times. They take turns of ten requests, so that the machine's drift hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + _SECONDS.value
    while time.perf_counter() < end:
        for call, record in zip(calls, times, strict=True):
            record += [milliseconds(call, examples) for _ in range(10)]
    return times


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_cc.so.2")))._ZN10tensorflow21DisableXlaCompilationEv()
    requests = {name: make() for name, make in REQUESTS.items()}
    print("| Layer | Request | No conv, ms | Ours, ms | New size, ms | Obvious, ms | Speed-up |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bare = serve(None, Path(folder))
        for index, layer in enumerate(_LAYERS.value):
            calls = [bare, *(serve(make(), Path(folder)) for make in CONVOLUTIONS[layer])]
            ratios = []
            for name, request in requests.items():
                # Each layer gets sizes of its own, since oneDNN keeps a kernel for each shape that it has seen.
                new_sizes = [serialize(grown(request, 9 * index + extra)) for extra in range(1, 10)]
                first = statistics.median(milliseconds(calls[1], examples) for examples in new_sizes)
                floor, ours, theirs = map(statistics.median, time_in_turns(calls, serialize(request)))
                ratios.append(theirs / ours)
                figures = f"{floor:.2f} | {ours:.2f} | {first:.2f} | {theirs:.2f} | {ratios[-1]:.2f}x"
                print(f"| {layer} | {name} | {figures} |", flush=True)
            print(f"| {layer} | geometric mean | | | | | {statistics.geometric_mean(ratios):.2f}x |")


if __name__ == "__main__":
    app.run(main)
