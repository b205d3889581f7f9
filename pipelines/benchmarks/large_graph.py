"""Trains on samples of a generated graph the size of Reddit, and records an epoch's time and the peak memory.

The last two columns are the validation accuracy of the stored model, and of its weights reading every neighbour.

python -m pipelines.benchmarks.large_graph --scales 0.1,1 --models mask,goat
"""

import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags

import tfgnn_agg
from pipelines.benchmarks.processes import in_new_process, peak_gigabytes
from tfgnn_agg import files, training
from tfgnn_agg.keras3 import presets

_SCALES = flags.DEFINE_list("scales", ["0.1", "1"], "Sizes, as shares of Reddit's nodes and edges.")
_MODELS = flags.DEFINE_list("models", ["mask", "goat"], "The presets to train.")
_EPOCHS = flags.DEFINE_integer("epochs", 2, "Epochs to train. The first one also traces and compiles.")

NODES, EDGES, FEATURES, CLASSES = 233_000, 11_600_000, 602, 41
FAN_OUT = (25, 10)
SPLIT = "65.3/10.2/24.5"
HOMOPHILY = 0.5  # The share of edges that are drawn within a class. The others join any two nodes.
SIGNAL = 0.1  # The deviation of a class's mean features. The noise has deviation 1.


def write(scale: float, path: Path) -> None:
    """Writes a graph with log-normal degrees, whose classes are hard to tell from one node's features alone."""
    rng, count, edges = np.random.default_rng(0), round(scale * NODES), round(scale * EDGES)
    labels = np.sort(rng.integers(CLASSES, size=count))
    bounds = np.concatenate([[0], np.cumsum(rng.lognormal(sigma=1.2, size=count))])  # A node's share of the edge ends.
    class_bounds = bounds[np.searchsorted(labels, np.arange(CLASSES + 1))]
    pairs = np.zeros(0, np.int64)
    while missing := edges - len(pairs):
        first = np.searchsorted(bounds, np.sort(rng.uniform(0, bounds[-1], missing)), "right") - 1
        within = rng.random(missing) < HOMOPHILY
        low, high = (np.where(within, class_bounds[labels[first] + i], class_bounds[-i]) for i in (0, 1))
        second = np.searchsorted(bounds, rng.uniform(low, high), "right") - 1
        drawn = (np.minimum(first, second) * count + np.maximum(first, second))[first != second]
        pairs = np.sort(np.concatenate([pairs, drawn]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    features = rng.standard_normal((count, FEATURES), np.float32)
    features += SIGNAL * rng.standard_normal((CLASSES, FEATURES), np.float32)[labels]
    order = rng.permutation(count)  # Neighbours in the graph must not be neighbours in memory.
    ends = np.argsort(order).astype(np.int32)[np.stack(np.divmod(pairs, count), 1)]
    np.savez(path, edges=ends, node_features=features[order], node_labels=labels[order])


def train(path: Path, model: str, epochs: int) -> str:
    """Returns a row of the table for a whole `train` call: loading, epochs with validation, the test and the export."""
    out = path.with_name(model)
    run = tfgnn_agg.train(path, split=SPLIT, model=model, fan_out=FAN_OUT, epochs=epochs, out=out, verbose=False)
    peak = peak_gigabytes()
    history = files.read_json(out / "history.json")["epochs"]
    seconds = " | ".join(f"{history['seconds'][epoch]:.1f}" for epoch in (0, -1))
    data = run.load_data()
    rows = data.split.validation
    unlimited = presets.build_model(run.preset, data.spec, run.model.stages[0].features, data.task)
    unlimited.set_weights(run.model.get_weights())
    on_all = training.measure(data.task, data.labels[rows], training.score_rows(unlimited, data, rows))
    accuracies = " | ".join(f"{metrics['accuracy']:.3f}" for metrics in (run.metrics["validation"], on_all))
    return f"{seconds} | {history['input_wait'][-1]:.1%} | {peak:.1f} | {accuracies}"


def main(_: list[str]) -> None:
    print("| Size | Model | First epoch, s | Last epoch, s | Waiting for input | Peak GB | Accuracy | On all edges |")
    print("|---" * 8 + "|")
    for scale in _SCALES.value:
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write, float(scale), path := Path(folder, "graph.npz"))
            for model in _MODELS.value:
                print(f"| {scale} | {model} | {in_new_process(train, path, model, _EPOCHS.value)} |", flush=True)


if __name__ == "__main__":
    app.run(main)
