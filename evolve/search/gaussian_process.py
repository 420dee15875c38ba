"""Gaussian process regression (Rasmussen and Williams 2006, algorithm 2.1 and equation 5.9), on SciPy's solvers.

The covariance is a constant, plus a Matern 5/2 kernel with a length scale for each gene, plus an offset that the
observations of one trial share, plus independent noise. Observations from earlier runs also share a discrepancy
(Kennedy and O'Hagan 2001): a second process, whose fitted variance says how far to trust them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from evolve.core.arrays import FloatArray

VARIANCE_PRIOR_SIGMAS = (1.0, 1.5, 1.5)  # signal, noise, trial offset
DISCREPANCY_PRIOR_MEDIAN = 0.1
DISCREPANCY_PRIOR_SIGMA = 2.5
MAX_LOG_DISTANCE_FROM_PRIOR = 6.0
CONSTANT_VARIANCE = 1.0
MAX_FIT_ITERATIONS = 25
FIT_TOLERANCE = 1e-4
JITTER = 1e-6


class Prior(NamedTuple):
    """Log-normal, for genes in 0..1 and targets of unit variance. Distances grow as the root of the gene count."""

    length_scale_median_per_root_gene: float = 0.2
    length_scale_sigma: float = 1.0
    variance_medians: tuple[float, float, float] = (1.0, 0.1, 0.03)  # signal, noise, trial offset


DEFAULT_PRIOR = Prior()


class Hyperparameters(NamedTuple):
    length_scales: FloatArray
    signal_variance: float
    noise_variance: float
    offset_variance: float
    discrepancy_variance: float = 0.0

    @classmethod
    def from_logarithms(cls, logarithms: FloatArray, gene_count: int) -> Hyperparameters:
        values = np.exp(logarithms)
        return cls(values[:gene_count], *values[gene_count:])


class Grouping(NamedTuple):
    """For each pair of observations, 1 or 0: whether they share a trial, and whether both are from earlier runs."""

    same_trial: FloatArray
    both_historical: FloatArray | None = None


def _compute_matern(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the correlation k of scaled points at distance r, and its slope -k'(r) / r."""
    distances = np.sqrt(5) * cdist(first, second)
    decay = np.exp(-distances)
    return (1 + distances + distances**2 / 3) * decay, 5 / 3 * (1 + distances) * decay


def _compute_amplitude(parameters: Hyperparameters, grouping: Grouping) -> FloatArray | float:
    """Return the factor of the kernel for each pair of observations."""
    if grouping.both_historical is None:
        return parameters.signal_variance
    return parameters.signal_variance + parameters.discrepancy_variance * grouping.both_historical


def _factorize_covariance(parameters: Hyperparameters, correlation: FloatArray, grouping: Grouping) -> FloatArray:
    covariance = CONSTANT_VARIANCE + _compute_amplitude(parameters, grouping) * correlation
    covariance += parameters.offset_variance * grouping.same_trial
    if grouping.both_historical is not None:
        covariance += CONSTANT_VARIANCE * grouping.both_historical
    return cholesky(covariance + parameters.noise_variance * np.eye(len(covariance)), lower=True)


def compute_negative_log_likelihood(
    logarithms: FloatArray, genes: FloatArray, targets: FloatArray, grouping: Grouping
) -> tuple[float, FloatArray]:
    """Return the negative log marginal likelihood less its constant, and its gradient in the log hyperparameters."""
    parameters = Hyperparameters.from_logarithms(logarithms, genes.shape[1])
    scaled = genes / parameters.length_scales
    correlation, slope = _compute_matern(scaled, scaled)
    factor = _factorize_covariance(parameters, correlation, grouping)
    precision = cho_solve((factor, True), np.eye(len(targets)))
    alpha = precision @ targets
    covariance_gradient = (precision - np.outer(alpha, alpha)) / 2

    # Expanding the squared differences avoids an array of shape (observations, observations, genes).
    pair_weights = _compute_amplitude(parameters, grouping) * covariance_gradient * slope
    length_scale_gradient = 2 * (pair_weights.sum(axis=1) @ scaled**2 - (pair_weights @ scaled * scaled).sum(axis=0))
    variance_gradient = [
        parameters.signal_variance * (covariance_gradient * correlation).sum(),
        parameters.noise_variance * covariance_gradient.trace(),
        parameters.offset_variance * (covariance_gradient * grouping.same_trial).sum(),
    ]
    if grouping.both_historical is not None:
        historical_gradient = covariance_gradient * correlation * grouping.both_historical
        variance_gradient.append(parameters.discrepancy_variance * historical_gradient.sum())
    value = targets @ alpha / 2 + np.log(factor.diagonal()).sum()
    return float(value), np.append(length_scale_gradient, variance_gradient)


def _fit_hyperparameters(genes: FloatArray, targets: FloatArray, grouping: Grouping, prior: Prior) -> Hyperparameters:
    """Return the posterior mode. The fit always starts at the prior, so it depends on no earlier fit."""
    gene_count = genes.shape[1]
    length_scale = prior.length_scale_median_per_root_gene * np.sqrt(gene_count)
    prior_means = np.log(np.append(np.full(gene_count, length_scale), prior.variance_medians))
    prior_sigmas = np.append(np.full(gene_count, prior.length_scale_sigma), VARIANCE_PRIOR_SIGMAS)
    if grouping.both_historical is not None:
        prior_means = np.append(prior_means, np.log(DISCREPANCY_PRIOR_MEDIAN))
        prior_sigmas = np.append(prior_sigmas, DISCREPANCY_PRIOR_SIGMA)

    def compute_loss(logarithms: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = compute_negative_log_likelihood(logarithms, genes, targets, grouping)
        deviations = (logarithms - prior_means) / prior_sigmas
        return value + float(deviations @ deviations) / 2, gradient + deviations / prior_sigmas

    result = minimize(
        compute_loss,
        prior_means,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(prior_means - MAX_LOG_DISTANCE_FROM_PRIOR, prior_means + MAX_LOG_DISTANCE_FROM_PRIOR),
        options={"maxiter": MAX_FIT_ITERATIONS, "ftol": FIT_TOLERANCE},
    )
    return Hyperparameters.from_logarithms(result.x, gene_count)


class GaussianProcess:
    """A fitted model. Its predictions exclude the noise and the trial offsets.

    Args:
        genes: Array of shape (observation_count, gene_count).
        targets: Array of shape (observation_count,), with a variance of about 1.
        trial_indices: Array of shape (observation_count,). Observations with equal indices share an offset. Those
            with negative indices are from earlier runs.
        prior: What the hyperparameters are drawn towards, or the hyperparameters themselves.
    """

    def __init__(
        self,
        genes: FloatArray,
        targets: FloatArray,
        trial_indices: NDArray[np.intp],
        prior: Prior | Hyperparameters = DEFAULT_PRIOR,
    ) -> None:
        is_historical = (trial_indices < 0).astype(float)
        grouping = Grouping(
            same_trial=np.equal.outer(trial_indices, trial_indices).astype(float),
            both_historical=np.outer(is_historical, is_historical) if is_historical.any() else None,
        )
        self._genes = genes
        self.parameters = _fit_hyperparameters(genes, targets, grouping, prior) if isinstance(prior, Prior) else prior
        self._factor = _factorize_covariance(self.parameters, self._compute_correlation(genes, genes), grouping)
        self._alpha = cho_solve((self._factor, True), targets)

    def compute_validation_error(self) -> float:
        """Return the mean squared error with which each observation is predicted from all the others."""
        precision = cho_solve((self._factor, True), np.eye(len(self._alpha)))
        return float(np.mean((self._alpha / precision.diagonal()) ** 2))

    def _compute_correlation(self, first: FloatArray, second: FloatArray) -> FloatArray:
        length_scales = self.parameters.length_scales
        return _compute_matern(first / length_scales, second / length_scales)[0]

    def _compute_prior_covariance(self, first: FloatArray, second: FloatArray) -> FloatArray:
        return CONSTANT_VARIANCE + self.parameters.signal_variance * self._compute_correlation(first, second)

    def predict_mean(self, genes: FloatArray) -> FloatArray:
        return self._compute_prior_covariance(genes, self._genes) @ self._alpha

    def sample_posterior(self, genes: FloatArray, sample_count: int, rng: np.random.Generator) -> FloatArray:
        """Return joint samples at `genes`, with shape (sample_count, len(genes))."""
        projection = solve_triangular(self._factor, self._compute_prior_covariance(self._genes, genes), lower=True)
        covariance = self._compute_prior_covariance(genes, genes) - projection.T @ projection
        covariance += JITTER * np.eye(len(genes))
        return rng.multivariate_normal(self.predict_mean(genes), covariance, sample_count, method="cholesky")
