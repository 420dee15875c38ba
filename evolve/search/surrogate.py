"""A surrogate-assisted genetic algorithm, for small budgets. docs/benchmarks.md has its measurements."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import qmc, rankdata

from evolve.core.arrays import FloatArray
from evolve.search.base import Search, SearchContext
from evolve.search.blas import use_one_blas_thread
from evolve.search.gaussian_process import GaussianProcess, Hyperparameters, Prior

INITIAL_SAMPLE_COUNT = 16
MIN_RESULT_COUNT = 6  # for a model, while the rest of that sample is in flight
MAX_TRAINING_SIZE = 320  # the cost of a fit is cubic in this
REFIT_GROWTH = 1.15  # beyond that size, the hyperparameters are kept until the results have grown by this factor

PARENT_FRACTION = 1 / 8
MIN_PARENT_COUNT = 3
CHILD_COUNT = 400
MAX_SELECTED_CHILD_COUNT = 32  # from one set of CHILD_COUNT children
BLEND_ALPHA = 0.25
MUTATION_SIGMA_RANGE = (0.022, 0.165)
RESET_PROBABILITY = 0.15

CENTROID_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)

# Scores collapse if their mean lies this many times further below their median than their 90th percentile above it.
COLLAPSE_SKEW = 2
MIN_COLLAPSE_SAMPLE_COUNT = 8
CLIPPED_QUANTILE = 0.05
# The rate of collapses shows only in many calls together. A short length scale would chase those that were lucky.
MEAN_PRIOR = Prior(length_scale_median_per_root_gene=1.5, length_scale_sigma=0.5, variance_medians=(1.0, 0.5, 0.03))
MAX_ERROR_RATIO = 0.85  # a short one is kept if it predicts this much better, as where low scores lie behind a cliff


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


def _standardize_scores(scores: FloatArray) -> FloatArray:
    """Keep the distances between scores, so that the model predicts their mean. A failure counts as the worst."""
    counted_scores = _count_failures(scores)
    clipped = counted_scores.clip(min=np.quantile(counted_scores, CLIPPED_QUANTILE))
    return np.asarray((clipped - clipped.mean()) / (clipped.std() or 1))


def _count_failures(scores: FloatArray) -> FloatArray:
    is_finite = np.isfinite(scores)
    return np.asarray(np.where(is_finite, scores, scores[is_finite].min() if is_finite.any() else 0))


def _has_collapses(scores: FloatArray, predictions: FloatArray) -> bool:
    """Return whether the better half by `predictions` has, or at an earlier time had, rare scores far below the rest.

    Ranks would then favour the best median, which can be the worst mean.
    """
    scores = _count_failures(scores)
    for count in range(len(scores), 2 * MIN_COLLAPSE_SAMPLE_COUNT - 1, -MIN_COLLAPSE_SAMPLE_COUNT):
        better_scores = scores[np.argsort(-predictions[:count], kind="stable")[: count // 2]]
        median, upper = np.quantile(better_scores, [0.5, 0.9])
        if median - better_scores.mean() > COLLAPSE_SKEW * (upper - median) + 1e-9 * abs(median):
            return True
    return False


def _breed_children(parents: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return children, by blend crossover, Gaussian mutation and uniform resetting of genes."""
    first, second = rng.choice(parents, (2, CHILD_COUNT))
    children = first + (second - first) * rng.uniform(-BLEND_ALPHA, 1 + BLEND_ALPHA, first.shape)
    log_sigmas = rng.uniform(*np.log(MUTATION_SIGMA_RANGE), size=(CHILD_COUNT, 1))
    children += rng.normal(0, np.exp(log_sigmas), children.shape)
    is_reset = rng.random(children.shape) < RESET_PROBABILITY
    return np.asarray(np.where(is_reset, rng.random(children.shape), children).clip(0, 1))


def _select_children(model: GaussianProcess, children: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Thompson sampling without replacement: take the best remaining child under each posterior sample."""
    selected_indices: list[int] = []
    for sample in model.sample_posterior(children, count, rng):
        if len(selected_indices) < len(children):  # a few choices give few distinct children
            sample[selected_indices] = -np.inf
        selected_indices.append(int(sample.argmax()))
    return children[selected_indices]


class _ModelChoice(NamedTuple):
    compute_targets: Callable[[FloatArray], FloatArray]
    parameters: Hyperparameters


def _find_refit_count(result_count: int) -> int:
    """Return how many of a search's own results determine the hyperparameters."""
    if result_count <= MAX_TRAINING_SIZE:
        return result_count
    return int(MAX_TRAINING_SIZE * REFIT_GROWTH ** int(math.log(result_count / MAX_TRAINING_SIZE, REFIT_GROWTH)))


class SurrogateSearch(Search):
    """Breeds many children, and evaluates only those that a Gaussian process selects.

    The only state is the list of results. The model of each `ask` and `get_finalists` is a function of it.
    """

    max_population_size = 2000
    needs_race = False  # the same calls gain more in the search
    accepts_partial_generations = True
    packages = ("scipy",)

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        self._genes: list[FloatArray] = []
        self._scores: list[float] = []
        self._trial_indices: list[int] = []
        self._told_count = 0
        self._select_model = lru_cache(1)(self._fit_hyperparameters)
        self._min_result_count = INITIAL_SAMPLE_COUNT
        self._snap_genes: Callable[[FloatArray], FloatArray] = np.asarray

    @classmethod
    def create(cls, population_size: int, starts: FloatArray, context: SearchContext) -> Self:
        search = cls(population_size, starts)
        search._genes.extend(context.history_genes)
        search._scores.extend(context.history_scores[:, 0].tolist())
        search._trial_indices.extend(range(-len(context.history_genes), 0))
        search._min_result_count = max(MIN_RESULT_COUNT, INITIAL_SAMPLE_COUNT - context.lag)  # the rest are in flight
        search._snap_genes = context.snap_genes
        return search

    def ask_initial(self, seed: int) -> FloatArray:
        """Return the starting vectors, and then a space-filling sample: the model needs more than their vicinity."""
        starts = self.starts[: self.population_size]
        count = self.population_size - len(starts)
        # Half of the sample tests a history where it predicts little, which shows whether it still holds.
        guided = self._propose(count // 2, seed) if self._can_fit_model() and count > 1 else starts[:0]
        return np.vstack([starts, guided, self._sample_latin_hypercube(count - len(guided), seed)])

    def ask(self, seed: int) -> FloatArray:
        if self._can_fit_model():
            return self._propose(self.population_size, seed)
        return self._sample_latin_hypercube(self.population_size, seed)

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        self._genes.extend(genes.copy())
        self._scores.extend(scores[:, 0].tolist())
        self._trial_indices.extend((self._told_count + index) // self.population_size for index in range(len(genes)))
        self._told_count += len(genes)

    def get_finalists(self) -> FloatArray:
        """Return a centroid of the best vectors, which averages out noise, and then those vectors by posterior mean."""
        with use_one_blas_thread():
            model, ranked_genes = self._fit_model()
            centroids = self._snap_genes(np.array([ranked_genes[:size].mean(axis=0) for size in CENTROID_SIZES]))
            best_index = model.predict_mean(centroids).argmax()
        # The first centroid is the best evaluated vector itself.
        return np.vstack([centroids[best_index], ranked_genes]) if best_index else ranked_genes

    def _can_fit_model(self) -> bool:
        # Equal scores, as on a plateau or after nothing but failures, give the model nothing to fit.
        return len(self._scores) >= self._min_result_count and min(self._scores) < max(self._scores)

    def _propose(self, candidate_count: int, seed: int) -> FloatArray:
        rng = np.random.default_rng(seed)
        with use_one_blas_thread():
            model, ranked_genes = self._fit_model()
            parents = ranked_genes[: max(MIN_PARENT_COUNT, int(PARENT_FRACTION * len(ranked_genes)))]
            batches = []
            for remaining_count in range(candidate_count, 0, -MAX_SELECTED_CHILD_COUNT):
                children = np.unique(self._snap_genes(_breed_children(parents, rng)), axis=0)
                batches.append(_select_children(model, children, min(remaining_count, MAX_SELECTED_CHILD_COUNT), rng))
        return np.vstack(batches)

    def _sample_latin_hypercube(self, count: int, seed: int) -> FloatArray:
        return qmc.LatinHypercube(self.gene_count, rng=seed).random(count)

    def _select_training_set(self, result_count: int) -> tuple[FloatArray, FloatArray, NDArray[np.intp]]:
        """Return genes, scores and trial indices, from the history and the first `result_count` results."""
        scores = np.array(self._scores[: len(self._scores) - self._told_count + result_count])
        indices = _select_training_indices(scores)
        return (
            np.array([self._genes[index] for index in indices]),
            scores[indices],
            np.array(self._trial_indices)[indices],
        )

    def _fit_hyperparameters(self, result_count: int) -> _ModelChoice:
        genes, scores, trial_indices = self._select_training_set(result_count)
        model = GaussianProcess(genes, _compute_normal_scores(scores), trial_indices)
        # A seed on which every call fails says nothing about which genes collapse.
        is_own = (trial_indices >= 0) & np.isin(trial_indices, trial_indices[scores > -np.inf])
        if not _has_collapses(scores[is_own], model.predict_mean(genes)[is_own]):
            return _ModelChoice(_compute_normal_scores, model.parameters)
        model = GaussianProcess(genes, _standardize_scores(scores), trial_indices)
        smooth_model = GaussianProcess(genes, _standardize_scores(scores), trial_indices, MEAN_PRIOR)
        is_smooth = model.compute_validation_error() > MAX_ERROR_RATIO * smooth_model.compute_validation_error()
        return _ModelChoice(_standardize_scores, (smooth_model if is_smooth else model).parameters)

    def _fit_model(self) -> tuple[GaussianProcess, FloatArray]:
        """Return the model, and its training vectors by descending posterior mean, without failed ones if possible."""
        compute_targets, parameters = self._select_model(_find_refit_count(self._told_count))
        genes, scores, trial_indices = self._select_training_set(self._told_count)
        model = GaussianProcess(genes, compute_targets(scores), trial_indices, parameters)
        succeeded = scores > -np.inf
        if succeeded.any():
            genes = genes[succeeded]
        return model, genes[np.argsort(-model.predict_mean(genes), kind="stable")]
