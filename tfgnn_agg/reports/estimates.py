"""Means with confidence intervals that cover both the luck of the seeds and the luck of the test rows.

Seeds alone would call any steady gap real, even a single test row that one model always happens to get right.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.stats

CONFIDENCE = 0.95
_MAX_GROUPS = 30


@dataclasses.dataclass(frozen=True)
class Trial:
    """One model trained with one seed, scored by a metric where higher is better.

    Attributes:
        validation: The metric on validation rows.
        test: The metric on test rows.
        test_left_out: The test metric on each of `jackknife_rows`; None where those rows do not define it.
        seconds: The time that the run took.
        epochs: How many it ran.
    """

    validation: float
    test: float
    test_left_out: Sequence[float | None]
    seconds: float
    epochs: int


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A mean and the half width of its interval, which is infinite if the seeds or rows are too few to tell."""

    mean: float
    margin: float

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return abs(self.mean) > self.margin

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}}" + (f" ± {self.margin:{spec.lstrip('+')}}" if np.isfinite(self.margin) else "")


def jackknife_rows(count: int) -> list[np.ndarray]:
    """Splits `count` rows into random groups, the same each time, and returns the rows left without each group."""
    groups = min(count, _MAX_GROUPS)
    group_of = np.random.default_rng(0).permutation(count) % groups
    return [np.flatnonzero(group_of != group) for group in range(groups)]


def estimate(trials: Sequence[Trial], minus: Sequence[Trial] = ()) -> Estimate:
    """Returns a model's mean test score, or its lead over another that was tested on the same rows."""
    mean, left_out = 0.0, 0.0
    variances, freedom = [], []
    for sign, runs in (1, trials), (-1, minus):
        if runs:
            scores = np.array([run.test for run in runs])
            mean += sign * scores.mean()
            left_out += sign * np.array([run.test_left_out for run in runs], float).mean(axis=0)  # [groups]
            variances.append(scores.var(ddof=1) / len(runs) if len(runs) > 1 else np.nan)
            freedom.append(len(runs) - 1)
    groups = np.size(left_out)
    variances.append((groups - 1) * np.var(left_out) if groups > 1 else np.nan)
    freedom.append(groups - 1)

    total = sum(variances)
    if not total > 0:
        return Estimate(float(mean), 0.0 if total == 0 else np.inf)
    welch_freedom = total**2 / sum(variance**2 / count for variance, count in zip(variances, freedom, strict=True))
    return Estimate(float(mean), float(scipy.stats.t.ppf((1 + CONFIDENCE) / 2, welch_freedom) * np.sqrt(total)))
