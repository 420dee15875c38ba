"""What is evaluated, and how it is scored."""

from dataclasses import dataclass

from evolve.core.arrays import FloatArray
from evolve.evaluation.evaluator import Evaluator
from fitness import Fitness


@dataclass(frozen=True, kw_only=True)
class EvaluationSpec:
    """An evaluator, the fitness function that scores its event rates, and the seed of all its trials."""

    evaluator: Evaluator
    fitness: Fitness
    seed: int

    def compute_scores(self, rates: FloatArray) -> FloatArray:
        """Map shape (..., event_count) to (...)."""
        return self.fitness(self.evaluator.schema.event_names, rates)
