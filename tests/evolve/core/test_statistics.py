import numpy as np
import pytest
from scipy.stats import binom

from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference, is_significant


def test_interval_uses_student_t():
    estimate = estimate_mean(np.array([1.0, 2, 3]))
    half_width = 4.303 / 3**0.5
    assert (estimate.low, estimate.mean, estimate.high) == pytest.approx((2 - half_width, 2, 2 + half_width), abs=1e-3)


def test_single_sample_has_no_interval():
    assert estimate_mean(np.ones(1)) == Estimate(mean=1, low=None, high=None)


def test_interval_over_seeds_and_trials_has_nominal_coverage():
    rng = np.random.default_rng(0)
    tables = (rng.normal(size=(40, 1)) + rng.normal(0, 0.3, 5) + rng.normal(0, 0.5, (40, 5)) for _ in range(1000))
    assert 0.93 < np.mean([estimate_mean(table).sign == 0 for table in tables]) < 0.98


def test_pairing_cancels_shared_noise():
    noise = np.random.default_rng(0).normal(0, 10, 20)
    difference = estimate_paired_difference(noise + 0.1, noise)
    assert (difference.low, difference.high) == pytest.approx((0.1, 0.1))
    assert difference.sign == 1


def test_significance_is_corrected_for_test_count():
    sample_sizes = {"trial_count": 200, "seed_counts": [5, 5]}
    marginal_difference = Estimate(mean=1.2, low=0.2, high=2.2)
    assert is_significant(marginal_difference, test_count=1, **sample_sizes)
    assert not is_significant(marginal_difference, test_count=15, **sample_sizes)
    assert is_significant(Estimate(mean=7, low=6, high=8), test_count=15, **sample_sizes)


@pytest.mark.parametrize(("seed_count", "expected"), [(2, False), (3, False), (5, True)])
def test_difference_without_variance_needs_enough_seeds(seed_count, expected):
    difference = Estimate(mean=1, low=1, high=1)
    assert is_significant(difference, test_count=3, trial_count=200, seed_counts=[seed_count] * 2) == expected


def test_small_estimate_keeps_two_significant_digits():
    assert str(Estimate(0.0012, 0.001, 0.0014)) == "0.0012 [0.001, 0.0014]"
    assert str(Estimate(1.2, 1.0, 1.4)) == "1.20 [1.00, 1.40]"


@pytest.mark.parametrize("trial_count", [10, 20])
@pytest.mark.parametrize(("failure", "success"), [(0, 1), (0, 100), (-200, -50)])
def test_two_valued_scores_are_covered_at_every_rate(trial_count, failure, success):
    samples = [np.where(np.arange(trial_count) < count, success, failure) for count in range(trial_count + 1)]
    estimates = [estimate_mean(1.0 * sample, np.array([failure, success], float)) for sample in samples]
    for rate in np.linspace(0.005, 0.995, 100):
        is_covered = [estimate.low <= failure + rate * (success - failure) <= estimate.high for estimate in estimates]
        assert binom.pmf(range(trial_count + 1), trial_count, rate) @ is_covered >= 0.95


def test_twenty_successes_have_an_interval():
    assert str(estimate_mean(np.ones(20))) == "1.00 [0.83, 1.00]"
    assert str(estimate_paired_difference(np.ones(20), np.ones(20))) == "0.00 [-0.13, 0.13]"


@pytest.mark.parametrize(("first_rate", "second_rate"), [(0.95, 0.9), (0.9, 0.1), (0.5, 0.5), (0.99, 0.03)])
def test_difference_of_success_rates_is_covered(first_rate, second_rate):
    samples = 1.0 * (np.random.default_rng(0).random((500, 2, 10)) < [[first_rate], [second_rate]])
    estimates = [estimate_paired_difference(*pair) for pair in samples]
    assert np.mean([estimate.low <= first_rate - second_rate <= estimate.high for estimate in estimates]) >= 0.9


@pytest.mark.parametrize("scores", [[7.1] * 4, [7.1, 7.1, 7.1, 3]])
def test_rounding_errors_do_not_change_an_interval(scores):
    perturbed = np.array(scores) * (1 + 1e-15 * np.arange(4))
    assert estimate_mean(perturbed).errors == pytest.approx(estimate_mean(np.array(scores)).errors)
