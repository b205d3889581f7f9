"""A JSON map from node id to the indices of the node's active features."""

import itertools
import json
from pathlib import Path

import numpy as np
import scipy.sparse

from tfgnn_agg.data import limits
from tfgnn_agg.data.readers.damage import readable
from tfgnn_agg.errors import InputError


def read(path: str, ids: np.ndarray, width: int | None, notes: list[str]) -> scipy.sparse.csr_array:
    """Returns a 0/1 row for each id, and adds to `notes`. Indices past a given `width` are new words, and dropped."""
    file = Path(path).expanduser()
    with readable(path):
        limits.check(file.stat().st_size, limits.MAX_TABLE_BYTES, f"bytes in {path}")
        active = json.loads(file.read_text(encoding="utf-8-sig"))
    form = 'It must map each node id to a list of feature indices, as in {"7": [0, 12]}.'
    if not isinstance(active, dict):
        raise InputError(f"{file.name} is not a JSON object. {form}")
    for key, value in active.items():
        if not isinstance(value, list) or not all(type(i) is int and 0 <= i < limits.MAX_FEATURE_WIDTH for i in value):
            raise InputError(
                f'{file.name}: the entry for "{key}" is not a list of whole numbers from 0 to '
                f"{limits.MAX_FEATURE_WIDTH - 1:,}. {form}"
            )
    rows = [active.get(node, ()) for node in ids]
    indices = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
    absent = [node for node in ids if node not in active]
    if len(absent) == len(ids) or not (width or len(indices)):
        raise InputError(f'{file.name} has no features for any id of the node table, such as "{ids[0]}". {form}')
    found = int(indices.max(initial=0)) + 1
    starts = np.cumsum([0, *map(len, rows)])
    words = scipy.sparse.csr_array((np.ones(len(indices), np.float32), indices, starts), (len(ids), found))
    words.sum_duplicates()
    words.data[:] = 1
    words.resize(len(ids), width or found)
    if absent:
        notes.append(f'{len(absent):,} nodes, such as "{absent[0]}", have no entry in {file.name}.')
    if found > words.shape[1]:
        notes.append(f"Feature indices from {width} up are new to the model, and were left out.")
    return words
