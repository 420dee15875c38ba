"""Random search, the baseline for the other searches."""

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.search.base import Search, create_rng

MAX_FINALIST_COUNT = 256


class RandomSearch(Search):
    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        self._best_genes = np.empty((0, self.gene_count))
        self._best_margins = np.empty(0)

    def ask(self, seed: int) -> FloatArray:
        return create_rng(seed).random((self.population_size, self.gene_count))

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        # Subtracting the generation's upper quartile removes most of the variance between trials.
        finite_scores = scores[np.isfinite(scores)]
        upper_quartile = np.quantile(finite_scores, 0.75) if len(finite_scores) else 0
        margins = np.append(self._best_margins, scores[:, 0] - upper_quartile)
        best_indices = np.argsort(-margins, kind="stable")[:MAX_FINALIST_COUNT]
        self._best_genes = np.vstack([self._best_genes, genes])[best_indices]
        self._best_margins = margins[best_indices]

    def get_finalists(self) -> FloatArray:
        return self._best_genes
