"""From files, names and Python objects to GraphTensors, splits and batches.

Reading needs no TensorFlow: it is imported when a GraphTensor or a batch is first asked for.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfgnn_agg.data.batching import batches, steps_per_epoch
    from tfgnn_agg.data.catalog import NAMES
    from tfgnn_agg.data.fitting import fit_encoding
    from tfgnn_agg.data.graph_data import GraphData
    from tfgnn_agg.data.loading import load
    from tfgnn_agg.data.source import Source
    from tfgnn_agg.data.splits import Split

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

__all__ = ["NAMES", "GraphData", "Source", "Split", "batches", "fit_encoding", "load", "steps_per_epoch"]


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
