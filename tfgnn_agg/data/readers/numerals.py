"""Numbers as people and spreadsheets write them."""

import contextlib
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfgnn_agg.data.readers.table import Table
from tfgnn_agg.errors import InputError

# Never a class. The rest may be one, such as the region NA or the severity None, but not among numbers.
NO_VALUE = ("", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
MISSING = (*NO_VALUE, "na", "n.a.", "none", "missing", "unknown", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}")

_TRUE, _FALSE = ("true", "yes"), ("false", "no")
_ORNAMENTS = "[$€£¥%\\s\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}]"
_PATTERNS = {
    decimal: (
        rf"^[+-]?(((\d+|[1-9]\d?\d?([{group}]\d\d\d?)*[{group}]\d\d\d)"  # The whole part, perhaps in groups.
        rf"([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)$"
    )
    for decimal, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    cell = re.sub(_ORNAMENTS, "", cell.lower().replace("\N{MINUS SIGN}", "-"))
    return any(re.match(pattern, cell) for pattern in _PATTERNS.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Returns the mark that the unambiguous numbers among the cells agree on, if any."""
    fits = [[mark for mark, pattern in _PATTERNS.items() if re.match(pattern, cell)] for cell in set(cells)]
    marks = {fitting[0] for fitting in fits if len(fitting) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse(table: Table, column: str, *, flags: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Returns a column's float64 numbers, NaN where it has none, and which of its cells are text instead.

    With `flags`, True/False and yes/no count as 1/0.
    """
    values = table.columns[column]
    no_text = np.zeros(len(values), bool)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values.cast(pa.float64(), safe=False).to_numpy(), no_text
    cells = table.strings(column)
    if table.decimal == "." or (table.decimal is None and table.delimiter != ";"):
        with contextlib.suppress(pa.ArrowInvalid):  # Plain numbers need none of what follows.
            cells[:20].cast(pa.float64())  # Failing on a whole column of text is slow.
            return cells.cast(pa.float64()).to_numpy(), no_text
    encoded = cells.combine_chunks().dictionary_encode()
    spelling = encoded.indices.to_numpy()
    lower = pc.utf8_lower(encoded.dictionary)
    missing = _mask(pc.is_in(lower, pa.array(MISSING)))
    bare = pc.replace_substring_regex(pc.replace_substring(lower, "\N{MINUS SIGN}", "-"), _ORNAMENTS, "")
    bare = pc.replace_substring_regex(bare, r"^\((.+)\)$|^(.+)-$", r"-\1\2")  # An accountant's negatives.
    point, comma = _read(bare, "."), _read(bare, ",")
    numbers = {".": point, ",": comma}[_settle(table, column, point, comma, spelling)]
    numbers = numbers / np.where(_mask(pc.ends_with(lower, "%")), 100, 1)
    if flags:
        for number, words in enumerate((_FALSE, _TRUE)):
            numbers[_mask(pc.is_in(lower, pa.array(words)))] = number
    return numbers[spelling], (np.isnan(numbers) & ~missing)[spelling]


def not_a_number(table: Table, column: str, is_text: np.ndarray) -> InputError:
    row = int(is_text.argmax())
    return InputError(
        f'{table.where(row)}: "{table.strings(column)[row]}" is not a number like the rest of column "{column}" '
        f"({is_text.sum():,} such cells). Correct it, or leave it blank."
    )


def _read(cells: pa.Array, decimal: str) -> np.ndarray:
    fitting = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[decimal]), cells, None)
    plain = pc.replace_substring(pc.replace_substring(fitting, "," if decimal == "." else ".", ""), ",", ".")
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _settle(table: Table, column: str, point: np.ndarray, comma: np.ndarray, spelling: np.ndarray) -> str:
    """Returns a column's decimal mark, given its distinct cells as read with each."""
    unread = np.isnan(point).sum() - np.isnan(comma).sum()
    differ = np.abs(np.nan_to_num(point) - np.nan_to_num(comma)) * ~np.isnan(point) * ~np.isnan(comma) > 0
    if unread or not differ.any():
        return "," if unread > 0 else "."
    row = int(differ[spelling].argmax())
    cell = table.strings(column)[row].as_py()
    # A file delimited by semicolons comes from a locale with decimal commas, but is also written by hand with points.
    usual = {(",", ","): ".", (";", ","): ",", (";", "."): None, ("\t", ","): None}
    mark = table.decimal or usual.get((table.delimiter or ",", "," if "," in cell else "."), ".")
    if mark is None:
        raise InputError(
            f'{table.where(row)}: "{cell}" in column "{column}" could be {point[spelling[row]]:g} or '
            f"{comma[spelling[row]]:g}. Save the table with commas between columns and no thousands separators."
        )
    return mark


def _mask(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
