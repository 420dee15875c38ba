import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import gamma, kv
from scipy.stats import multivariate_normal

from evolve.search.gaussian_process import GaussianProcess, Grouping, compute_negative_log_likelihood


def test_likelihood_and_gradient_match_bessel_form_of_matern_kernel():
    rng = np.random.default_rng(0)
    genes = rng.random((12, 2))
    targets = rng.normal(size=12)
    same_trial = np.kron(np.eye(3), np.ones((4, 4)))

    def compute_expected(logarithms):
        *length_scales, signal, noise, offset = np.exp(logarithms)
        distances = 5**0.5 * np.linalg.norm((genes[:, None] - genes) / length_scales, axis=2) + 1e-12
        correlation = 2**-1.5 / gamma(2.5) * distances**2.5 * kv(2.5, distances)
        covariance = 1 + signal * correlation + noise * np.eye(12) + offset * same_trial
        return -multivariate_normal(cov=covariance).logpdf(targets) - 6 * np.log(2 * np.pi)

    logarithms = np.log([0.3, 0.8, 1.5, 0.2, 0.4])
    value, gradient = compute_negative_log_likelihood(logarithms, genes, targets, Grouping(same_trial))

    assert value == pytest.approx(compute_expected(logarithms))
    assert gradient == pytest.approx(approx_fprime(logarithms, compute_expected, 1e-6), abs=1e-4)


def test_prediction_excludes_trial_offsets():
    rng = np.random.default_rng(0)
    genes = rng.random((64, 1))
    trial_indices = np.arange(64) // 8
    offsets = np.tile([1.0, -1.0], 4)[trial_indices]
    model = GaussianProcess(genes, np.sin(6 * genes[:, 0]) + offsets, trial_indices)

    grid = np.linspace(0.1, 0.9, 9)
    errors = model.predict_mean(grid[:, None]) - np.sin(6 * grid)

    assert np.ptp(errors) < 0.02


def test_posterior_samples_vary_only_away_from_observations():
    genes = np.linspace(0, 0.3, 20)[:, None]
    model = GaussianProcess(genes, np.sin(20 * genes[:, 0]), np.zeros(20))

    samples = model.sample_posterior(np.array([[0.1], [1.0]]), 500, np.random.default_rng(0))

    assert samples[:, 0].mean() == pytest.approx(np.sin(2), abs=0.05)
    assert samples[:, 1].std() > 4 * samples[:, 0].std()


def test_gradient_includes_the_discrepancy_of_history():
    rng = np.random.default_rng(0)
    is_historical = np.arange(12) < 7
    data = rng.random((12, 2)), rng.normal(size=12), Grouping(np.eye(12), 1.0 * np.outer(is_historical, is_historical))
    logarithms = np.log([0.3, 0.8, 1.5, 0.2, 0.4, 0.7])
    expected = approx_fprime(logarithms, lambda values: compute_negative_log_likelihood(values, *data)[0], 1e-6)
    assert compute_negative_log_likelihood(logarithms, *data)[1] == pytest.approx(expected, abs=1e-4)
