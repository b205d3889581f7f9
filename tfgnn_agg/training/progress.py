"""Showing a run's epochs as they end: on the terminal, and to TensorBoard."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import tensorflow as tf
import tqdm

from tfgnn_agg.training.state import State

Listener = Callable[[int, Mapping[str, float]], None]  # Takes an epoch, counted from 1, and its record.

_SECONDS_BETWEEN_LINES = 5.0


def describe(metrics: Mapping[str, float]) -> str:
    return ", ".join(
        f"{name} {value:.4f}" if abs(value) >= 0.01 else f"{name} {value:.3g}" for name, value in metrics.items()
    )


@contextlib.contextmanager
def progress_bar(state: State, epochs: int) -> Iterator[Listener]:
    """Draws a bar on a terminal. A pipe or a log file gets a plain line every few seconds instead."""
    last_line = -math.inf

    def show(epoch: int, record: Mapping[str, float]) -> None:
        nonlocal last_line
        text = describe({name: value for name, value in record.items() if name == "loss" or name.startswith("val_")})
        if not bar.disable:
            bar.set_postfix_str(text, refresh=False)
            bar.update()
        elif time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            print(f"Epoch {epoch}/{epochs}: {text}", flush=True)

    layout = "Epoch {n}/{total} |{bar:20}| {elapsed}<{remaining}{postfix}"
    with tqdm.tqdm(total=epochs, initial=state.epochs, bar_format=layout, file=sys.stdout, disable=None) as bar:
        yield show


@contextlib.contextmanager
def tensorboard_log(state: State, folder: Path) -> Iterator[Listener]:
    """Writes scalars tagged `train/...` and `validation/...`.

    The log starts afresh from the history, so that it drops the epochs that a killed run did after its last
    checkpoint. Events are written directly, since `tf.summary.scalar` takes a good part of a small graph's epoch.
    """

    def log(epoch: int, record: Mapping[str, float]) -> None:
        event = tf.compat.v1.Event(wall_time=time.time(), step=epoch)
        for name, value in record.items():
            tag = f"validation/{name.removeprefix('val_')}" if name.startswith("val_") else f"train/{name}"
            event.summary.value.add(tag=tag, simple_value=value)
        writer.write(event.SerializeToString())
        writer.flush()

    folder.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "events.out.tfevents.history")) as writer:
        for epoch in range(1, state.epochs + 1):
            log(epoch, state.record(epoch))
        yield log
