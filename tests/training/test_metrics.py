import numpy as np
import pytest
import sklearn.metrics

from tfgnn_agg.task import Task
from tfgnn_agg.training import metrics

BINARY, THREE, REGRESSION = Task("node", class_names=("a", "b")), Task("node", class_names=tuple("abc")), Task("node")


def test_confident_scores_keep_their_order_in_roc_auc():
    margins = np.array([100, 300, 200, 400], np.float32)  # Every probability rounds to 1.
    scores = np.stack([0 * margins, margins], axis=1)
    assert metrics.measure(BINARY, np.array([0, 0, 1, 1]), scores) == {"accuracy": 0.5, "roc_auc": 0.75}


def test_metrics_and_losses_equal_scikit_learns():
    rng = np.random.default_rng(0)
    classes, logits = rng.integers(3, size=50), rng.normal(size=(50, 3))
    predictions, probabilities = metrics.decode(THREE, logits)
    assert metrics.measure(THREE, classes, logits) == {"accuracy": sklearn.metrics.accuracy_score(classes, predictions)}
    assert metrics.mean_loss(THREE, classes, logits, 1) == pytest.approx(
        sklearn.metrics.log_loss(classes, probabilities)
    )

    values, guesses = rng.normal(size=50), rng.normal(size=(50, 1))
    mse, r2 = sklearn.metrics.mean_squared_error(values, guesses), sklearn.metrics.r2_score(values, guesses)
    assert metrics.measure(REGRESSION, values, guesses) == pytest.approx({"mse": mse, "r2": r2})
    assert metrics.mean_loss(REGRESSION, values, guesses, 2) == pytest.approx(mse / 4)


def test_undefined_metrics_are_left_out():
    assert metrics.measure(BINARY, np.array([1, 1]), np.eye(2)) == {"accuracy": 0.5}
    assert metrics.measure(REGRESSION, np.array([3.0, 3.0]), np.array([[3.0], [5.0]])) == {"mse": 2}
    assert metrics.measure(THREE, np.zeros(0, int), np.zeros((0, 3))) == {}
