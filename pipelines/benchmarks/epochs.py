"""Times a training epoch through `GraphModel.fit`, beside the same model in PyTorch Geometric.

    python -m pipelines.benchmarks.epochs

The model is a linear map to 64 units, two updates `relu(W [h || convolution(h)] + b)`, and a linear classifier, after
a sum for graphs. It trains with Adam, on the whole graph or on batches of 32 graphs. The peer gets bags of words
both dense and sparse and keeps the faster; its batches are made once, outside the timing.
"""

import statistics
import time
from typing import Any

import numpy as np
import scipy.sparse
from absl import app, flags

import tfgnn_agg
from pipelines.benchmarks.graphs import Graph
from pipelines.benchmarks.layer_cases import Layer, step_times
from pipelines.benchmarks.processes import in_new_process

UNITS, BATCH_SIZE, WARM_UP = 64, 32, 3

_DATA = flags.DEFINE_list("data", ["cora", "photo", "proteins"], "The data sets.")
_EPOCHS = flags.DEFINE_integer("epochs", 7, "The epochs to time, after those that compile.")


def time_keras(layer: str, name: str, epochs: int) -> float:
    import keras

    from tfgnn_agg import keras3

    # isort: split
    import tensorflow_gnn as tfgnn

    data = tfgnn_agg.load(name)
    common = {"units": UNITS, "receiver_tag": tfgnn.TARGET, "normalization_type": "none"}
    updates = [
        keras3.GOATGraphUpdate(attention_num_heads=1, **common) if layer == "goat" else keras3.MaskGraphUpdate(**common)
        for _ in range(2)
    ]
    readout = keras3.GraphReadout() if data.task.level == "graph" else keras3.NodeReadout("nodes")
    first = keras3.InitialStates(tfgnn_agg.data.fit_encoding(data), units=UNITS)
    model = keras3.GraphModel(data.spec, [first, *updates, readout, keras.layers.Dense(len(data.task.class_names))])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    epochs += WARM_UP
    batches = tfgnn_agg.data.batches(data, data.split.train, batch_size=BATCH_SIZE, seed=0, epochs=epochs)
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(batches, epochs=epochs, steps_per_epoch=len(batches) // epochs, verbose=0, callbacks=[clock])
    return statistics.median(np.diff(ends[WARM_UP - 1 :]))


def time_torch(layer_name: str, name: str, sparse: bool) -> float:
    import torch
    from torch import nn
    from torch_geometric.nn import global_add_pool

    from pipelines.benchmarks.layer_steps_torch import Edges, make_convolution

    data, layer = tfgnn_agg.load(name), Layer(layer_name, units=UNITS)
    nodes, edges, by_graph = data.node_sets["nodes"], data.edge_sets["edges"], data.task.level == "graph"
    features, graph_of = scipy.sparse.hstack(list(map(_as_numbers, nodes.features.values()))), nodes.graph_of_item()

    def batch(rows: np.ndarray) -> tuple[Any, ...]:
        kept = np.isin(graph_of, data.graphs_of(rows))
        index, inside = np.cumsum(kept) - 1, kept[edges.source]
        x = torch.tensor(features.tocsr()[kept].toarray(), dtype=torch.float32)
        graph = Edges(layer, Graph(len(x), index[edges.source[inside]], index[edges.target[inside]]))
        select = np.searchsorted(rows, graph_of[kept]) if by_graph else rows
        return x.to_sparse_csr() if sparse else x, graph, torch.tensor(select), torch.tensor(data.labels[rows]).long()

    rows = np.random.default_rng(0).permutation(data.split.train)
    size = BATCH_SIZE if by_graph else len(rows)
    batches = [batch(np.sort(rows[start : start + size])) for start in range(0, len(rows), size)]
    first, last = nn.Linear(features.shape[1], UNITS), nn.Linear(UNITS, len(data.task.class_names))
    convs = [make_convolution("buckets" if layer_name == "goat" else "pyg", layer) for _ in range(2)]
    denses = [nn.Linear(2 * UNITS, UNITS) for _ in convs]
    optimizer = torch.optim.Adam(nn.ModuleList([first, last, *convs, *denses]).parameters())

    def epoch() -> None:
        for x, graph, select, labels in batches:
            h = first(x)
            for conv, dense in zip(convs, denses, strict=True):
                h = dense(torch.cat([h, conv(h, graph)], 1)).relu()
            optimizer.zero_grad()
            nn.functional.cross_entropy(last(global_add_pool(h, select) if by_graph else h[select]), labels).backward()
            optimizer.step()

    return statistics.median(step_times(epoch, 1.0)[1:])


def _as_numbers(values: Any) -> Any:
    if values.dtype == object:  # Categories, as one-hot.
        codes = np.unique(values, return_inverse=True)[1]
        values = np.eye(codes.max() + 1)[codes]
    return scipy.sparse.csr_array(values)


def main(_: list[str]) -> None:
    print("| Layer | Data | Ours, ms | PyTorch Geometric, ms | Speed-up |\n" + "|---" * 5 + "|")
    for layer in ("mask", "goat"):
        for name in _DATA.value:
            ours = in_new_process(time_keras, layer, name, _EPOCHS.value)
            theirs = min(in_new_process(time_torch, layer, name, sparse) for sparse in (False, True))
            print(f"| {layer} | {name} | {1e3 * ours:.1f} | {1e3 * theirs:.1f} | {theirs / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    app.run(main)
