import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import r2_score

import tfgnn_agg
from pipelines import keras_fit, runner_heterogeneous


def test_keras_fit_learns_saves_and_exports(tmp_path):
    with tfgnn_agg.use_xla(False):
        metrics = keras_fit.run(tmp_path, epochs=25)
    assert metrics["r2"] > 0.3
    data = tfgnn_agg.load("feature-contrast")
    scores = keras.saving.load_model(tmp_path / "model.keras")(data.graph).numpy()[data.split.test, 0]
    assert r2_score(data.labels[data.split.test], scores) == pytest.approx(metrics["r2"], abs=1e-3)
    assert (tmp_path / "saved_model" / "1" / "saved_model.pb").exists()


def test_the_runner_trains_and_its_export_needs_no_xla(tmp_path):
    result = runner_heterogeneous.run(tmp_path, epochs=1, num_examples=32)
    examples = tf.constant([runner_heterogeneous.example(np.random.default_rng(seed)) for seed in range(3)])
    expected = result.trained_model(result.preprocess_model(examples)[0])
    (found,) = tf.saved_model.load(tmp_path / "export").signatures["serving_default"](examples=examples).values()
    assert found.shape == (3, 1)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert b"_XlaMustCompile" not in (tmp_path / "export" / "saved_model.pb").read_bytes()
