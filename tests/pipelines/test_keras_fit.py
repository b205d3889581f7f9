import keras
import pytest
from sklearn.metrics import r2_score

import tfgnn_agg
from pipelines import keras_fit


def test_keras_fit_learns_saves_and_exports(tmp_path):
    with tfgnn_agg.use_xla(False):
        metrics = keras_fit.run(tmp_path, epochs=25)
    assert metrics["r2"] > 0.3
    data = tfgnn_agg.load("feature-contrast")
    scores = keras.saving.load_model(tmp_path / "model.keras")(data.graph).numpy()[data.split.test, 0]
    assert r2_score(data.labels[data.split.test], scores) == pytest.approx(metrics["r2"], abs=1e-3)
    assert (tmp_path / "saved_model" / "1" / "saved_model.pb").exists()
