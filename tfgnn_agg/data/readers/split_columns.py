"""The columns that assign rows to training, validation and test. They are never features."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfgnn_agg.data.raw import Labels, Parts
from tfgnn_agg.data.readers import numerals
from tfgnn_agg.data.readers.table import Table, plain_name
from tfgnn_agg.data.splits import is_drawn
from tfgnn_agg.errors import InputError

UNASSIGNED = -1
PART_OF = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}
_NEVER_FEATURES = re.compile(r"(.*_)?(split|fold|kfold)(_\d+)?")
_MASK = re.compile(rf"(is_|in_)?({'|'.join(PART_OF)})(_mask|_set)?")


def read(table: Table, chosen: str | None, labels: Labels | None) -> tuple[dict[str, np.ndarray], set[str]]:
    """Returns each row's part (0, 1, 2 or UNASSIGNED) in each of the table's splits, and the columns that they use.

    Args:
        table: The node table.
        chosen: The `--split` option. If it names a column, that has to be a valid split.
        labels: Rows without a label may have any value in a split column.
    """
    masks = _find_masks(table)
    used = set(masks) | {column for column in table.columns if _NEVER_FEATURES.fullmatch(plain_name(column))}
    naming = {column for column in table.columns if _names_parts(table, column)}
    required = table.find(chosen or "split") if table.has_header else None
    if chosen and is_drawn(chosen) and required not in naming:
        return {}, used | naming
    splits = {}
    for column in sorted(table.columns, key=lambda column: column != required):
        if column == required or column in naming:
            used.add(column)
            cells = table.text(column)
            parts = np.array([PART_OF.get(cell.lower(), UNASSIGNED) for cell in cells], np.int8)
            unknown = (parts == UNASSIGNED) & (cells != "") & (labels.text != "" if labels else False)
            if unknown.any() and (column == required or not chosen):
                raise InputError(
                    f'{table.where(unknown.argmax())}: "{cells[unknown.argmax()]}" in the split column "{column}" is '
                    "not train, validation or test. Correct it, leave it blank, or pass --split random."
                )
            if (parts != UNASSIGNED).any():
                splits[chosen if chosen and column == required else column] = parts
    if masks and chosen not in splits:
        splits["masks"] = _from_masks(table, masks)
    return splits, used


def as_rows(parts: np.ndarray) -> Parts:
    return np.flatnonzero(parts == 0), np.flatnonzero(parts == 1), np.flatnonzero(parts == 2)


def _names_parts(table: Table, column: str) -> bool:
    """Whether most cells name a part, and not all the same one: "train" may be a way to travel."""
    if pa.types.is_integer(table.columns[column].type) or pa.types.is_floating(table.columns[column].type):
        return False
    cells = pc.utf8_lower(table.strings(column))
    named = cells.filter(pc.is_in(cells, pa.array(list(PART_OF))))
    several = len({PART_OF[cell] for cell in named.unique().to_pylist()}) > 1
    return several and 2 * len(named) > pc.sum(pc.not_equal(cells, "")).as_py()


def _find_masks(table: Table) -> dict[str, tuple[int, np.ndarray]]:
    """Returns the part and the marked rows of each column like `train_mask` or `is_test`."""
    masks, certain = {}, False
    for column in table.columns:
        if match := _MASK.fullmatch(plain_name(column)):
            numbers, is_text = numerals.parse(table, column, flags=True)
            if not is_text.any() and np.isin(np.nan_to_num(numbers), (0, 1)).all():
                masks[column] = PART_OF[match[2]], numbers == 1
                certain |= bool(match[1] or match[3])
    return masks if certain or len(masks) > 1 else {}


def _from_masks(table: Table, masks: dict[str, tuple[int, np.ndarray]]) -> np.ndarray:
    twice = np.sum([marked for _, marked in masks.values()], axis=0) > 1
    if twice.any():
        raise InputError(f"{table.where(twice.argmax())}: the row is marked in two of {', '.join(masks)}. Keep one.")
    given = {part for part, _ in masks.values()}
    parts = np.full(len(table), 0 if 0 not in given else 2 if given == {0} else UNASSIGNED, np.int8)
    for part, marked in masks.values():
        parts[marked] = part
    return parts
