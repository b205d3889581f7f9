"""From labels as typed to a task: class indices, or the numbers of a regression."""

import collections
import contextlib
import unicodedata

import numpy as np

from tfgnn_agg.data import limits
from tfgnn_agg.data.raw import Labels, check_finite
from tfgnn_agg.errors import InputError

UNLABELLED = -1
_FEW_CLASSES = 20


def labelled_rows(targets: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(targets) if targets.dtype.kind == "f" else targets != UNLABELLED)


def find_classes(labels: Labels, task: str | None) -> tuple[str, ...]:
    """Returns the classes in the user's commonest spelling, sorted, or none for a regression."""
    present = labels.text != ""
    if not present.any():
        raise InputError(f"No row has a label in {labels.name}. Training needs some labelled rows.")
    task = task or labels.task
    numbers = None if labels.numbers is None else labels.numbers[present]
    if numbers is not None and (task == "regression" or (task is None and not _are_classes(numbers))):
        if numbers.min() == numbers.max():
            raise InputError(f"Every label in {labels.name} is {numbers[0]:g}, so there is nothing to learn.")
        return ()
    if task == "regression":
        raise InputError(f"A regression needs numbers, but there is text in {labels.name}. Leave out --task.")
    spellings: dict[float | str, str] = {}
    for (key, text), _ in collections.Counter(
        zip(class_keys(labels)[present], labels.text[present], strict=True)
    ).most_common():
        spellings.setdefault(key, text)
    if len(spellings) == 1:
        raise InputError(
            f'There is a single class, "{labels.text[present][0]}", in {labels.name}. Training needs at least two: '
            "label some rows of another class. A blank label means unlabelled."
        )
    if len(spellings) > limits.MAX_CLASSES or (len(spellings) == present.sum() > _FEW_CLASSES):
        raise InputError(
            f"There are {len(spellings):,} classes for {present.sum():,} labelled rows in {labels.name}. Classes must "
            f"repeat, and the limit is {limits.MAX_CLASSES:,}. Name another column with --label, or merge classes."
        )
    return tuple(spellings[key] for key in sorted(spellings))


def encode(labels: Labels, class_names: tuple[str, ...]) -> np.ndarray:
    """Returns int32 class indices with -1 for no label or, without classes, float32 numbers with NaN."""
    if not class_names:
        if labels.numbers is None:
            raise InputError(f"The model predicts numbers, but there is text in {labels.name}.")
        check_finite(labels.numbers, lambda row: f"Row {row + 1} of {labels.name}")
        return labels.numbers.astype(np.float32)
    numeric = labels.numbers is not None
    index = {spelling_key(name, numeric): position for position, name in enumerate(class_names)}
    by_spelling = {name: position for position, name in enumerate(class_names)} | {"": UNLABELLED}
    targets = np.empty(len(labels.text), np.int32)
    for row, (text, key) in enumerate(zip(labels.text, class_keys(labels), strict=True)):
        target = by_spelling.get(text, index.get(key))
        if target is None:
            raise InputError(
                f'The class "{text}" in {labels.name} is not one that the model was trained on '
                f"({', '.join(class_names[:10])}). Correct it or leave it blank."
            )
        targets[row] = target
    return targets


def could_be_either(labels: Labels) -> bool:
    """Whether the labels are whole numbers that their source does not declare to be classes or amounts."""
    if labels.task or labels.numbers is None:
        return False
    distinct = np.unique(labels.numbers[labels.text != ""])
    return bool(len(distinct) > 2 and (distinct == np.floor(distinct)).all())


def _are_classes(numbers: np.ndarray) -> bool:
    """Whole numbers are classes if they are few, or count up from 0 or 1, and repeat."""
    distinct = np.unique(numbers)
    if (distinct != np.floor(distinct)).any():
        return False
    counting = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    if len(distinct) > _FEW_CLASSES:
        return bool(counting and 10 * len(distinct) <= len(numbers) and len(distinct) <= limits.MAX_CLASSES)
    return bool(len(distinct) <= 2 or 2 * len(distinct) <= len(numbers))


def spelling_key(text: str, numeric: bool = False) -> float | str:
    """What makes two spellings one class: 1 and 1.0, or Spam and SPAM. Case tells single letters apart."""
    with contextlib.suppress(ValueError):
        if numeric:
            return float(text)
    text = unicodedata.normalize("NFKC", text)
    return " ".join(text.casefold().removesuffix(".").split()) if len(text) > 1 else text


def class_keys(labels: Labels) -> np.ndarray:
    """Returns a value for each row that is equal for the spellings of one class."""
    if labels.numbers is not None:
        return labels.numbers
    keys = {text: spelling_key(text) for text in set(labels.text)}
    return np.array([keys[text] for text in labels.text], object)
