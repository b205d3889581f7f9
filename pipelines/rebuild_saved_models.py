"""Trains the example exports in saved_models/ again, and writes a sample request and response for each.

python -m pipelines.rebuild_saved_models
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import app, logging

import tfgnn_agg

FOLDER = Path(__file__).parent.parent / "saved_models"
EDGES = {"source": [0, 1, 1, 2, 1, 3], "target": [1, 0, 2, 1, 3, 1]}  # Node 1 and its three neighbours.
EXAMPLES = {
    "goat": ("top2-gap", [[0.1], [-0.4], [1.5], [0.7]]),
    "mask": (
        "feature-contrast",
        [[0.1, 1.2, -0.3, 0.8], [-0.4, 0.2, 0.5, -1.0], [1.5, -0.7, 0.9, 0.3], [0.7, 0.0, -1.1, 0.4]],
    ),
}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    (FOLDER / "samples").mkdir(exist_ok=True)
    for model, (data, features) in EXAMPLES.items():
        with tempfile.TemporaryDirectory() as out:
            run = tfgnn_agg.train(data, model=model, out=out, verbose=False)
            print(f"{model} on {data}: test R² {run.metrics['test']['r2']:.4f}")
            shutil.rmtree(FOLDER / model, ignore_errors=True)
            shutil.copytree(run.path / "saved_model", FOLDER / model)

        inputs = {"features": features, **EDGES}
        tensors = tf.saved_model.load(FOLDER / model / "1").signatures["tensors"]
        values = tensors(**{name: tf.constant(value) for name, value in inputs.items()})["value"]
        request = {"signature_name": "tensors", "inputs": inputs}
        response = {"outputs": np.round(values.numpy().astype(float), 5).tolist()}
        for kind, body in ("request", request), ("response", response):
            (FOLDER / "samples" / f"{model}_{kind}.json").write_text(json.dumps(body) + "\n")


if __name__ == "__main__":
    app.run(main)
