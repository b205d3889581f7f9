"""Data that is hard to sample: hubs, lone nodes, self loops, parallel edges and every kind of feature."""

import numpy as np
import scipy.sparse

from tfgnn_agg.data.graph_data import GraphData
from tfgnn_agg.data.raw import EdgeSet, NodeSet, as_text
from tfgnn_agg.data.splits import Split
from tfgnn_agg.task import Task

SIZES = {"user": 40, "item": 25, "shop": 4}
ENDS = {"follows": ("user", "user"), "sold": ("item", "user"), "offers": ("shop", "item"), "rivals": ("shop", "shop")}


def marketplace(ends=tuple(ENDS)):
    """Users are the rows. Shops have no features, and a sale's first feature is its position."""
    rng = np.random.default_rng(0)
    ages = rng.normal(30, 5, (SIZES["user"], 2)).astype(np.float32)
    ages[3, 0] = np.nan
    features = {
        "user": {"age": ages, "origin": as_text(rng.choice(["north", "south"], SIZES["user"]))},
        "item": {"words": scipy.sparse.csr_array((rng.random((SIZES["item"], 6)) < 0.3).astype(np.float32))},
        "shop": {},
    }
    node_sets = {
        name: NodeSet(sizes=np.array([SIZES[name]]), ids=as_text(range(SIZES[name])), features=features[name])
        for name in sorted({end for name in ends for end in ENDS[name]})
    }
    edge_sets = {}
    for name in ends:
        (source_set, target_set), count = ENDS[name], 4 * SIZES[ENDS[name][1]]
        target = np.sort((SIZES[target_set] * rng.random(count) ** 3).astype(np.int32))
        source = rng.integers(SIZES[source_set], size=count, dtype=np.int32)
        if source_set == target_set:
            source[::7] = target[::7]
        edge_sets[name] = EdgeSet(
            sizes=np.array([count]),
            source=source,
            target=target,
            source_set=source_set,
            target_set=target_set,
            features={"sale": np.arange(count, dtype=np.float32)[:, None]} if name == "sold" else {},
        )
    rows = np.arange(SIZES["user"])
    labels = (ages[:, 1] > 30).astype(np.int32)
    split = Split(rows[:25], rows[25:33], rows[33:])
    return GraphData(node_sets, edge_sets, Task("node", "user", ("young", "old")), labels, as_text(rows), split, {})
