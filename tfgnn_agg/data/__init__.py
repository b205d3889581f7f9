"""From files, names and Python objects to GraphTensors, splits and batches.

Reading needs no TensorFlow: it is imported when a GraphTensor or a batch is first asked for.
"""

import importlib
from typing import Any

_HOME_OF = {
    "GraphData": "graph_data",
    "NAMES": "catalog",
    "Source": "source",
    "Split": "splits",
    "batches": "batching",
    "fit_encoding": "fitting",
    "load": "loading",
    "steps_per_epoch": "batching",
}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
