"""Edges ranked by a model's masks or attention, and the test of that ranking."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from tfgnn_agg.convs.inspection import Inspection
from tfgnn_agg.reports.explanation import Removal
from tfgnn_agg.workflows.excerpts import Excerpt

SHARES_REMOVED = (0.1, 0.25, 0.5)
RANDOM_RANKINGS = 19  # Beating them all happens by chance one time in twenty.

Predict = Callable[[Mapping[str, np.ndarray]], float]  # Takes the positions to remove from each edge set.


def rank_edges(excerpt: Excerpt, inspections: Sequence[Inspection], receiver: int | None) -> pd.DataFrame:
    """Returns the edges into `receiver`, or all edges, highest score first.

    The columns are `edge_set`, `position` in it, `sender` and `receiver` as `excerpt.number` gives them, and `score`:
    the mean mask or attention weight, relative to the other edges' and averaged over the layers. It is NaN throughout
    if the model does not tell the edges apart.
    """
    tables = [pd.DataFrame({"edge_set": [], "position": [], "sender": [], "receiver": [], "score": []}, dtype=int)]
    for name, edges in excerpt.edge_sets.items():
        senders, receivers = (
            excerpt.number(edges.source_set, edges.source),
            excerpt.number(edges.target_set, edges.target),
        )
        positions = np.arange(edges.total) if receiver is None else np.flatnonzero(receivers == receiver)
        if len(positions):
            layers = [
                _strengths(found, edges.target)[positions] for found in inspections if found.edge_set_name == name
            ]
            score = np.mean([values / (values.mean() or 1) for values in layers], axis=0) if layers else 0.0
            ends = {"sender": senders[positions], "receiver": receivers[positions]}
            tables.append(pd.DataFrame({"edge_set": name, "position": positions, **ends, "score": score}))
    table = pd.concat(tables[1:] or tables).sort_values("score", ascending=False, kind="stable", ignore_index=True)
    return table if table["score"].max() - table["score"].min() > 1e-5 else table.assign(score=np.nan)


def removal_test(predict: Predict, ranked: pd.DataFrame) -> Removal:
    """Returns the prediction without the first few of the `ranked` edges, and without as many random ones."""

    @functools.cache  # A node with few edges has few subsets of them.
    def without(rows: tuple[int, ...]) -> float:
        groups = ranked.iloc[list(rows)].groupby("edge_set")["position"]
        return predict({str(name): positions.to_numpy() for name, positions in groups})

    def curve(order: np.ndarray) -> list[float]:
        return [without(tuple(np.sort(order[:count]).tolist())) for count in counts]

    counts = sorted({math.ceil(share * len(ranked)) for share in SHARES_REMOVED})
    rng = np.random.default_rng(0)
    return Removal(
        before=without(()),
        counts=counts,
        ranked=np.array(curve(np.arange(len(ranked)))) if ranked["score"].notna().any() else None,
        random=np.array([curve(rng.permutation(len(ranked))) for _ in range(RANDOM_RANKINGS)]),
    )


def _strengths(found: Inspection, receivers: np.ndarray) -> np.ndarray:
    if found.mask is not None:
        return found.mask.mean(axis=1)
    assert found.weights is not None
    # A receiver's weights sum to 1, so unscaled they would rank the edges into the smallest neighbourhoods first.
    return found.weights.mean(axis=1) * (np.bincount(receivers)[receivers] + (found.loop_weights is not None))
