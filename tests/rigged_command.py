"""The real command in a child process, with a small model, and held still at a chosen moment for a test to kill."""

import contextlib
import dataclasses
import itertools
import json
import math
import os
import subprocess
import sys
import time
from unittest import mock


@contextlib.contextmanager
def small_models(**changes):
    """Makes every preset one narrow layer, which traces quickly."""
    from tfgnn_agg.keras3 import presets

    real = presets.preset
    with mock.patch.object(
        presets, "preset", lambda *args: dataclasses.replace(real(*args), depth=1, units=8, **changes)
    ):
        yield


@contextlib.contextmanager
def child(arguments, *, stall_in_checkpoint=None, devices=1, changes=None, **environment):
    """Starts the command, and kills it on leaving if it still runs."""
    rigging = json.dumps([stall_in_checkpoint, devices, changes or {}])
    inherited = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, __file__, rigging, *map(str, arguments)]
    with subprocess.Popen(command, env=inherited | environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_stall(process):
    assert "stalled\n" in iter(process.stdout.readline, ""), process.stderr.read()


def _main(stall_in_checkpoint, devices, changes):
    import select
    import signal

    from tfgnn_agg import cli, files

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs inherit an ignored one.
    with cli.quiet.quiet_tensorflow():
        import tensorflow as tf
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)

    from tfgnn_agg.training.state import Checkpoints

    Checkpoints.MIN_SECONDS_APART, Checkpoints.MAX_SHARE_OF_TIME = 0, math.inf  # One after every epoch.
    real_atomic, checkpoints = files.atomic, itertools.count(1)

    @contextlib.contextmanager
    def stalling_atomic(path):
        """Stops with half of a checkpoint written, until a line arrives on stdin."""
        with real_atomic(path) as temporary:
            yield temporary
            if path.suffix == ".npz" and next(checkpoints) == stall_in_checkpoint:
                whole = temporary.read_bytes()
                temporary.write_bytes(whole[: len(whole) // 2])
                print("stalled", flush=True)
                while not select.select([sys.stdin], [], [], 0)[0]:
                    time.sleep(0.02)  # Short, since a signal that another thread receives would not end a long wait.
                temporary.write_bytes(whole)

    with small_models(**changes), mock.patch.object(files, "atomic", stalling_atomic):
        return cli.main(sys.argv[2:])


if __name__ == "__main__":
    sys.exit(_main(*json.loads(sys.argv[1])))
