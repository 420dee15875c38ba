"""Choosing finalists from the last generations of a population-based search."""

import math
from collections import deque
from itertools import chain, zip_longest

import numpy as np

from evolve.core.arrays import FloatArray

HISTORY_LENGTH = 32


class FinalistPool:
    """Keeps centroids, which average out noise, and actual candidates, which cannot fall between two optima."""

    def __init__(self) -> None:
        self._generation_count = 0
        self._centroids: deque[FloatArray] = deque(maxlen=HISTORY_LENGTH)
        self._best_candidates: deque[FloatArray] = deque(maxlen=HISTORY_LENGTH)

    def add_generation(self, genes: FloatArray, scores: FloatArray) -> None:
        ranked = genes[np.argsort(-scores, kind="stable")]
        self._generation_count += 1
        self._centroids.appendleft(ranked[: len(ranked) // 2].mean(axis=0))
        best_count = math.ceil(HISTORY_LENGTH / self._generation_count / 2)
        self._best_candidates.extendleft(ranked[:best_count][::-1])

    def get_finalists(self) -> FloatArray:
        """Return the mean centroid of the last quarter of the search, then candidates and centroids, newest first."""
        recent_centroids = list(self._centroids)[: math.ceil(self._generation_count / 4)]
        interleaved = chain.from_iterable(zip_longest(self._best_candidates, self._centroids))
        return np.array([np.mean(recent_centroids, axis=0), *(genes for genes in interleaved if genes is not None)])
