"""A surrogate-assisted genetic algorithm, for small budgets. docs/small-budgets.md has its measurements."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import qmc, rankdata
from threadpoolctl import threadpool_limits

from evolve.core.arrays import FloatArray
from evolve.search.base import Search
from evolve.search.gaussian_process import GaussianProcess

INITIAL_SAMPLE_COUNT = 16
MAX_TRAINING_SIZE = 320  # the cost of a fit is cubic in this

PARENT_FRACTION = 1 / 8
MIN_PARENT_COUNT = 3
CHILD_COUNT = 400
MAX_SELECTED_CHILD_COUNT = 32  # from one set of CHILD_COUNT children
BLEND_ALPHA = 0.25
MUTATION_SIGMA_RANGE = (0.022, 0.165)
RESET_PROBABILITY = 0.15

CENTROID_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)

_blas_lock = threading.Lock()


@contextmanager
def _use_one_blas_thread() -> Iterator[None]:
    """More threads would spin while the workers need the cores, and make rounding depend on the core count."""
    with _blas_lock, threadpool_limits(limits=1, user_api="blas"):
        yield


def _select_training_indices(scores: FloatArray) -> NDArray[np.intp]:
    """Return at most MAX_TRAINING_SIZE indices: the latest, the highest scoring, and an even sample of the rest."""
    indices = np.arange(len(scores))
    if len(scores) <= MAX_TRAINING_SIZE:
        return indices
    latest = indices[-MAX_TRAINING_SIZE // 2 :]
    highest = np.argsort(-scores, kind="stable")[: MAX_TRAINING_SIZE // 4]
    evenly_spaced = np.linspace(0, latest[0] - 1, MAX_TRAINING_SIZE // 4).astype(int)
    return np.unique(np.concatenate([latest, highest, evenly_spaced]))


def _compute_normal_scores(scores: FloatArray) -> FloatArray:
    """Map ranks to standardised normal quantiles, so that neither outliers nor failures (-inf) dominate the fit."""
    quantiles = ndtri((rankdata(scores) - 0.5) / len(scores))
    return np.asarray((quantiles - quantiles.mean()) / (quantiles.std() or 1))


def _breed_children(parents: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return distinct children, by blend crossover, Gaussian mutation and uniform resetting of genes."""
    first, second = rng.choice(parents, (2, CHILD_COUNT))
    children = first + (second - first) * rng.uniform(-BLEND_ALPHA, 1 + BLEND_ALPHA, first.shape)
    log_sigmas = rng.uniform(*np.log(MUTATION_SIGMA_RANGE), size=(CHILD_COUNT, 1))
    children += rng.normal(0, np.exp(log_sigmas), children.shape)
    is_reset = rng.random(children.shape) < RESET_PROBABILITY
    return np.unique(np.where(is_reset, rng.random(children.shape), children).clip(0, 1), axis=0)


def _select_children(model: GaussianProcess, children: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Thompson sampling without replacement: take the best remaining child under each posterior sample."""
    selected_indices: list[int] = []
    for sample in model.sample_posterior(children, count, rng):
        sample[selected_indices] = -np.inf
        selected_indices.append(int(sample.argmax()))
    return children[selected_indices]


class SurrogateSearch(Search):
    """Breeds many children, and evaluates only those that a Gaussian process selects.

    The only state is the history. The model is fitted to it anew in each `ask` and `get_finalists`.
    """

    max_population_size = 2000
    needs_race = False  # the same calls gain more in the search

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        self._genes: list[FloatArray] = []
        self._scores: list[float] = []
        self._trial_indices: list[int] = []
        self._generation_count = 0

    def ask_initial(self, seed: int) -> FloatArray:
        """Return the starting vectors, and then a space-filling sample: the model needs more than their vicinity."""
        starts = self.starts[: self.population_size]
        return np.vstack([starts, self._sample_latin_hypercube(self.population_size - len(starts), seed)])

    def ask(self, seed: int) -> FloatArray:
        # Equal scores, as on a plateau or after nothing but failures, give the model nothing to fit.
        if len(self._scores) < INITIAL_SAMPLE_COUNT or min(self._scores) == max(self._scores):
            return self._sample_latin_hypercube(self.population_size, seed)

        rng = np.random.default_rng(seed)
        with _use_one_blas_thread():
            model, ranked_genes = self._fit_model()
            parents = ranked_genes[: max(MIN_PARENT_COUNT, int(PARENT_FRACTION * len(ranked_genes)))]
            batches = []
            for remaining_count in range(self.population_size, 0, -MAX_SELECTED_CHILD_COUNT):
                count = min(remaining_count, MAX_SELECTED_CHILD_COUNT)
                batches.append(_select_children(model, _breed_children(parents, rng), count, rng))
        return np.vstack(batches)

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        self._genes.extend(genes.copy())
        self._scores.extend(scores[:, 0].tolist())
        self._trial_indices.extend([self._generation_count] * len(genes))
        self._generation_count += 1

    def get_finalists(self) -> FloatArray:
        """Return a centroid of the best vectors, which averages out noise, and then those vectors by posterior mean."""
        with _use_one_blas_thread():
            model, ranked_genes = self._fit_model()
            centroids = np.array([ranked_genes[:size].mean(axis=0) for size in CENTROID_SIZES])
            best_index = model.predict_mean(centroids).argmax()
        # The first centroid is the best evaluated vector itself.
        return np.vstack([centroids[best_index], ranked_genes]) if best_index else ranked_genes

    def _sample_latin_hypercube(self, count: int, seed: int) -> FloatArray:
        return qmc.LatinHypercube(self.gene_count, rng=seed).random(count)

    def _fit_model(self) -> tuple[GaussianProcess, FloatArray]:
        """Return the model, and its training vectors by descending posterior mean, without failed ones if possible."""
        all_scores = np.array(self._scores)
        indices = _select_training_indices(all_scores)
        genes = np.array([self._genes[index] for index in indices])
        scores = all_scores[indices]
        model = GaussianProcess(genes, _compute_normal_scores(scores), np.array(self._trial_indices)[indices])
        succeeded = scores > -np.inf
        if succeeded.any():
            genes = genes[succeeded]
        return model, genes[np.argsort(-model.predict_mean(genes), kind="stable")]
