"""What a table's columns become: labels, features, or nothing."""

import re
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pyarrow.compute as pc
import scipy.sparse

from tfgnn_agg.data import limits
from tfgnn_agg.data.layout import Layout
from tfgnn_agg.data.raw import NUMBERS, WORDS, Labels, Values, check_finite, is_bag_of_words
from tfgnn_agg.data.readers import numerals
from tfgnn_agg.data.readers.table import Table, is_unnamed, plain_name
from tfgnn_agg.data.summary import listing
from tfgnn_agg.data.targets import class_keys

Features = tuple[dict[str, Values], dict[str, list[str]]]  # Each feature's values, and its columns.
LabelDetector = Callable[[np.ndarray], bool]

_ALWAYS_CODES = {"id", "ids", "idx", "uuid", "guid", "code", "zip", "postcode"}
_OFTEN_CODES = {"no", "nr", "num", "number", "key", "index", "phone", "row", "serial"}
_MANY = 20  # Fewer rows or values than this show no pattern.
_TAKEN_NAMES = (NUMBERS, WORDS, f"{WORDS}_indices", f"{WORDS}_values", "source", "target", "sizes", "examples")


def read_labels(table: Table, column: str) -> Labels:
    text = table.text(column)
    name = f'column "{column}" of {table.name}'
    numbers, is_text = numerals.parse(table, column)
    if not is_text.any():
        check_finite(numbers, table.where)
        return Labels(np.where(np.isnan(numbers), "", text), numbers, name=name)
    if _has_typos(numbers, text[is_text]):
        raise numerals.not_a_number(table, column, is_text)
    spellings = set(text)
    absent = {cell for cell in spellings if cell.lower() in numerals.NO_VALUE}
    if not all(cell.isupper() and len(cell) <= 4 for cell in spellings - absent):
        absent.add("NA")  # How R writes no value. Among codes such as EU and AS, it is one more.
    return Labels(np.array(["" if cell in absent else cell for cell in text], object), name=name)


def label_detector(cells: Labels, labels: Labels) -> LabelDetector:
    """Returns a test for columns that are the label again, as it is or in other words: `class_id` and `class_name`.

    Args:
        cells: The label in each row of the table.
        labels: The label of each thing to predict. A graph has one, however many rows repeat it.
    """
    from pandas import factorize  # Numbers values by first appearance, so columns that rename each other are equal.

    rows = np.flatnonzero(cells.text != "")
    classes, numbers = factorize(class_keys(cells)[rows])[0], cells.numbers
    counts = np.bincount(factorize(class_keys(labels)[labels.text != ""])[0], minlength=1)
    enough = bool(counts.sum() >= _MANY and counts.sum() - counts.max() >= 5)  # A rare flag may match by chance.

    def is_label(values: np.ndarray) -> bool:
        if 2 * len(counts) > counts.sum():  # Any two columns of all-different values rename each other.
            return enough and numbers is not None and np.array_equal(values[rows], numbers[rows].astype(np.float32))
        return enough and all(np.array_equal(factorize(values[rows[:n]])[0], classes[:n]) for n in (100, None))

    return is_label


def screen(
    table: Table, skip: Collection[str], is_label: LabelDetector | None, notes: list[str]
) -> dict[str, np.ndarray]:
    """Returns the columns that are fit to be features, as float32 or text, and adds `notes` on the others."""
    kept: dict[str, np.ndarray] = {}
    reasons: dict[str, list[str]] = {}
    for column in table.columns:
        if column not in skip:
            values = _read_column(table, column)
            if isinstance(values, str):
                reasons.setdefault(values, []).append(column)
            elif is_label and is_label(values):
                reasons.setdefault("a copy of the label", []).append(column)
            else:
                kept[column] = values
    for reason, names in reasons.items():
        notes += left_out(table, reason, names)
    return kept


def left_out(table: Table, reason: str, names: list[str]) -> list[str]:
    return [f"Left out of {table.name} as {reason}: {listing(names)}."] if names else []


def pack(columns: Mapping[str, np.ndarray], *, words: bool) -> Features:
    """Returns one feature for all numbers and one for each category. With `words`, many rare flags become a bag."""
    groups = {NUMBERS: [name for name, values in columns.items() if values.dtype != object]}
    flags = [name for name in groups[NUMBERS] if ((columns[name] == 0) | (columns[name] == 1)).all()]
    ones = sum(int(np.count_nonzero(columns[name])) for name in flags)
    if words and flags and is_bag_of_words((len(columns[flags[0]]), len(flags)), ones):
        groups = {NUMBERS: sorted(set(groups[NUMBERS]) - set(flags), key=groups[NUMBERS].index), WORDS: flags}
    groups = {feature: names for feature, names in groups.items() if names}
    for name in (name for name, values in columns.items() if values.dtype == object):
        # The name goes into Keras inputs and serving signatures, which take few characters.
        feature = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
        feature = feature if feature[:1].isalpha() else f"column_{feature or len(groups)}"
        while feature in groups or feature in _TAKEN_NAMES:
            feature += "_column"
        groups[feature] = [name]
    return {feature: _join([columns[name] for name in names], feature) for feature, names in groups.items()}, groups


def read_like(table: Table, wanted: Layout) -> Features:
    """Returns the features that a layout made from columns, finding those by name."""
    groups = {feature: form["columns"] for feature, form in wanted.items() if form["columns"]}
    features = {}
    for feature, names in groups.items():
        values = []
        for name in names:
            if not (column := table.find(name)):
                raise table.lacks(name, "that the model was trained on")
            if wanted[feature]["kind"] == "categorical":
                values.append(_categories(table, column))
                continue
            numbers, is_text = numerals.parse(table, column, flags=True)
            if is_text.any():
                raise numerals.not_a_number(table, column, is_text)
            values.append(_as_float32(table, column, numbers))
        features[feature] = _join(values, feature)
    return features, groups


def _join(columns: list[np.ndarray], feature: str) -> Values:
    if columns[0].dtype == object:
        return columns[0]
    limits.check(len(columns) * len(columns[0]), limits.MAX_DENSE_VALUES, "feature values")
    matrix = np.stack(columns, axis=1)
    return scipy.sparse.csr_array(matrix) if feature == WORDS else matrix


def _read_column(table: Table, column: str) -> np.ndarray | str:
    """Returns a column's values, or the reason why it is no feature."""
    ending = plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)).rpartition("_")[2].lstrip("#")
    if is_unnamed(column) or plain_name(column) in ("id", "#id"):
        return "names or ids"
    numbers, is_text = numerals.parse(table, column, flags=True)
    present = numbers[~np.isnan(numbers)]
    whole = bool((present == np.floor(present)).all())
    if not len(present) and not is_text.any():
        return "empty"
    if not (ending in _ALWAYS_CODES and whole):
        if not is_text.any():
            is_id = whole and _are_serial_numbers(present, named=ending in _OFTEN_CODES)
            return "names or ids" if is_id else _as_float32(table, column, numbers)
        if len(present) and _has_typos(numbers, table.text(column)[is_text]):
            raise numerals.not_a_number(table, column, is_text)
    filled = table.strings(column).filter(pc.not_equal(table.strings(column), ""))
    distinct = len(filled.unique())
    if distinct == 1 and len(filled) == len(table):
        return "the same in every row"
    if distinct == len(filled) > 2 or (distinct > _MANY and 2 * distinct >= len(filled)):
        return "names or ids"
    return _categories(table, column)


def _categories(table: Table, column: str) -> np.ndarray:
    """Returns the cells as typed, but codes without the ".0" that pandas gives them all when one of them is missing."""
    cells = table.strings(column)
    as_floats = pc.all(pc.match_substring_regex(cells, r"^(-?\d+\.0)?$")).as_py()
    return (pc.replace_substring(cells, ".0", "") if as_floats else cells).to_numpy()


def _as_float32(table: Table, column: str, numbers: np.ndarray) -> np.ndarray:
    check_finite(numbers, lambda row: f'{table.where(row)}, column "{column}"')
    return numbers.astype(np.float32)


def _are_serial_numbers(numbers: np.ndarray, named: bool) -> bool:
    low, high = numbers.min(), numbers.max()
    counting = high - low + 1 == len(numbers) and (low in (0, 1) or low >= 10_000)
    long = low >= 1e8 and high < 10 * low and not 9e8 < low <= high < 2.2e9  # Those are Unix times.
    return bool((named or (len(numbers) >= _MANY and (counting or long))) and len(np.unique(numbers)) == len(numbers))


def _has_typos(numbers: np.ndarray, words: np.ndarray) -> bool:
    """Whether a column is numbers with a few stray words, rather than categories such as 1, 2, 3+."""
    present = numbers[~np.isnan(numbers)]
    distinct = len(np.unique(present))
    levels = distinct <= 10 and 2 * distinct <= len(present) and len(words) > max(1, 0.01 * len(present))
    # Codes, such as ticket numbers, mix whole numbers with many different words. Measurements do not.
    codes = (present == np.floor(present)).all() and len(set(words)) > max(2, distinct / 10)
    return len(words) < len(present) and not codes and not levels
