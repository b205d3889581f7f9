"""Runs the kernels from `gpu_lower` through JAX, checks their values, and times them beside the PyTorch peers.

Our time is that of the kernels alone, forward and backward: the plain TensorFlow ops around them, which project,
sort and pack, cannot run here. The peers' time is that of the whole layer.
"""

import functools
import json
import os
from pathlib import Path
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch needs memory too.

import jax
import numpy as np
import torch
from absl import app, flags
from jax.extend import backend
from jaxlib import xla_client

from pipelines.benchmarks import layer_steps_torch
from pipelines.benchmarks.gpu_files import load, random_floats, some_values
from pipelines.benchmarks.graphs import Graph
from pipelines.benchmarks.layer_cases import PEERS, Layer, Step, step_times

_FOLDER = flags.DEFINE_string("folder", None, "What gpu_lower wrote.", required=True)
_PEERS = flags.DEFINE_bool("peers", True, "Whether to time the peers too.")


def milliseconds(step: Step) -> float:
    return 1e3 * min(step_times(step, 0.3)[1:])


def run_kernel(folder: Path, kernel: dict[str, Any]) -> tuple[float, float]:
    """Returns the time, and the largest error in any output, relative to that output's largest value."""
    devices = xla_client.DeviceList(tuple(jax.devices()[:1]))
    executable = backend.get_backend().compile_and_load(kernel["module"], devices, xla_client.CompileOptions())
    arguments = jax.device_put([*random_floats(kernel["float_shapes"]), *(load(folder, x) for x in kernel["indices"])])
    errors = []
    for output, name in zip(executable.execute(arguments), kernel["expected"], strict=True):
        expected = load(folder, name)
        errors.append(np.abs(some_values(np.asarray(output)) - expected).max() / np.abs(expected).max())
    return milliseconds(lambda: jax.block_until_ready(executable.execute(arguments))), float(np.max(errors))


def run_peers(layer: Layer, graph: Graph) -> tuple[float, str]:
    def wait_for(step: Step) -> None:
        step()
        torch.cuda.synchronize()

    steps = ((peer, layer_steps_torch.step_maker(peer, layer)(graph)) for peer in PEERS[layer.name])
    return min((milliseconds(functools.partial(wait_for, step)), peer) for peer, step in steps if step)


def main(_: list[str]) -> None:
    folder = Path(_FOLDER.value)
    if _PEERS.value:
        torch.set_default_device("cuda")
    print(jax.devices()[0].device_kind)
    print("| Layer | Graph | Kernels, ms | Relative error | Fastest peer, ms | Ratio |\n" + "|---" * 6 + "|")
    for case in map(json.loads, (folder / "cases.jsonl").read_text().splitlines()):
        layer, (num_nodes, *ends) = Layer(**case["layer"]), (load(folder, name) for name in case["topology"])
        times, errors = zip(*(run_kernel(folder, kernel) for kernel in case["kernels"]), strict=True)
        peer_ms, peer = run_peers(layer, Graph(int(num_nodes), *ends)) if _PEERS.value else (np.nan, "not run")
        cells = f"{sum(times):.2f} | {np.max(errors):.0e} | {peer_ms:.2f} ({peer}) | {peer_ms / sum(times):.1f}x"
        print(f"| {layer} | {case['graph']} | {cells} |", flush=True)


if __name__ == "__main__":
    app.run(main)
