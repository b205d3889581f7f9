import dataclasses

import numpy as np
import pytest

import tfgnn_agg
from pipelines.papers import problems, runs
from pipelines.papers.problems import Problem
from pipelines.papers.store import Run
from tfgnn_agg.keras3.presets import Preset


@pytest.fixture(autouse=True)
def without_xla():
    with tfgnn_agg.use_xla(False):
        yield


def test_a_run_keeps_its_scores_and_masks_and_a_search_gets_no_test_score(monkeypatch, citations, store):
    monkeypatch.setattr(problems, "_load", lambda *_: citations)
    run = Run(Problem("toy", inspected_node=4), Preset("mask-paper", units=3, epochs=2), seed=0)
    result = runs.execute(run)
    edges = citations.edge_sets["edges"]
    expected = [(str(j), j % 2 == 0, 3) for j in edges.source[edges.target == 4]]
    assert [(s["id"], s["same_class"], len(s["mask"])) for s in result["senders"]] == expected
    assert result["test"] * 12 == pytest.approx(round(result["test"] * 12), abs=1e-4)
    store.add(run, result)
    assert store.results("toy") == {run: result}
    assert runs.execute(dataclasses.replace(run, seed=runs.SEARCH_SEED)).keys() == result.keys() - {"test"}


def test_a_fold_of_the_gin_protocol_runs_every_epoch(monkeypatch, molecules):
    monkeypatch.setattr(problems, "_load", lambda name, split, seed: molecules(split))
    frozen = Preset("mlp", depth=1, units=2, epochs=4, patience=1, learning_rate=0.0)
    result = runs.execute(Run(Problem("toy", protocol="ten-fold"), frozen, 0, fold=3))
    assert (result["rows"], result["correct"]) == (4, [4 * result["validation"]] * 4)
    assert "test" not in result


def test_the_degree_baseline_is_exact_on_a_parabola(monkeypatch):
    data = tfgnn_agg.load("effective-size-100")
    degree = np.bincount(data.edge_sets["edges"].target, minlength=100)
    monkeypatch.setattr(problems, "_load", lambda *_: dataclasses.replace(data, labels=(degree - 5.0) ** 2))
    result = runs.execute(Run(Problem("toy", metric="mse"), Preset(runs.DEGREE_ONLY), 0))
    assert result == pytest.approx({"validation": 0, "test": 0}, abs=1e-12)
