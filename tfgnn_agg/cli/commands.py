"""Each command calls its workflow and prints the result."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

import tfgnn_agg


def train(**options: Any) -> None:
    run = tfgnn_agg.train(**options)
    if run is not None:
        folder = options.get("out") or os.path.relpath(run.path)
        _print_metrics(run.metrics)
        print(f"Report: {os.path.join(folder, 'report.html')}")
        print(f"Next: tfgnn-agg predict {shlex.quote(folder)} --out predictions.csv")


def evaluate(**options: Any) -> None:
    metrics = tfgnn_agg.evaluate(**options)
    if "labelled" in metrics:
        print("This is not the training data, so every labelled row counts, even one that the model was trained on.")
    _print_metrics(metrics)


def predict(**options: Any) -> None:
    print(f"Wrote {len(tfgnn_agg.predict(**options)):,} predictions to {options['out']}")


def explain(**options: Any) -> None:
    print(tfgnn_agg.explain(**options))


def compare(**options: Any) -> None:
    print(tfgnn_agg.compare(**options))


def _print_metrics(metrics: Mapping[str, Mapping[str, float]]) -> None:
    from tfgnn_agg.training.progress import describe

    for part, values in metrics.items():
        print(f"{part.capitalize()}: {describe(values)}")
