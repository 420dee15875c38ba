"""Fitness functions: event rates -> score. They never simulate, so any stored result can be scored again."""

from fitness.function import FitnessError, Function, MissingRateError
from fitness.original import ORIGINAL
from fitness.points import Points
from fitness.revised import REVISED

Fitness = Points | Function
BUILTIN_FITNESSES = {points.name: points for points in (ORIGINAL, REVISED)}

__all__ = [
    "BUILTIN_FITNESSES",
    "ORIGINAL",
    "REVISED",
    "Fitness",
    "FitnessError",
    "Function",
    "MissingRateError",
    "Points",
]
