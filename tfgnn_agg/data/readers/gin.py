"""The text format of DGCNN and GIN.

The number of graphs; then for each a line `nodes label`, and a line `tag degree neighbours... attributes...` a node.
"""

from pathlib import Path

import numpy as np

from tfgnn_agg.data.assembly import undirected_edges
from tfgnn_agg.data.raw import EDGES, NODES, NUMBERS, Labels, NodeSet, RawData, as_text, check_finite
from tfgnn_agg.errors import InputError


def find(path: Path) -> Path | None:
    """Returns `path`, or a folder's `NAME/NAME.txt`, if it starts with a line of one number."""
    path = path / f"{path.resolve().name}.txt" if path.is_dir() else path
    if path.suffix != ".txt" or not path.is_file():
        return None
    with path.open(encoding="utf-8-sig") as file:
        return path if file.readline(100).strip().isdigit() else None


def read(path: Path) -> RawData:
    lines = (line.split() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip())
    tags: list[str] = []
    sizes, labels, ends, attributes = [], [], [], []
    try:
        for _ in range(int(next(lines)[0])):
            size, label = next(lines)
            start = len(tags)
            for node in range(start, start + int(size)):
                tag, degree, *rest = next(lines)
                ends += [(node, start + int(other)) for other in rest[: int(degree)]]
                attributes.append(rest[int(degree) :])
                tags.append(tag)
            sizes.append(int(size))
            labels.append(float(label))
    except StopIteration:
        raise InputError(f"{path.name} ends in the middle of graph {len(sizes) + 1}. Get a complete copy.") from None
    # Sets without tags give every node the same one. Leaving it out gets them the degree as a feature.
    features = {"node_label": as_text(tags)} if len(set(tags)) > 1 else {}
    if any(attributes):
        numbers = np.array(attributes, np.float64)
        check_finite(numbers, lambda node: f"{path.name}, node {node}")
        features[NUMBERS] = numbers.astype(np.float32)
    nodes = NodeSet(sizes=np.array(sizes, int), ids=as_text(range(len(tags))), features=features)
    source, target = np.array(ends, int).reshape(-1, 2).T
    return RawData(
        node_sets={NODES: nodes},
        edge_sets={EDGES: undirected_edges(nodes, source, target)},
        labels=Labels.from_array(labels, "classification"),
        graph_ids=as_text(range(len(sizes))),
    )
