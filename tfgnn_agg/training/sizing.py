"""Whether a step takes whole graphs or neighbour samples."""

import numbers
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tensorflow as tf
from tensorflow.python.client import device_lib  # No public call gives a GPU's memory.

from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.raw import ItemSet, kind_of, width_of
from tfgnn_agg.data.shards import Shards
from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.presets import Preset

FAN_OUT = (25, 10)
SEEDS_PER_BATCH = 512

_USABLE_SHARE = 0.6  # Of the memory. The rest covers the estimate's error and whatever else runs.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))

# What a step holds, in float32 values. The models that are not listed keep a few states for each edge.
_COPIES_OF_FEATURES = 5
_STATES_PER_NODE = 12
_INDICES_PER_EDGE = 16
_STATES_PER_EDGE = dict.fromkeys(("mask", "mask-constant", "mask-paper", "mlp", "gcn", "sage-mean", "gin"), 0)
_STATES_PER_EDGE |= {"pna": 8}
_USUAL_STATES_PER_EDGE = 4


def choose_batches(
    data: GraphData | Shards,
    presets: Iterable[Preset],
    fan_out: Sequence[int] | None,
    batch_size: int | None,
    memory: int,
) -> tuple[dict[str, Any], str]:
    """Returns `fit`'s `fan_out` and `batch_size`, where they apply, and a line that tells the user about them.

    Nodes are sampled if the user gave either option, or if any preset's step would not fit in `memory` bytes.
    """
    if fan_out is not None and not (isinstance(fan_out, list | tuple) and fan_out and all(map(_is_count, fan_out))):
        raise InputError(f"--fan-out is {fan_out!r}. Give a number of at least 1 for each hop, such as [25, 10].")
    if batch_size is not None and not _is_count(batch_size):
        raise InputError(f"--batch-size is {batch_size!r}. Give a whole number of at least 1.")
    if data.task.level == "graph":
        if fan_out:
            raise InputError("--fan-out is for tasks on nodes, and this one is on graphs. Use --batch-size alone.")
        return {"batch_size": int(batch_size)} if batch_size else {}, ""

    reason = "Sampling"
    if isinstance(data, Shards):
        if fan_out and tuple(fan_out) != data.fan_out:
            raise InputError(f"{data.folder} was sampled with another fan-out. Leave out --fan-out, or sample again.")
        fan_out, reason = data.fan_out, "Streaming samples"
    elif not fan_out and not batch_size:
        needed = max(step_bytes(data, preset) for preset in presets)
        if needed <= _USABLE_SHARE * memory:
            return {}, ""
        reason = (
            f"A whole-graph step would take about {needed / 1e9:.1f} GB of the {memory / 1e9:.1f} here, so sampling"
        )
    fan_out, batch_size = [int(most) for most in fan_out or FAN_OUT], int(batch_size or SEEDS_PER_BATCH)
    line = f"{reason} with --fan-out {','.join(map(str, fan_out))} --batch-size {batch_size}.\n"
    return {"fan_out": fan_out, "batch_size": batch_size}, line


def step_bytes(data: GraphData, preset: Preset) -> int:
    """Estimates the peak memory of training on whole graphs, the data included."""
    hops = 0 if preset.name == "mlp" else preset.depth + preset.propagation_steps
    per_node = _STATES_PER_NODE * preset.units * (1 + preset.depth) + 2 * preset.units * preset.propagation_steps
    states = _STATES_PER_EDGE.get(preset.name, _USUAL_STATES_PER_EDGE) * preset.units * preset.depth
    values = sum(nodes.sizes * (per_node + _feature_values(nodes)) for nodes in data.node_sets.values())
    for edges in data.edge_sets.values():
        # With edge features, the table of messages has a row for each edge, not for each sender.
        messages = _USUAL_STATES_PER_EDGE * preset.units * hops if edges.features else 0
        values = values + edges.sizes * float(_INDICES_PER_EDGE * hops + states + messages + _feature_values(edges))
    return int(4 * np.sort(values)[-preset.batch_size :].sum())


def total_memory() -> int:
    """Returns the bytes of the machine, its container or its smallest GPU, whichever is least.

    What is free at the moment does not count, so that a command that is resumed decides as it did before.
    """
    limits = [psutil.virtual_memory().total]
    limits += [
        int(text) for path in _CONTAINER_LIMITS if path.is_file() and (text := path.read_text().strip()).isdigit()
    ]
    if tf.config.get_visible_devices("GPU"):
        limits += [device.memory_limit for device in device_lib.list_local_devices() if device.device_type == "GPU"]
    return min(limits)


def _feature_values(items: ItemSet) -> float:
    """Returns the values that one item's features take on their way into the model."""
    widths = [
        2 * x.nnz / max(items.total, 1) if kind_of(x) == "sparse" else width_of(x) for x in items.features.values()
    ]
    return float(_COPIES_OF_FEATURES * sum(widths))


def _is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= 1
