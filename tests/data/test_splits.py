import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfgnn_agg import InputError
from tfgnn_agg.data import splits

LABELS = np.repeat(np.int32([0, 1, -1]), [80, 20, 7])


@given(st.lists(st.integers(-1, 3), min_size=10, max_size=80), st.integers(0, 99))
def test_a_random_split_partitions_the_labelled_rows_and_trains_on_every_class(labels, seed):
    labels = np.int32([0] * 7 + labels)
    split = splits.choose(None, {}, labels, seed)
    assert sorted(np.concatenate(list(split.parts.values()))) == np.flatnonzero(labels >= 0).tolist()
    assert set(labels[split.train]) == set(labels) - {-1}


def test_percentages_are_stratified_and_seeded():
    split = splits.choose("70/10/20", {}, LABELS, 0)
    assert [np.bincount(LABELS[rows]).tolist() for rows in split.parts.values()] == [[56, 14], [8, 2], [16, 4]]
    assert splits.choose("70/10/20", {}, LABELS, 0).test.tolist() == split.test.tolist()
    assert splits.choose("70/10/20", {}, LABELS, 1).test.tolist() != split.test.tolist()
    assert [len(rows) for rows in splits.choose("5/10/20", {}, LABELS, 0).parts.values()] == [5, 10, 20]


def test_ten_folds_test_each_row_once():
    folds = [splits.choose(f"fold-{number}", {}, LABELS, 0) for number in range(1, 11)]
    assert sorted(np.concatenate([fold.test for fold in folds])) == [*range(100)]
    for fold in folds:
        assert sorted(np.concatenate(list(fold.parts.values()))) == [*range(100)]
        assert np.bincount(LABELS[fold.test]).tolist() == [8, 2]


@pytest.mark.parametrize("name", ["public", "fold-11", "80/20/20", "80/0/20"])
def test_an_unknown_split_is_refused(name):
    with pytest.raises(InputError, match=name):
        splits.choose(name, {}, LABELS, 0)
