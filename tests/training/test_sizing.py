import dataclasses

import hub_graphs
import pytest

from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.presets import Preset
from tfgnn_agg.task import Task
from tfgnn_agg.training import sizing

NODES = hub_graphs.marketplace(["follows"])
GRAPHS = dataclasses.replace(NODES, task=Task("graph"))
MASK, GOAT = Preset("mask"), Preset("goat")


@pytest.mark.parametrize(
    ("data", "fan_out", "batch_size", "expected"),
    [
        (NODES, None, None, {}),
        (NODES, (5,), None, {"fan_out": [5], "batch_size": 512}),
        (NODES, None, 64, {"fan_out": [25, 10], "batch_size": 64}),
        (GRAPHS, None, 64, {"batch_size": 64}),
    ],
)
def test_either_option_samples_nodes(data, fan_out, batch_size, expected):
    assert sizing.choose_batches(data, [GOAT], fan_out, batch_size, memory=10**9)[0] == expected


def test_the_largest_model_decides_whether_to_sample():
    memory = sizing.step_bytes(NODES, MASK) * 2
    assert sizing.choose_batches(NODES, [MASK], None, None, memory) == ({}, "")
    options, line = sizing.choose_batches(NODES, [MASK, GOAT], None, None, memory)
    assert options == {"fan_out": [25, 10], "batch_size": 512}
    assert "so sampling with --fan-out 25,10 --batch-size 512" in line


def test_a_container_s_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "_CONTAINER_LIMITS", [limit := tmp_path / "memory.max"])
    machine = sizing.total_memory()
    for text, expected in ("max\n", machine), ("1000000\n", 10**6):
        limit.write_text(text)
        assert sizing.total_memory() == expected


@pytest.mark.parametrize(
    ("data", "fan_out", "batch_size", "message"),
    [
        *((NODES, bad, None, "at least 1 for each hop") for bad in ([], [5, 0], [2.5], "25,10", 25)),
        (NODES, None, 0, "--batch-size is 0"),
        (GRAPHS, [5], None, "for tasks on nodes"),
    ],
)
def test_bad_options_are_refused(data, fan_out, batch_size, message):
    with pytest.raises(InputError, match=message):
        sizing.choose_batches(data, [MASK], fan_out, batch_size, memory=10**9)
