"""NSGA-II (Deb et al. 2002), from DEAP's operators."""

import random

import numpy as np
from deap import tools

from evolve.core.arrays import FloatArray
from evolve.search.base import Search
from evolve.search.deap_adapter import Individual, create_individuals, create_operators

CROSSOVER_ETA = 10
MUTATION_ETA = 10
FAILURE_SCORE = -1e300  # crowding distances need finite scores


class NSGA2(Search):
    """The parents are evaluated again beside their children, so that all compared scores share a trial."""

    is_multi_objective = True
    min_population_size = 4
    max_population_size = 2000  # the non-dominated sort is quadratic

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        self._ranked_population: list[Individual] = []

    def _select_parent(self, rng: random.Random) -> Individual:
        """Return a copy of the winner of a binary tournament within the better half."""
        return Individual(self._ranked_population[min(rng.choices(range(self.population_size // 2), k=2))])

    def ask(self, seed: int) -> FloatArray:
        operators = create_operators(seed)
        population = self._ranked_population[: self.population_size // 2]
        while len(population) < self.population_size:
            children = [self._select_parent(operators.random) for _ in range(2)]
            operators.cxSimulatedBinaryBounded(*children, eta=CROSSOVER_ETA, low=0, up=1)
            for child in children:
                operators.mutPolynomialBounded(child, eta=MUTATION_ETA, low=0, up=1, indpb=1 / self.gene_count)
            population += children
        return np.array(population[: self.population_size])

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        scores = np.maximum(scores, FAILURE_SCORE)
        self._ranked_population = []
        for front in tools.sortNondominated(create_individuals(genes, scores), self.population_size):
            tools.emo.assignCrowdingDist(front)
            self._ranked_population += sorted(front, key=lambda individual: -individual.fitness.crowding_dist)

    def get_finalists(self) -> FloatArray:
        return np.array(self._ranked_population)
