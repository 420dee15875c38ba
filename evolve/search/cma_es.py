"""CMA-ES (Hansen and Ostermeier 2001), from DEAP."""

import numpy as np
from deap import cma

from evolve.core.arrays import FloatArray
from evolve.search.base import START_STANDARD_DEVIATION, Search, create_rng
from evolve.search.blas import use_one_blas_thread
from evolve.search.deap_adapter import create_individuals
from evolve.search.finalists import FinalistPool

INITIAL_SIGMA = 0.3
MIN_SIGMA = 0.01
MAX_SAMPLING_SIGMA = 10.0
MIN_AXIS_LENGTH = 1e-3


class CMAES(Search):
    """DEAP's strategy has no bounds. It is told the clipped genes, so its mean stays in the unit cube."""

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        centroid = starts.mean(axis=0) if len(starts) else np.full(self.gene_count, 0.5)
        sigma = START_STANDARD_DEVIATION if len(starts) else INITIAL_SIGMA
        with use_one_blas_thread():
            self._strategy = cma.Strategy(centroid, sigma, lambda_=population_size)
        self._finalist_pool = FinalistPool()

    def ask(self, seed: int) -> FloatArray:
        strategy = self._strategy  # its `generate` would draw from NumPy's global generator
        samples = create_rng(seed).standard_normal((self.population_size, self.gene_count))
        with use_one_blas_thread():
            return np.asarray(strategy.centroid + strategy.sigma * np.dot(samples, strategy.BD.T))

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        strategy = self._strategy
        # A gene on its bound has no variance, which would make the covariance singular.
        strategy.sigma = float(np.clip(strategy.sigma, MIN_SIGMA, 1))
        strategy.C += np.eye(self.gene_count) * (MIN_SIGMA / strategy.sigma) ** 2 * 0.1
        with np.errstate(all="ignore"), use_one_blas_thread():
            strategy.update(create_individuals(genes, scores))
        # With few genes and a large population, the update keeps none of the regularized covariance.
        strategy.sigma = min(strategy.sigma, MAX_SAMPLING_SIGMA)
        strategy.diagD = np.fmax(strategy.diagD, MIN_AXIS_LENGTH)
        strategy.BD = strategy.B * strategy.diagD
        self._finalist_pool.add_generation(genes, scores[:, 0])

    def get_finalists(self) -> FloatArray:
        return self._finalist_pool.get_finalists()
