"""What is evaluated, and how it is scored."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from evolve.core.arrays import NO_VALUES, BoolArray, FloatArray, drop_failures
from evolve.core.outcome import NamedRates
from evolve.evaluation.evaluator import Evaluator
from fitness import Fitness
from sim.support.errors import InputError


class CountedScores(NamedTuple):
    """Scores in which each failed evaluation counts as `failure_score`, which is None if none failed."""

    scores: FloatArray
    is_failed: BoolArray
    failure_score: float | None


@dataclass(frozen=True, kw_only=True)
class EvaluationSpec:
    """An evaluator, the fitness function that scores its event rates, and the seed of all its trials.

    Attributes:
        failure_score: The score at which a failed call counts. By default it is the worst that was measured.
        earlier_scores: The scores of a problem's calls in the earlier phases, which that default takes in.
    """

    evaluator: Evaluator
    fitness: Fitness
    seed: int
    failure_score: float | None = None
    earlier_scores: FloatArray = field(default_factory=lambda: NO_VALUES)

    def compute_scores(self, measured: NamedRates) -> FloatArray:
        """Map rates of shape (..., event_count) to (...). A failed call has NaN."""
        return self.fitness(measured.event_names, measured.rates)

    def with_earlier_scores(self, *scores: FloatArray) -> EvaluationSpec:
        if not self.evaluator.is_expensive:  # a simulation cannot fail, and has too many scores to keep
            return self
        return replace(self, earlier_scores=np.concatenate([self.earlier_scores, *map(drop_failures, scores)]))

    def find_failure_score(self) -> float:
        if self.failure_score is not None:
            return self.failure_score
        if not len(self.earlier_scores):
            raise InputError(f"every call failed under fitness {self.fitness.name}: see failures.csv")
        return float(self.earlier_scores.min())

    def count_failures(self, scores: FloatArray) -> CountedScores:
        """Replace each NaN in `scores`, so that a failure never improves a mean."""
        is_failed = np.isnan(scores)
        if not is_failed.any():
            return CountedScores(scores, is_failed, None)
        failure_score = self.with_earlier_scores(scores).find_failure_score()
        return CountedScores(np.where(is_failed, failure_score, scores), is_failed, failure_score)
