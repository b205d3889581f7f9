"""Runs that are killed, run out of disk, or are spread over devices and workers, against one that is left alone."""

import contextlib
import itertools
import json
import math
import resource
import shutil
import signal

import numpy as np
import portpicker
import pytest
import toy_tables
from rigged_command import child, small_models, wait_for_stall

from tfgnn_agg import cli, files
from tfgnn_agg.training import Run
from tfgnn_agg.training.learner import Learner

NO_DROPOUT = {"dropout": 0.0}  # Replicas draw other masks than one device does.


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    source = toy_tables.molecules(tmp_path_factory.mktemp("data"))
    return lambda out, *more: [
        "train",
        *toy_tables.as_arguments(source),
        "--model=mask",
        "--epochs=6",
        f"--out={out}",
        *more,
    ]


def run_here(arguments, **changes):
    with small_models(**changes):
        return cli.main(arguments)


def result(folder):
    history = files.read_json(folder / "history.json")["epochs"]
    run = Run.open(folder)
    return [history["loss"], history["val_loss"], list(run.metrics["test"].values()), *run.model.get_weights()]


@pytest.fixture(scope="module")
def undisturbed(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert run_here(command(folder)) == 0
    return folder


@pytest.fixture(scope="module")
def on_one_device(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert run_here(command(folder, "--strategy=one-device"), **NO_DROPOUT) == 0
    return folder


def test_a_run_killed_within_a_checkpoint_resumes_exactly(command, undisturbed, tmp_path, capsys):
    with child(command(tmp_path), stall_in_checkpoint=4) as process:
        wait_for_stall(process)
        assert run_here(command(tmp_path)) == 2
        assert "Another process is writing" in capsys.readouterr().err
        process.send_signal(signal.SIGKILL)
        assert process.communicate()[1] == ""  # No log noise.
    assert {path.name for path in files.contents(tmp_path)} == {"config.json", "checkpoints", "logs"}

    assert run_here(command(tmp_path, "--seed=1")) == 2
    assert "seed 0, not 1" in capsys.readouterr().err
    assert run_here(command(tmp_path)) == 0
    assert "Resuming from epoch 3\n" in capsys.readouterr().out
    np.testing.assert_equal(result(tmp_path), result(undisturbed))
    assert not list(tmp_path.rglob(".partial-*"))


def test_ctrl_c_gives_one_line_and_keeps_the_last_checkpoint(command, tmp_path):
    with child(command(tmp_path), stall_in_checkpoint=2) as process:
        wait_for_stall(process)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert process.stderr.read() == "tfgnn-agg: interrupted. Repeat the command to resume.\n"
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["latest.npz"]


def test_a_run_that_ended_while_writing_its_results_trains_no_more(command, undisturbed, tmp_path, capsys):
    shutil.copytree(undisturbed, tmp_path, dirs_exist_ok=True)
    (tmp_path / "metrics.json").unlink()
    assert run_here(command(tmp_path)) == 0
    assert "Resuming from epoch 6\n" in capsys.readouterr().out
    assert (tmp_path / "history.json").read_text() == (undisturbed / "history.json").read_text()
    np.testing.assert_equal(result(tmp_path), result(undisturbed))


def test_a_diverging_run_says_so_and_stores_its_best_weights(command, tmp_path, capsys, monkeypatch):
    epochs, train = itertools.count(1), Learner.train

    def diverge_in_third_epoch(learner, *arguments):
        if next(epochs) == 3:
            learner.model.optimizer.learning_rate = math.inf
        return train(learner, *arguments)

    monkeypatch.setattr(Learner, "train", diverge_in_third_epoch)
    assert run_here(command(tmp_path)) == 0
    history = files.read_json(tmp_path / "history.json")
    assert history["stopped"] == "non-finite loss"
    assert f"not finite in epoch 3. Keeping the weights of epoch {history['best_epoch']}" in capsys.readouterr().err
    assert all(np.isfinite(values).all() for values in result(tmp_path))


@contextlib.contextmanager
def no_room_for(path):
    """Makes writes fail part of the way through a file of that size, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size * 9 // 10, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_no_half_written_file(command, undisturbed, tmp_path, capsys):
    for name in ("checkpoints/latest.npz", "model.keras", "saved_model/1/saved_model.pb"):  # By size, and in order.
        with no_room_for(undisturbed / name):
            assert run_here(command(tmp_path)) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert "File too large" in line and line.endswith("Repeat the command to resume.")
        assert not (tmp_path / name).exists() and not (tmp_path / "metrics.json").exists()
    assert not list((tmp_path / "saved_model").iterdir())
    assert run_here(command(tmp_path)) == 0
    np.testing.assert_equal(result(tmp_path), result(undisturbed))


def assert_close(folder, expected):
    for ours, theirs in zip(result(folder), result(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_two_devices_match_one(command, on_one_device, tmp_path):
    with child(command(tmp_path, "--strategy=mirrored"), devices=2, changes=NO_DROPOUT) as process:
        output, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    assert "on 2 devices" in output
    assert_close(tmp_path, on_one_device)


def test_two_workers_match_one_device_after_losing_one(command, on_one_device, tmp_path):
    @contextlib.contextmanager
    def cluster(**rigging):
        addresses = {"worker": [f"127.0.0.1:{portpicker.pick_unused_port()}" for _ in range(2)]}

        def worker(index):
            config = json.dumps({"cluster": addresses, "task": {"type": "worker", "index": index}})
            arguments = command(tmp_path / f"disk-{index}", "--strategy=multi-worker")
            return child(arguments, changes=NO_DROPOUT, TF_CONFIG=config, **rigging)

        with worker(0) as chief, worker(1) as other:
            yield chief, other

    with cluster(stall_in_checkpoint=2) as (chief, other):
        wait_for_stall(chief)
        other.kill()
        other.wait()
        errors = chief.communicate("\n", timeout=600)[1]
        assert chief.returncode == 1
        assert "a worker was lost" in errors and errors.endswith("Repeat the command to resume.\n")

    with cluster() as workers:
        for worker in workers:
            output, errors = worker.communicate(timeout=600)
            assert (worker.returncode, errors) == (0, "")
            assert "Resuming from epoch 2\n" in output
    assert not (tmp_path / "disk-1").exists()
    assert_close(tmp_path / "disk-0", on_one_device)
