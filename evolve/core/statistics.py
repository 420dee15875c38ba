"""Means with 95% confidence intervals, and significance tests."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
lazy from scipy.special import stdtrit

from evolve.core.arrays import FloatArray, compute_mean, drop_failures

SIGNIFICANCE_LEVEL = 0.05


def adapt_format(format_spec: str, magnitude: float) -> str:
    """Replace two decimals with two significant digits where they would hide a number of this magnitude."""
    return format_spec.replace(".2f", ".2g") if 1e-12 < magnitude < 0.05 else format_spec


class Estimate(Struct, frozen=True, forbid_unknown_fields=True):
    """A mean and its 95% confidence interval. `low` and `high` are None if there was only one sample."""

    mean: float
    low: float | None
    high: float | None

    @property
    def half_width(self) -> float:
        """0 if there is no interval."""
        return 0.0 if self.high is None else abs(self.high - self.mean)

    @property
    def sign(self) -> Literal[-1, 0, 1]:
        """0 unless the interval excludes zero."""
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return 0
        return 1 if self.low > 0 else -1

    def __str__(self) -> str:
        return format(self)

    def __format__(self, format_spec: str) -> str:
        format_spec = adapt_format(format_spec or ".2f", abs(self.mean) + self.half_width)
        interval = "" if self.low is None else f" [{self.low:{format_spec}}, {self.high:{format_spec}}]"
        return f"{self.mean:{format_spec}}{interval}"


def _compute_t_quantile(degrees_of_freedom: float, test_count: int = 1) -> float:
    return float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2 / test_count))


def _compute_welch_interval(mean: float, *samples: FloatArray) -> Estimate:
    """Return the 95% t interval around `mean`, given one sample for each independent source of variance."""
    usable_samples = [sample for sample in map(drop_failures, samples) if len(sample) > 1]
    if not usable_samples:
        return Estimate(mean=mean, low=None, high=None)

    variances = [float(sample.var(ddof=1)) / len(sample) for sample in usable_samples]
    total_variance = sum(variances)
    if total_variance == 0:
        return Estimate(mean=mean, low=mean, high=mean)

    # Welch-Satterthwaite equation.
    degrees_of_freedom = 1 / sum(
        (variance / total_variance) ** 2 / (len(sample) - 1)
        for variance, sample in zip(variances, usable_samples, strict=True)
    )
    half_width = _compute_t_quantile(degrees_of_freedom) * total_variance**0.5
    return Estimate(mean=mean, low=mean - half_width, high=mean + half_width)


def estimate_mean(values: FloatArray) -> Estimate:
    """Estimate the mean of `values`, which has shape (trial_count,) or (trial_count, search_seed_count).

    With several search seeds, the interval covers the variance between searches as well as between trials.
    NaN marks a failed evaluation, which is left out. The caller reports how many there are.
    """
    table = values.reshape(len(values), -1)
    return _compute_welch_interval(float(compute_mean(table)), compute_mean(table, axis=1), compute_mean(table, axis=0))


def estimate_paired_difference(first: FloatArray, second: FloatArray) -> Estimate:
    """Estimate the mean of `first` minus that of `second`, paired by trial. Shapes are as for `estimate_mean`."""
    first = first.reshape(len(first), -1)
    second = second.reshape(len(second), -1)
    trial_differences = compute_mean(first, axis=1) - compute_mean(second, axis=1)
    mean = float(compute_mean(trial_differences))
    over_trials = _compute_welch_interval(mean, trial_differences)
    over_seeds = _compute_welch_interval(mean, compute_mean(first, axis=0), compute_mean(second, axis=0))
    if over_seeds.low is None:
        return over_trials
    # Banerjee's combination. Welch's would credit a few seeds that agree by chance with the trials' degrees of freedom.
    half_width = math.hypot(over_trials.half_width, over_seeds.half_width)
    return Estimate(mean=mean, low=mean - half_width, high=mean + half_width)


def is_significant(difference: Estimate, test_count: int, trial_count: int, seed_counts: Sequence[int] = ()) -> bool:
    """Return whether `difference` is nonzero, with at most a 5% chance of any false positive in `test_count` tests.

    `seed_counts` has the number of search seeds of each side that was evolved. One seed gives no estimate of the
    variance between searches, so nothing is then significant.
    """
    degrees_of_freedom = min([trial_count, *seed_counts]) - 1  # a lower bound on Welch's
    if degrees_of_freedom < 1:
        return False
    if len(seed_counts) == 2 and difference.half_width <= 1e-9 * abs(difference.mean):
        # Without variance there is no t test: use the exact permutation test of the seeds.
        p_value = 2 / math.comb(sum(seed_counts), seed_counts[0])
        return difference.mean != 0 and p_value <= SIGNIFICANCE_LEVEL / test_count
    bonferroni_factor = _compute_t_quantile(degrees_of_freedom, test_count) / _compute_t_quantile(degrees_of_freedom)
    return abs(difference.mean) > bonferroni_factor * difference.half_width
