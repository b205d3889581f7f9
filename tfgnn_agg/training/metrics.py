"""From a model's scores to its predictions and its metrics.

Scores are logits `[rows, classes]` for a classification, and `[rows, 1]` in the target's own units for a regression.
"""

import numpy as np
import scipy.special
import sklearn.metrics

from tfgnn_agg.task import Task


def decode(task: Task, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns class indices `[rows]` with probabilities `[rows, classes]`, or values `[rows]` with None."""
    if task.is_classification:
        return scores.argmax(axis=1), scipy.special.softmax(scores, axis=1)
    return scores[:, 0], None


def measure(task: Task, labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Returns `accuracy`, with `roc_auc` for two classes, or `mse` and `r2`.

    A metric that these rows do not define is left out: any of them for no rows, and `roc_auc` or `r2` for equal labels.
    """
    if not len(labels):
        return {}
    scores = scores.astype(np.float64)
    predictions, _ = decode(task, scores)
    labels_vary = np.ptp(labels) > 0
    if task.is_classification:
        metrics = {"accuracy": np.mean(predictions == labels)}
        if len(task.class_names) == 2 and labels_vary:
            # The margin, unlike a probability, does not round confident rows into ties.
            metrics["roc_auc"] = sklearn.metrics.roc_auc_score(labels, scores[:, 1] - scores[:, 0])
    else:
        metrics = {"mse": np.mean(np.square(predictions - labels))}
        if labels_vary:
            metrics["r2"] = 1 - metrics["mse"] / np.var(labels, dtype=np.float64)
    return {name: float(value) for name, value in metrics.items()}


def mean_loss(task: Task, labels: np.ndarray, scores: np.ndarray, target_scale: float) -> float:
    """Returns the training loss without regularisers: cross-entropy, or squared error in units of `target_scale`."""
    scores = scores.astype(np.float64)
    if task.is_classification:
        return -float(scipy.special.log_softmax(scores, axis=1)[np.arange(len(labels)), labels].mean())
    return float(np.square((scores[:, 0] - labels) / target_scale).mean())


def main_metric(task: Task) -> str:
    """Returns the name of the metric by which models are usually compared on such a task. Higher is better."""
    if not task.is_classification:
        return "r2"
    return "roc_auc" if task.level == "node" and len(task.class_names) == 2 else "accuracy"
