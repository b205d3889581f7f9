"""Which settings a model gets for a task and a data set."""

import importlib.resources
import json
from typing import Any

from tfgnn_agg.errors import InputError
from tfgnn_agg.keras3.presets.settings import Preset
from tfgnn_agg.model_names import CONTROLLED, MODEL_NAMES, PAPER_MODELS
from tfgnn_agg.task import Task

# The skeleton that Mask, GOAT, their controls and the baselines share.
_GENERAL: dict[str, dict[str, Any]] = {
    "node classification": {
        "num_heads": 4,
        "reduce_type": "symmetric",
        "normalize_words": False,
        "word_dropout": 0.7,
        "dropout": 0.5,
        "l2": 5e-4,
        "monitor": "score",
        "epochs": 300,
    },
    "node regression": {
        "units": 32,
        "skip": True,
        "head_layers": 1,
        "clip_norm": 1.0,
        "cosine_decay": True,
        "epochs": 400,
        "patience": 150,
    },
    "graph": {
        "depth": 3,
        "units": 32,
        "num_heads": 2,
        "skip": True,
        "normalization": "layer",
        "readout": "mean|sum",
        "head_layers": 1,
        "dropout": 0.1,
        "word_dropout": 0.5,
        "learning_rate": 0.003,
        "clip_norm": 1.0,
        "patience": 30,
    },
}

_MASK_PAPER = {"learning_rate": 0.005, "dropout": 0.5, "own_state": "add", "monitor": "score"}
_GOAT_PAPER = {
    "units": 32,
    "num_heads": 4,
    "own_state": "none",
    "add_self_loops": True,
    "degree_scaling": False,
    "activation": "elu",
    "input_dropout": 0.5,
    "word_dropout": 0.5,
    "dropout": 0.5,
    "l2": 2.5e-4,
    "learning_rate": 0.005,
    "epochs": 500,
    "patience": 100,
    "monitor": "score",
}
_PAPERS: dict[tuple[str, str], dict[str, Any]] = {
    ("mask-paper", "node"): _MASK_PAPER | {"input_dropout": 0.5, "word_dropout": 0.5, "l2": 1e-4},
    ("mask-paper", "graph"): _MASK_PAPER
    | {"depth": 4, "units": 16, "normalization": "batch", "jumping_knowledge": True},
    ("goat-paper", "node"): _GOAT_PAPER,
    ("goat-paper", "graph"): _GOAT_PAPER | {"input_dropout": 0.0},
}

_CLOSED_NEIGHBORHOOD = ("goat", "gcn", "gat", "gin")  # As their papers define them.


def preset(name: str, task: Task, data_name: str | None = None, split_name: str | None = None) -> Preset:
    """Returns a model's general settings for the task, changed by what `by_data.json` has for the data set.

    That file maps "DATA" and "DATA/SPLIT" to the changes for each model, and the more specific entry wins. A control
    has the settings of the model that it controls. `python -m pipelines.papers` writes its searches' winners there,
    so run it after a change to the general settings.
    """
    if name not in MODEL_NAMES:
        raise InputError(f"There is no model {name!r}. Choose one of {', '.join(MODEL_NAMES)}.")
    model = CONTROLLED.get(name, name)
    if name in PAPER_MODELS:
        settings = dict(_PAPERS[name, task.level])
    else:
        kind = (
            "graph" if task.level == "graph" else f"node {'classification' if task.is_classification else 'regression'}"
        )
        settings = _GENERAL[kind] | {"add_self_loops": model in _CLOSED_NEIGHBORHOOD}
    by_data = json.loads(importlib.resources.files(__package__).joinpath("by_data.json").read_text("utf-8"))
    for where in (data_name, f"{data_name}/{split_name}"):
        settings |= by_data.get(where, {}).get(model, {})
    return Preset(name, **settings)
