import json

import pytest
import tensorflow as tf
from rigged_command import small_models
from toy_tables import people

import tfgnn_agg
from tfgnn_agg import InputError, training

COMMAND = {"models": ["mask", "mlp"], "seeds": 2, "epochs": 3, "verbose": False}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    with small_models():
        yield tfgnn_agg.load(people(tmp_path_factory.mktemp("tables")))


@pytest.fixture(scope="module")
def whole(data, tmp_path_factory):
    return tfgnn_agg.compare(data, out=tmp_path_factory.mktemp("whole"), **COMMAND)


@pytest.fixture
def fits(monkeypatch):
    """Notes each run that is trained, and raises in place of those in `fits.errors`."""

    def fit(data, preset, *, seed, **arguments):
        fit.runs.append((preset.name, seed))
        if error := fit.errors.pop((preset.name, seed), None):
            raise error
        return real(data, preset, seed=seed, **arguments)

    real, fit.runs, fit.errors = training.fit, [], {}
    monkeypatch.setattr(training, "fit", fit)
    return fit


def scores(comparison):
    return {name: [(t.validation, t.test, t.test_left_out) for t in runs] for name, runs in comparison.trials.items()}


def test_the_folder_holds_the_page_the_figures_and_a_log_of_each_run(whole):
    folder = whole.path.parent
    assert whole.verdict[0] in whole.path.read_text()
    stored = json.loads((folder / "metrics.json").read_text())
    assert stored["metric"] == "roc_auc"
    assert stored["models"]["mask"]["test"] == pytest.approx(sum(trial.test for trial in whole.trials["mask"]) / 2)
    for run in "mask-0", "mask-1", "mlp-0", "mlp-1":
        [log] = (folder / "logs" / run).iterdir()
        assert [event.step for event in tf.compat.v1.train.summary_iterator(str(log))] == [1, 2, 3]


def test_an_interrupted_comparison_trains_only_the_rest_and_ends_the_same(data, whole, fits, tmp_path, capsys):
    command = COMMAND | {"models": ["mlp", "mask"]}  # The order is no part of the command.
    fits.errors["mlp", 1] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        tfgnn_agg.compare(data, out=tmp_path, **command)
    assert not (tmp_path / "report.html").exists()
    fits.runs.clear()
    resumed = tfgnn_agg.compare(data, out=tmp_path, **COMMAND | {"verbose": True})
    assert fits.runs == [("mask", 0), ("mask", 1), ("mlp", 1)]
    assert "Resuming after 1 of 4 runs" in capsys.readouterr().out
    assert scores(resumed) == scores(whole)


@pytest.mark.parametrize("change", [{"seeds": 3}, {"epochs": 4}, {"models": ["mask"]}])
def test_a_different_command_is_refused(data, whole, change):
    with pytest.raises(InputError, match=f"different command.*{next(iter(change))}"):
        tfgnn_agg.compare(data, out=whole.path.parent, **COMMAND | change)


def test_different_data_is_refused(data, whole, tmp_path):
    with pytest.raises(InputError, match="other data"):
        tfgnn_agg.compare(people(tmp_path, seed=1), out=whole.path.parent, **COMMAND)


def test_a_model_that_cannot_be_trained_does_not_stop_the_others(data, fits, tmp_path):
    fits.errors["mask", 0] = InputError("The loss is not finite.")
    comparison = tfgnn_agg.compare(data, out=tmp_path, **COMMAND)
    assert list(comparison.trials) == ["mlp"]
    assert "mask is left out. The loss is not finite." in comparison.verdict


def test_all_models_get_the_largest_budget(data, fits, tmp_path):
    fits.errors = {("mask-paper", 0): KeyboardInterrupt()}
    with pytest.raises(KeyboardInterrupt):
        tfgnn_agg.compare(data, out=tmp_path, models=["mask-paper", "goat-paper"], verbose=False)
    presets = json.loads((tmp_path / "config.json").read_text())["settings"]["presets"]
    asked = tfgnn_agg.keras3.presets.preset("goat-paper", data.task)
    assert {(preset["epochs"], preset["patience"]) for preset in presets.values()} == {(asked.epochs, asked.patience)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": ["mask", "gnc"]}, "no model 'gnc'"),
        ({"models": "mask"}, "Give a list"),
        ({"seeds": 0}, "at least 1"),
    ],
)
def test_a_bad_command_leaves_no_folder(data, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        tfgnn_agg.compare(data, out=tmp_path / "new", **COMMAND | change)
    assert not (tmp_path / "new").exists()
