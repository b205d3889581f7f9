"""What earlier releases wrote must still open and give the same values. tests/fixtures/make.py made the files."""

from pathlib import Path

import keras
import numpy as np
import pytest

import tfgnn_agg
from tfgnn_agg import training
from tfgnn_agg.training.folders import FORMAT_VERSION


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1))
def folder(request):
    return Path(__file__).parent / "fixtures" / f"format-{request.param}"


@pytest.fixture(scope="module")
def run(folder):
    return tfgnn_agg.Run.open(folder / "run")


def assert_stored_scores(model, run, name):
    with np.load(run.path.parent / "scores.npz") as stored:
        np.testing.assert_allclose(training.score_rows(model, run.load_data()), stored[name], atol=1e-5)


def test_the_run_folder(run):
    assert_stored_scores(run.model, run, "run")
    assert tfgnn_agg.evaluate(run) == run.metrics


def test_the_keras_file(folder, run):
    assert_stored_scores(keras.saving.load_model(folder / "goat.keras"), run, "goat")


def test_the_checkpoint(run):
    restored = training.fit(run.load_data(), run.preset, checkpoint_dir=run.path / "checkpoints")
    assert_stored_scores(restored.model, run, "run")
