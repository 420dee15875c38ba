"""DEAP's individuals and operators, without its global state."""

import random
from collections.abc import Iterable
from functools import cache
from types import FunctionType, SimpleNamespace

import numpy as np
from deap import base, tools

from evolve.core.arrays import FloatArray

_OPERATOR_NAMES = ("selRandom", "selTournament", "cxSimulatedBinaryBounded", "mutPolynomialBounded")


@cache
def _create_fitness_class(objective_count: int) -> type:
    return type("FitnessMax", (base.Fitness,), {"weights": (1.0,) * objective_count})


class Individual(list[float]):
    """Genes, with the `fitness` attribute that DEAP's operators read."""

    def __init__(self, genes: Iterable[float], scores: Iterable[float] = (0.0,)) -> None:
        super().__init__(genes)
        values = tuple(scores)
        self.fitness = _create_fitness_class(len(values))(values)


def create_individuals(genes: FloatArray, scores: FloatArray) -> list[Individual]:
    return list(map(Individual, genes.tolist(), scores.tolist(), strict=True))


def create_operators(seed: int) -> SimpleNamespace:
    """Return copies of DEAP's operators whose global `random` is a private generator, available as `.random`.

    Seeding the `random` module would not be enough: a draw in any other thread would change the search.
    """
    operators = [getattr(tools, name) for name in _OPERATOR_NAMES]
    namespace = {name: value for operator in operators for name, value in operator.__globals__.items()}
    namespace["random"] = random.Random(seed)
    for operator in operators:
        namespace[operator.__name__] = FunctionType(operator.__code__, namespace, argdefs=operator.__defaults__)
    return SimpleNamespace({name: namespace[name] for name in (*_OPERATOR_NAMES, "random")})


def select_pareto_front(objectives: FloatArray, max_count: int) -> list[int]:
    """Return the indices of distinct non-dominated rows, in ascending order of objectives and evenly spread."""
    distinct_objectives, indices = np.unique(objectives, axis=0, return_index=True)
    individuals = list(map(Individual, indices[:, None].tolist(), distinct_objectives.tolist(), strict=True))
    (front,) = tools.sortNondominated(individuals, len(individuals), first_front_only=True)
    selected = sorted(tools.selNSGA2(front, max_count), key=lambda individual: individual.fitness.values)
    return [index for (index,) in selected]
