"""Mask (LA-GCN) and GOAT: learnable neighbourhood aggregators for TensorFlow-GNN and Keras 3.

The layers here are pieces for TF-GNN's own Keras 2 models; `tfgnn_agg.keras3` has the same ones for Keras 3.
Names load on first use, so that importing the package does not import TensorFlow.
"""

import importlib
import os
import sys
from typing import Any

_HOMES = {
    "errors": ("InputError",),
    "task": ("Task",),
    "ops": ("use_xla",),
    "convs.inspection": ("inspect",),
    "layers": (
        "GOATConv",
        "GOATGraphUpdate",
        "MaskConv",
        "MaskGraphUpdate",
        "graph_update_from_config_dict",
        "graph_update_get_config_dict",
    ),
    "serving": ("export",),
    "data": ("load",),
    **{f"workflows.{name}": (name,) for name in ("compare", "evaluate", "explain", "predict", "train")},
    "training": ("Run",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
_SUBPACKAGES = ("data", "keras3", "layers", "ops", "serving")

__all__ = sorted(_HOME_OF)


def _select_keras_2() -> None:
    """Points `tf.keras` at Keras 2, which TF-GNN needs. `import keras` stays Keras 3."""
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    tf = sys.modules.get("tensorflow")
    if tf is None:
        return
    if hasattr(tf.keras, "version"):  # Only Keras 3 has this function.
        raise ImportError(
            "tf.keras is already in use as Keras 3, which TF-GNN refuses: import tfgnn_agg before the first use of"
            " tf.keras, and write `import keras` where you want Keras 3."
        )
    # TensorFlow chose where `from tensorflow.keras import ...` looks when it was imported, and that import
    # would rebind tf.keras to Keras 3 under TF-GNN's feet.
    tf.__path__.insert(0, os.path.dirname(tf.keras.__path__[0]))


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]


_select_keras_2()
