import numpy as np
import pytest
import scipy.stats

from tfgnn_agg.reports.estimates import Trial, estimate, jackknife_rows


def trial(hits):
    hits = np.asarray(hits, float)
    return Trial(0.0, hits.mean(), [hits[rows].mean() for rows in jackknife_rows(len(hits))], 1.0, 1)


def test_with_equal_seeds_the_interval_is_students_over_the_rows():
    hits = np.arange(20) % 4 > 0
    expected = scipy.stats.ttest_1samp(hits, 0).confidence_interval()
    found = estimate([trial(hits)] * 3)
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(tuple(expected))


def test_with_equal_rows_a_gap_gets_welchs_interval_over_the_seeds():
    ours, theirs = [0.8, 0.83, 0.81], [0.7, 0.79, 0.75]
    expected = scipy.stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    found = estimate([trial([score] * 10) for score in ours], minus=[trial([score] * 10) for score in theirs])
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(tuple(expected))


def test_one_row_that_every_seed_gets_right_is_no_clear_lead():
    hits = np.arange(100) < 80
    assert not estimate([trial(hits | (np.arange(100) == 99))] * 5, minus=[trial(hits)] * 5).is_clear


def test_a_gap_on_the_same_rows_is_clear_though_the_intervals_overlap():
    better, worse = [trial(np.arange(300) < 200)] * 3, [trial(np.arange(300) < 188)] * 3
    assert estimate(better).mean - estimate(better).margin < estimate(worse).mean
    assert estimate(better, minus=worse).is_clear


def test_equally_good_models_are_told_apart_at_most_one_time_in_twenty():
    rng = np.random.default_rng(0)

    def model():
        quirks = rng.normal(size=60)
        return [trial(quirks + 0.3 * rng.normal(size=60) > 0) for _ in range(3)]

    assert np.mean([estimate(model(), minus=model()).is_clear for _ in range(200)]) <= 0.05


@pytest.mark.parametrize("trials", [[trial([0, 1, 1])], [Trial(0.5, 0.5, [0.4, None], 1.0, 1)] * 2])
def test_one_seed_or_too_few_rows_give_no_interval(trials):
    assert estimate(trials).margin == np.inf
    assert "±" not in f"{estimate(trials):.3f}"
