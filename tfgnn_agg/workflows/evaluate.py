"""A finished run's metrics, on its training data or on new data."""

import os
from typing import Any

from tfgnn_agg import training
from tfgnn_agg.errors import InputError


def evaluate(
    run: training.Run | str | os.PathLike[str], data: Any = None, **options: Any
) -> dict[str, dict[str, float]]:
    """Measures the run's model, and writes nothing.

    Args:
        run: A run or its folder.
        data: Whatever `tfgnn_agg.load` takes. By default the training data.
        **options: For `tfgnn_agg.load`, such as `nodes` and `edges`.

    Returns:
        The metrics under "validation" and "test" for the training data. Other data has no held-out rows that the run
        knows of, so its metrics are under "labelled" and cover every row with a label.
    """
    run = training.Run.open(run)
    loaded = run.open_data(data, **options)
    if not len(loaded.labelled):
        raise InputError("This data has no labels to evaluate against. Add them, or use `predict`.")
    if run.was_trained_on(loaded):
        parts = {"validation": loaded.split.validation, "test": loaded.split.test}
    else:
        parts = {"labelled": loaded.labelled}
    scores = training.score_parts(run.scorer, loaded, parts)
    return {name: training.measure(run.task, loaded.labels[rows], scores[name]) for name, rows in parts.items()}
