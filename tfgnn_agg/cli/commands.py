"""Each command calls its workflow and prints the result."""

import dataclasses
import os
import shlex
from collections.abc import Mapping
from typing import Any

import tfgnn_agg


def train(**options: Any) -> None:
    run = tfgnn_agg.train(**_with_source(options))
    if run is not None:
        folder = options.get("out") or os.path.relpath(run.path)
        _print_metrics(run.metrics)
        print(f"Report: {os.path.join(folder, 'report.html')}")
        print(f"Next: tfgnn-agg predict {shlex.quote(folder)} --out predictions.csv")


def evaluate(**options: Any) -> None:
    metrics = tfgnn_agg.evaluate(**_with_source(options))
    if "labelled" in metrics:
        print("This is not the training data, so every labelled row counts, even one that the model was trained on.")
    _print_metrics(metrics)


def predict(**options: Any) -> None:
    print(f"Wrote {len(tfgnn_agg.predict(**_with_source(options))):,} predictions to {options['out']}")


def explain(**options: Any) -> None:
    print(tfgnn_agg.explain(**_with_source(options)))


def compare(**options: Any) -> None:
    print(tfgnn_agg.compare(**_with_source(options)))


def _with_source(options: Mapping[str, Any]) -> dict[str, Any]:
    """Gathers the options that describe data into one `Source`, under "data"."""
    from tfgnn_agg.data.source import Source

    given = {field.name: options[field.name] for field in dataclasses.fields(Source) if field.name in options}
    others = {name: value for name, value in options.items() if name not in given}
    return {**others, "data": Source(**given) if given else None}


def _print_metrics(metrics: Mapping[str, Mapping[str, float]]) -> None:
    from tfgnn_agg.training.progress import describe

    for part, values in metrics.items():
        print(f"{part.capitalize()}: {describe(values)}")
