"""What a model is measured on: a data set, a split, any noise, a metric and a protocol."""

import dataclasses
import functools
from typing import Literal

import numpy as np

from pipelines.papers import noise
from tfgnn_agg.data import GraphData, Split, load
from tfgnn_agg.data.catalog import GENERATED
from tfgnn_agg.task import Task

FOLDS = range(1, 11)


@dataclasses.dataclass(frozen=True)
class Problem:
    """Stored runs are keyed by the fields that differ from their defaults, so a new field needs a neutral one.

    Attributes:
        data: A data set's name.
        split: A split's name. A random one is the same for all seeds, so that no test row is ever searched on.
        metric: "accuracy", "roc_auc", "r2" or "mse".
        protocol: "holdout" for nodes. For graphs, "ten-fold" as in the GIN paper, or "nested".
        extra_edges: The random edges to add for each node, or if negative to delete.
        flipped_percent: The share of each node's binary features to flip.
        redrawn: Whether each seed draws its own random split. For problems without a search.
        fan_out: If set, training takes neighbour samples, for 512 nodes a step.
        inspected_node: If set, a run keeps the masks on the edges into this node.
    """

    data: str
    split: str | None = None
    metric: str = "accuracy"
    protocol: Literal["holdout", "ten-fold", "nested"] = "holdout"
    extra_edges: int = 0
    flipped_percent: int = 0
    redrawn: bool = False
    fan_out: tuple[int, ...] | None = None
    inspected_node: int | None = None

    @property
    def task(self) -> Task:
        """As much of the task as presets depend on. Writing a table must not need the data."""
        classes = () if self.metric in ("r2", "mse") else ("", "")
        return Task("node" if self.protocol == "holdout" else "graph", class_names=classes)

    def merit(self, score: float) -> float:
        """Higher is better."""
        return -score if self.metric == "mse" else score

    def load(self, seed: int, fold: int | None = None) -> GraphData:
        """Returns the data of one run. The seed draws a generated graph and any noise."""
        split = f"fold-{fold}" if fold else self.split
        loaded = _load(self.data, split, seed if self.redrawn or self.data in GENERATED else 0)
        if self.protocol == "ten-fold":  # It validates on the held-out fold, and has no test rows.
            train, validation, held_out = loaded.split.parts.values()
            loaded = dataclasses.replace(loaded, split=Split(np.union1d(train, validation), held_out, train[:0]))
        rng = np.random.default_rng([seed, 2])  # Neither the split's stream nor a generated graph's.
        if self.extra_edges:
            change = noise.add_edges if self.extra_edges > 0 else noise.delete_edges
            loaded = change(loaded, abs(self.extra_edges), rng)
        return noise.flip_features(loaded, self.flipped_percent, rng) if self.flipped_percent else loaded


@functools.lru_cache(maxsize=len(FOLDS))
def _load(name: str, split: str | None, seed: int) -> GraphData:
    return load(name, split=split, seed=seed)
