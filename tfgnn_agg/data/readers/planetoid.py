"""Cora, CiteSeer and PubMed as Planetoid pickled them."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from tfgnn_agg.data.assembly import single_graph
from tfgnn_agg.data.raw import Labels, RawData
from tfgnn_agg.errors import InputError

_VALIDATION_NODES = 500
_ALLOWED = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("scipy.sparse.csr", "csr_matrix"): scipy.sparse.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
}


def read(*paths: Path) -> RawData:
    """Reads the parts y, tx, ty, allx, ally, graph and test.index, in that order."""
    y, tx, ty, allx, ally, neighbours = map(_unpickle, paths[:-1])
    test = np.loadtxt(paths[-1], dtype=int, ndmin=1)
    count = max(len(neighbours), test.max() + 1)
    # The node of each stored row. CiteSeer has 15 nodes with none: they get no words and no label.
    nodes = np.concatenate([np.arange(len(ally)), test])
    placement = scipy.sparse.csr_array(
        (np.ones(len(nodes), np.float32), (nodes, range(len(nodes)))), (count, len(nodes))
    )
    labels = np.full(count, np.nan)
    labels[nodes] = np.vstack([ally, ty]).argmax(1)
    source, target = np.array([(i, j) for i, others in neighbours.items() for j in others if i != j]).T
    validation = np.arange(len(y), min(len(y) + _VALIDATION_NODES, len(ally)))
    rest = np.setdiff1d(nodes, np.concatenate([validation, test]))
    return single_graph(
        count,
        source,
        target,
        (placement @ scipy.sparse.vstack([allx, tx])).sorted_indices(),
        Labels.from_array(labels, "classification"),
        splits={"public": (np.arange(len(y)), validation, test), "full": (rest, validation, test)},
    )


def _unpickle(path: Path) -> Any:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) not in _ALLOWED:
                raise InputError(f"{path.name} is refused: it would load {module}.{name}. Get the original file.")
            return _ALLOWED[module, name]

    with path.open("rb") as file:
        value = Unpickler(file, encoding="latin1").load()
    if scipy.sparse.issparse(value):
        value.check_format(full_check=True)  # SciPy's kernels trust the indices.
    return value
