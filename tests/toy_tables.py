"""Small learnable tasks, written as the tables that users bring."""

import csv

import numpy as np

from tfgnn_agg.data.source import Source

AWKWARD_IDS = ["007", "NA", "1e5", "=1+1", "-3", "a,b", "<b>x</b>", "Zoë"]


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return str(path)


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def people(folder, count=60, seed=0, regression=False):
    """A ring of nodes whose label is the sign of `score`, or a multiple of it. The last node has no label."""
    rng = np.random.default_rng(seed)
    ids = [*AWKWARD_IDS, *(f"p{i}" for i in range(len(AWKWARD_IDS), count))]
    scores = rng.choice([-1, 1], count) * rng.uniform(0.5, 1.5, count)
    labels = [*(1000 + 50 * scores if regression else np.sign(scores).astype(int))[:-1], ""]
    nodes = [("name", "score", "noise", "vote"), *zip(ids, scores, rng.normal(size=count), labels, strict=True)]
    edges = [("source", "target"), *zip(ids, np.roll(ids, 1), strict=True)]
    paths = write_csv(folder / "nodes.csv", nodes), write_csv(folder / "edges.csv", edges)
    return Source(nodes=paths[0], edges=paths[1], id="name", label="vote")


def molecules(folder):
    """100 triangles. Training has batches of 32, 32 and 1, so that one of two replicas gets nothing in the last."""
    charges = np.random.default_rng(0).normal(size=(100, 3))
    nodes, edges = [("id", "molecule", "charge", "kind")], [("source", "target")]
    for (graph, atom), charge in np.ndenumerate(charges):
        nodes.append((3 * graph + atom, f"m{graph}", charge, "acid" if charges[graph].sum() > 0 else "base"))
        edges.append((3 * graph + atom, 3 * graph + (atom + 1) % 3))
    paths = write_csv(folder / "atoms.csv", nodes), write_csv(folder / "bonds.csv", edges)
    return Source(nodes=paths[0], edges=paths[1], label="kind", graph_id="molecule", split="65/20/15")


def as_arguments(source):
    return [f"--{name.replace('_', '-')}={value}" for name, value in vars(source).items() if value]
