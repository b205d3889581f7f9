"""The TU Dortmund format: a folder of `NAME_A.txt`, `NAME_graph_indicator.txt` and optional files beside them."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfgnn_agg.data import limits
from tfgnn_agg.data.assembly import undirected_edges
from tfgnn_agg.data.raw import EDGES, NODES, NUMBERS, Labels, NodeSet, RawData, Values, as_text, check_finite
from tfgnn_agg.data.readers.damage import readable
from tfgnn_agg.errors import InputError


def find(path: Path) -> list[Path]:
    """Returns the files of the TU set in or under a folder, if there is one."""
    found = sorted(file for depth in range(3) for file in path.glob("*/" * depth + "[!.]*_A.txt"))
    if len(found) > 1:
        raise InputError(
            f"There are several TU sets here: {', '.join(file.name for file in found)}. Name one's folder."
        )
    return [file for a in found for file in a.parent.iterdir() if file.name.startswith(a.name.removesuffix("A.txt"))]


def read(paths: Iterable[Path]) -> RawData:
    by_name = {path.name: path for path in paths}
    prefix = next(name for name in by_name if name.endswith("_A.txt")).removesuffix("A.txt")
    files = {name.removeprefix(prefix).removesuffix(".txt"): path for name, path in by_name.items()}
    if "graph_indicator" not in files:
        raise InputError(f"{prefix}graph_indicator.txt is missing. It gives the graph of each node.")
    graph = _matrix(files["graph_indicator"], np.int64)[:, 0]
    limits.check(len(graph), limits.MAX_NODES, "nodes")
    ends = _matrix(files["A"], np.int64).reshape(-1, 2)
    outside = ((ends < 1) | (ends > len(graph))).any(1)
    if outside.any():
        raise InputError(f"{prefix}A.txt, line {outside.argmax() + 1}: nodes are numbered from 1 to {len(graph)}.")
    labels = _labels(files)
    count = len(labels.text) if labels else int(graph.max(initial=0))
    outside = (graph < 1) | (graph > min(count, limits.MAX_NODES))
    if outside.any():
        raise InputError(
            f"{prefix}graph_indicator.txt, line {outside.argmax() + 1}: graphs are numbered from 1 to {count}, "
            "one for each label."
        )
    order = np.argsort(graph, kind="stable")
    features = {name: values[order] for name, values in _features(files, "node", len(graph)).items()}
    nodes = NodeSet(sizes=np.bincount(graph - 1, minlength=count), ids=as_text(order + 1), features=features)
    source, target = np.argsort(order)[ends.T - 1]
    edges = undirected_edges(nodes, source, target, _features(files, "edge", len(ends)))
    graph_ids = as_text(range(1, count + 1))
    return RawData(node_sets={NODES: nodes}, edge_sets={EDGES: edges}, labels=labels, graph_ids=graph_ids)


def _labels(files: dict[str, Path]) -> Labels | None:
    for part, task in (("graph_labels", "classification"), ("graph_attributes", "regression")):
        if part in files:
            return Labels.from_array(_matrix(files[part], np.float64), task)
    return None


def _features(files: dict[str, Path], item: str, count: int) -> dict[str, Values]:
    features = {}
    if path := files.get(f"{item}_attributes"):
        numbers = _matrix(path, np.float64, count)
        check_finite(numbers, lambda row: f"{item}_attributes.txt, line {row + 1}")
        features[NUMBERS] = numbers.astype(np.float32)
    if path := files.get(f"{item}_labels"):
        for number, column in enumerate(_matrix(path, np.int64, count).T):
            features[f"{item}_label" + (f"_{number + 1}" if number else "")] = as_text(column)
    return features


def _matrix(path: Path, dtype: type, rows: int | None = None) -> np.ndarray:
    with readable(path.name), warnings.catch_warnings(action="ignore"):  # NumPy warns of a set without edges.
        matrix: np.ndarray = np.loadtxt(path, dtype=dtype, delimiter=",", ndmin=2, encoding="utf-8-sig")
    if rows is not None and len(matrix) != rows:
        raise InputError(f"{path.name} has {len(matrix):,} lines, but needs {rows:,}: one for each node or edge.")
    return matrix
