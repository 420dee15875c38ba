"""The genetic algorithm. docs/benchmarks.md has its measurements."""

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.search.base import Search
from evolve.search.deap_adapter import Individual, create_individuals, create_operators
from evolve.search.finalists import FinalistPool

TOURNAMENT_SIZE = 3
CROSSOVER_ETA = 2
MUTATION_ETA = 20


class GeneticAlgorithm(Search):
    """A generational GA. It has no elitism, because the best score on one trial is mostly noise."""

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        self._population: list[Individual] = []
        self._finalist_pool = FinalistPool()

    def ask(self, seed: int) -> FloatArray:
        operators = create_operators(seed)
        parents = operators.selTournament(self._population, self.population_size, TOURNAMENT_SIZE)
        children = [Individual(parent) for parent in parents]
        for first, second in zip(children[::2], children[1::2], strict=False):
            operators.cxSimulatedBinaryBounded(first, second, eta=CROSSOVER_ETA, low=0, up=1)
        for child in children:
            operators.mutPolynomialBounded(child, eta=MUTATION_ETA, low=0, up=1, indpb=1 / self.gene_count)
        return np.array(children)

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        self._population = create_individuals(genes, scores)
        self._finalist_pool.add_generation(genes, scores[:, 0])

    def get_finalists(self) -> FloatArray:
        return self._finalist_pool.get_finalists()
