"""The interface of a search."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.limits import MAX_POPULATION_SIZE

START_STANDARD_DEVIATION = 0.1


def create_rng(seed: int) -> np.random.RandomState:
    """Return a `RandomState`, whose stream is the same in every version of NumPy."""
    return np.random.RandomState(seed % 2**32)


@dataclass(frozen=True, kw_only=True)
class SearchContext:
    """What a built-in search may use beyond the public interface.

    Attributes:
        lag: The number of earlier candidates whose results are outstanding when a generation is proposed.
        snap_genes: Maps genes to those that would be evaluated instead.
        history_genes: Array of shape (result_count, gene_count), from earlier runs.
        history_scores: Array of shape (result_count, objective_count), with -inf for a failure.
    """

    lag: int
    snap_genes: Callable[[FloatArray], FloatArray]
    history_genes: FloatArray
    history_scores: FloatArray


class Search(ABC):
    """An ask-and-tell optimizer that maximizes a noisy score over genes in [0, 1].

    A search changes its state only in `tell`, and draws random numbers only in `ask`, from the seed that it is given.
    Replaying a run's log through `tell` therefore restores it exactly.

    Args:
        population_size: The number of candidates in each generation.
        starts: Array of shape (start_count, gene_count), with the user's start vectors. It may have no rows.
    """

    is_multi_objective: ClassVar[bool] = False
    needs_race: ClassVar[bool] = True  # False if its first finalist already rests on all the evidence
    accepts_partial_generations: ClassVar[bool] = False  # whether `tell` takes any number of candidates
    packages: ClassVar[tuple[str, ...]] = ()  # whose versions affect its proposals, beyond NumPy and DEAP
    min_population_size: ClassVar[int] = 2
    max_population_size: ClassVar[int] = MAX_POPULATION_SIZE

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        self.population_size = population_size
        self.starts = starts
        self.gene_count = starts.shape[1]

    @classmethod
    def create(cls, population_size: int, starts: FloatArray, context: SearchContext) -> Self:
        """Return the search of a run. The best vectors of its history, by each objective in turn, become starts."""
        scores = context.history_scores
        indices = dict.fromkeys(np.argsort(-scores, axis=0, kind="stable").ravel().tolist())
        genes = dict.fromkeys(
            tuple(context.history_genes[index]) for index in indices if np.isfinite(scores[index]).all()
        )
        count = max(0, population_size // 2 - len(starts))
        return cls(population_size, np.vstack([starts, *list(genes)[:count]]))

    def ask_initial(self, seed: int) -> FloatArray:
        """Propose the first generation: the start vectors and samples near them or, without any, a uniform sample.

        Args:
            seed: A 64-bit seed for all random draws.

        Returns:
            Array of shape (population_size, gene_count). The caller replaces its first rows with the start vectors.
        """
        rng = create_rng(seed)
        shape = (self.population_size, self.gene_count)
        if not len(self.starts):
            return rng.random(shape)
        genes = np.resize(self.starts, shape)
        samples = genes[len(self.starts) :]
        samples += rng.normal(0, START_STANDARD_DEVIATION, samples.shape)
        return genes

    @abstractmethod
    def ask(self, seed: int) -> FloatArray:
        """Propose a later generation.

        Args:
            seed: A 64-bit seed for all random draws.

        Returns:
            Array of shape (population_size, gene_count). The caller clips it to [0, 1].
        """

    @abstractmethod
    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        """Learn from one generation.

        Args:
            genes: Array of shape (population_size, gene_count): what was evaluated, after clipping and rounding.
            scores: Array of shape (population_size, objective_count). They share one trial, so they are comparable
                with each other but not with other generations'. A failed evaluation scores -inf.
        """

    def get_finalists(self) -> FloatArray:
        """Return the genes to race, with shape (finalist_count, gene_count) and the most promising first.

        If a user's search returns no rows, as it does by default, the finalists come from its last generations.
        """
        return np.empty((0, self.gene_count))
