"""The data argument of the workflows that train."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.loading import load
from tfgnn_agg.data.source import Source
from tfgnn_agg.errors import InputError


def as_source(data: Any, **options: Any) -> Source | None:
    """Returns the name or files that `data` and the options stand for, or None for a Python object."""
    if isinstance(data, str | os.PathLike):
        data = Source(data=os.fspath(data))
    return dataclasses.replace(data or Source(), **options) if data is None or isinstance(data, Source) else None


def load_for_training(data: Any, seed: int, **options: Any) -> tuple[GraphData, Source | None]:
    """Takes whatever `load` takes or returns, and gives the loaded data with its source."""
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed is {seed}. Give a whole number from 0 to 2**63 - 1.")
    if not isinstance(data, GraphData):
        return load(data, seed=seed, **options), as_source(data, **options)
    if options:
        raise InputError(f"The data is loaded already. Pass {', '.join(options)} to `load` instead.")
    return data, None


def data_name(source: Source | None) -> str:
    """Returns a short name for titles and folders."""
    if source is None:
        return "data"
    return source.name or Path(os.path.abspath(source.data or source.nodes or "")).stem
