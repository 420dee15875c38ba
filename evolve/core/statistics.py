"""Means with 95% confidence intervals, and significance tests. docs/method.md gives the method."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
lazy from scipy.special import betaincinv, ndtri, stdtrit

from evolve.core.arrays import NO_VALUES, FloatArray, compute_mean, drop_failures

SIGNIFICANCE_LEVEL = 0.05
ROUNDING_TOLERANCE = 1e-11  # relative; values that differ by less count as one


def adapt_format(format_spec: str, magnitude: float) -> str:
    """Replace two decimals with two significant digits where they would hide a number of this magnitude."""
    return format_spec.replace(".2f", ".2g") if 1e-12 < magnitude < 0.05 else format_spec


class Estimate(Struct, frozen=True, forbid_unknown_fields=True):
    """A mean and its 95% confidence interval. `low` and `high` are None if there was only one sample."""

    mean: float
    low: float | None
    high: float | None

    @property
    def errors(self) -> tuple[float, float]:
        """The distances from the mean to the ends of the interval, or 0 if there is none."""
        if self.low is None or self.high is None:
            return 0.0, 0.0
        return abs(self.mean - self.low), abs(self.high - self.mean)

    @property
    def half_width(self) -> float:
        return max(self.errors)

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


def compute_t_quantile(degrees_of_freedom: float, test_count: int = 1) -> float:
    """Return the half-width, in standard errors, of each of `test_count` intervals that all cover 95% of the time."""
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
    half_width = compute_t_quantile(degrees_of_freedom) * total_variance**0.5
    return Estimate(mean=mean, low=mean - half_width, high=mean + half_width)


def _list_levels(values: FloatArray) -> list[float]:
    """Return the distinct values in ascending order if there are at most two, and otherwise none."""
    values = drop_failures(values)
    if not len(values):
        return []
    low, high = float(values.min()), float(values.max())
    is_low, is_high = (np.abs(values - level) <= ROUNDING_TOLERANCE * abs(level) for level in (low, high))
    return [low] if is_low.all() else [low, high] if (is_low | is_high).all() else []


def _compute_binomial_bounds(fraction: float, trial_count: int) -> tuple[float, float]:
    """Return the Clopper-Pearson interval of a probability."""
    count = fraction * trial_count
    low = betaincinv(count, trial_count - count + 1, SIGNIFICANCE_LEVEL / 2) if fraction > 0 else 0
    high = betaincinv(count + 1, trial_count - count, 1 - SIGNIFICANCE_LEVEL / 2) if fraction < 1 else 1
    return float(low), float(high)


def _find_unseen_extremes(value: float, other_scores: FloatArray) -> tuple[float, float]:
    """Return the lowest and the highest score that further trials may give, after all so far gave `value`."""
    other_scores = drop_failures(other_scores)
    levels = _list_levels(np.append(other_scores, value))
    if len(levels) == 2:
        return levels[0], levels[1]
    if value in (0, 1):  # a success rate
        return min(0, other_scores.min(initial=0)), 1
    if levels:
        return value - abs(value), value + abs(value)
    # Among many distinct scores, one that no other vector has is a function of the rewards alone.
    if (other_scores == value).sum() < 2:
        return value, value
    return float(other_scores.min()), float(other_scores.max())


def estimate_mean(values: FloatArray, other_scores: FloatArray = NO_VALUES) -> Estimate:
    """Estimate the mean of `values`, which has shape (trial_count,) or (trial_count, search_seed_count).

    With several search seeds, the interval covers the variance between searches as well as between trials. NaN is
    left out. The sample variance of one or two distinct values is often too small, so they get a binomial interval.
    If all values agree, `other_scores`, which other vectors had, suggest what another trial could give.
    """
    table = values.reshape(len(values), -1)
    trial_means = drop_failures(compute_mean(table, axis=1))
    estimate = _compute_welch_interval(float(compute_mean(table)), trial_means, compute_mean(table, axis=0))
    levels = _list_levels(table)
    is_binary = set(levels) <= {0, 1}
    if not levels or len(trial_means) < 2 or (len(levels) == len(trial_means) and not is_binary):
        return estimate

    mean = estimate.mean if len(levels) == 2 else levels[0]
    lowest, highest = levels if len(levels) == 2 else _find_unseen_extremes(mean, other_scores)
    if len(levels) == 2:
        fraction_bounds = _compute_binomial_bounds((mean - lowest) / (highest - lowest), len(trial_means))
        low, high = (lowest + bound * (highest - lowest) for bound in fraction_bounds)
    else:
        _, unseen_fraction = _compute_binomial_bounds(0, len(trial_means))
        low, high = (mean + unseen_fraction * (extreme - mean) for extreme in (lowest, highest))
    if table.shape[1] > 1 and estimate.low is not None and estimate.high is not None:
        low, high = max(lowest, min(low, estimate.low)), min(highest, max(high, estimate.high))
    return Estimate(mean=mean, low=float(low), high=float(high))


def _compute_paired_binomial_interval(first: FloatArray, second: FloatArray, mean: float) -> Estimate | None:
    """Return the interval of Bonett and Price (2012), if the two samples are successes and failures."""
    levels = _list_levels(np.append(first, second))
    differences = drop_failures(first - second)
    has_variation = len(_list_levels(first)) == 2 or len(_list_levels(second)) == 2
    if len(differences) < 2 or not (levels == [1] or 0 in levels or (levels and has_variation)):
        return None
    span = levels[-1] - levels[0] or 1
    adjusted_count = len(differences) + 2
    gain, loss = ((int(np.sum(sign * differences > 0)) + 1) / adjusted_count for sign in (1, -1))
    half_width = float(ndtri(1 - SIGNIFICANCE_LEVEL / 2)) * math.sqrt(
        (gain + loss - (gain - loss) ** 2) / adjusted_count
    )
    low, high = (span * float(np.clip(gain - loss + sign * half_width, -1, 1)) for sign in (-1, 1))
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def estimate_paired_difference(first: FloatArray, second: FloatArray) -> Estimate:
    """Estimate the mean of `first` minus that of `second`, paired by trial. Shapes are as for `estimate_mean`."""
    first = first.reshape(len(first), -1)
    second = second.reshape(len(second), -1)
    first_means, second_means = compute_mean(first, axis=1), compute_mean(second, axis=1)
    mean = float(compute_mean(first_means - second_means))
    over_trials = _compute_paired_binomial_interval(first_means, second_means, mean) or _compute_welch_interval(
        mean, first_means - second_means
    )
    over_seeds = _compute_welch_interval(mean, compute_mean(first, axis=0), compute_mean(second, axis=0))
    if over_seeds.low is None:
        return over_trials
    # Banerjee's combination. Welch's would credit a few seeds that agree by chance with the trials' degrees of freedom.
    below, above = (math.hypot(error, over_seeds.half_width) for error in over_trials.errors)
    return Estimate(mean=mean, low=mean - below, high=mean + above)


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
    bonferroni_factor = compute_t_quantile(degrees_of_freedom, test_count) / compute_t_quantile(degrees_of_freedom)
    below, above = difference.errors
    return abs(difference.mean) > bonferroni_factor * (below if difference.mean > 0 else above)
