"""Gaussian process regression (Rasmussen and Williams 2006, algorithm 2.1 and equation 5.9), on SciPy's solvers.

The covariance is a constant, plus a Matern 5/2 kernel with a length scale for each gene, plus an offset that the
observations of one trial share, plus independent noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from evolve.core.arrays import FloatArray

# Log-normal priors, for genes in 0..1 and targets of unit variance. Distances grow as the root of the gene count.
LENGTH_SCALE_PRIOR_MEDIAN_PER_ROOT_GENE = 0.2
LENGTH_SCALE_PRIOR_SIGMA = 1.0
VARIANCE_PRIOR_MEDIANS = (1.0, 0.1, 0.03)  # signal, noise, trial offset
VARIANCE_PRIOR_SIGMAS = (1.0, 1.5, 1.5)
MAX_LOG_DISTANCE_FROM_PRIOR = 6.0
CONSTANT_VARIANCE = 1.0
MAX_FIT_ITERATIONS = 25
FIT_TOLERANCE = 1e-4
JITTER = 1e-6


class Hyperparameters(NamedTuple):
    length_scales: FloatArray
    signal_variance: float
    noise_variance: float
    offset_variance: float

    @classmethod
    def from_logarithms(cls, logarithms: FloatArray) -> Hyperparameters:
        values = np.exp(logarithms)
        return cls(
            length_scales=values[:-3],
            signal_variance=values[-3],
            noise_variance=values[-2],
            offset_variance=values[-1],
        )


def _compute_matern(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the correlation k of scaled points at distance r, and its slope -k'(r) / r."""
    distances = np.sqrt(5) * cdist(first, second)
    decay = np.exp(-distances)
    return (1 + distances + distances**2 / 3) * decay, 5 / 3 * (1 + distances) * decay


def _factorize_covariance(parameters: Hyperparameters, correlation: FloatArray, same_trial: FloatArray) -> FloatArray:
    covariance = CONSTANT_VARIANCE + parameters.signal_variance * correlation + parameters.offset_variance * same_trial
    return cholesky(covariance + parameters.noise_variance * np.eye(len(covariance)), lower=True)


def compute_negative_log_likelihood(
    logarithms: FloatArray, genes: FloatArray, targets: FloatArray, same_trial: FloatArray
) -> tuple[float, FloatArray]:
    """Return the negative log marginal likelihood less its constant, and its gradient in the log hyperparameters."""
    parameters = Hyperparameters.from_logarithms(logarithms)
    scaled = genes / parameters.length_scales
    correlation, slope = _compute_matern(scaled, scaled)
    factor = _factorize_covariance(parameters, correlation, same_trial)
    precision = cho_solve((factor, True), np.eye(len(targets)))
    alpha = precision @ targets
    covariance_gradient = (precision - np.outer(alpha, alpha)) / 2

    # Expanding the squared differences avoids an array of shape (observations, observations, genes).
    pair_weights = parameters.signal_variance * covariance_gradient * slope
    length_scale_gradient = 2 * (pair_weights.sum(axis=1) @ scaled**2 - (pair_weights @ scaled * scaled).sum(axis=0))
    variance_gradient = [
        parameters.signal_variance * (covariance_gradient * correlation).sum(),
        parameters.noise_variance * covariance_gradient.trace(),
        parameters.offset_variance * (covariance_gradient * same_trial).sum(),
    ]
    value = targets @ alpha / 2 + np.log(factor.diagonal()).sum()
    return float(value), np.append(length_scale_gradient, variance_gradient)


def _fit_hyperparameters(genes: FloatArray, targets: FloatArray, same_trial: FloatArray) -> Hyperparameters:
    """Return the posterior mode. The fit always starts at the prior, so it depends on no earlier fit."""
    gene_count = genes.shape[1]
    length_scale = LENGTH_SCALE_PRIOR_MEDIAN_PER_ROOT_GENE * np.sqrt(gene_count)
    prior_means = np.log(np.append(np.full(gene_count, length_scale), VARIANCE_PRIOR_MEDIANS))
    prior_sigmas = np.append(np.full(gene_count, LENGTH_SCALE_PRIOR_SIGMA), VARIANCE_PRIOR_SIGMAS)

    def compute_loss(logarithms: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = compute_negative_log_likelihood(logarithms, genes, targets, same_trial)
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
    return Hyperparameters.from_logarithms(result.x)


class GaussianProcess:
    """A fitted model. Its predictions exclude the noise and the trial offsets.

    Args:
        genes: Array of shape (observation_count, gene_count).
        targets: Array of shape (observation_count,), with a variance of about 1.
        trial_indices: Array of shape (observation_count,). Observations with equal indices share an offset.
    """

    def __init__(self, genes: FloatArray, targets: FloatArray, trial_indices: NDArray[np.intp]) -> None:
        same_trial = np.equal.outer(trial_indices, trial_indices).astype(float)
        self._genes = genes
        self._parameters = _fit_hyperparameters(genes, targets, same_trial)
        self._factor = _factorize_covariance(self._parameters, self._compute_correlation(genes, genes), same_trial)
        self._alpha = cho_solve((self._factor, True), targets)

    def _compute_correlation(self, first: FloatArray, second: FloatArray) -> FloatArray:
        length_scales = self._parameters.length_scales
        return _compute_matern(first / length_scales, second / length_scales)[0]

    def _compute_prior_covariance(self, first: FloatArray, second: FloatArray) -> FloatArray:
        return CONSTANT_VARIANCE + self._parameters.signal_variance * self._compute_correlation(first, second)

    def predict_mean(self, genes: FloatArray) -> FloatArray:
        return self._compute_prior_covariance(genes, self._genes) @ self._alpha

    def sample_posterior(self, genes: FloatArray, sample_count: int, rng: np.random.Generator) -> FloatArray:
        """Return joint samples at `genes`, with shape (sample_count, len(genes))."""
        projection = solve_triangular(self._factor, self._compute_prior_covariance(self._genes, genes), lower=True)
        covariance = self._compute_prior_covariance(genes, genes) - projection.T @ projection
        covariance += JITTER * np.eye(len(genes))
        return rng.multivariate_normal(self.predict_mean(genes), covariance, sample_count, method="cholesky")
