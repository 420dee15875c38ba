"""A run's search, in terms of rewards instead of genes.

Up to `window` candidates are in flight. Generation n is proposed from the results of the first
n * population - window candidates, however many more have arrived, so no proposal depends on the clock.
"""

import math
from collections import deque

import numpy as np

from evolve.core.arrays import NO_VALUES, FloatArray, drop_duplicate_rows, drop_failures
from evolve.core.outcome import NamedRates
from evolve.core.seeds import SeedStream, derive_seed
from evolve.experiment.spec import RunSpec
from evolve.experiment.stopping import should_stop
from evolve.search.base import SearchContext
from evolve.storage.candidate_log import Generation


def _create_search_context(spec: RunSpec) -> SearchContext:
    space = spec.space
    history = spec.record.history
    objective_count = len(spec.objectives) or 1
    rewards = np.reshape(history.rewards if history else [], (-1, len(space.ranges)))
    scores = [row or [-math.inf] * objective_count for row in history.scores] if history else []
    return SearchContext(
        lag=spec.window - spec.population_size,
        snap_genes=space.snap_genes,
        history_genes=space.encode_rewards(rewards),
        history_scores=np.reshape(scores, (-1, objective_count)),
    )


class SearchLoop:
    """Receives results in the order of their proposal, and passes them to the search when a proposal needs them."""

    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.result_count = 0
        self.ranked_starts = spec.starts  # by their scores in the first generation
        self.call_scores: list[FloatArray] = [NO_VALUES]  # of a problem's successful calls
        context = _create_search_context(spec)
        starts = spec.space.encode_rewards(spec.starts)
        self._search = spec.search_class.create(spec.population_size, starts, context)
        self._told_count = 0
        self._untold: deque[tuple[FloatArray, FloatArray]] = deque()  # the rewards and the objectives of candidates
        self._generation_scores = NO_VALUES  # of the generation that is arriving
        self._worst_score = math.inf
        self._median_scores: list[float] = []  # of each complete generation; NaN before any success

    @property
    def generation_count(self) -> int:
        """The number of generations whose results are complete."""
        return self.result_count // self.spec.population_size

    def count_required_results(self, number: int) -> int:
        """Return the number of results from which generation `number` is proposed."""
        population_size = self.spec.population_size
        count = max(0, number * population_size - self.spec.window)
        return count if self._search.accepts_partial_generations else count - count % population_size

    def meets_stopping_rule(self, number: int) -> bool:
        """Return whether the search ends before generation `number`."""
        if self.spec.record.stopping is None:
            return False
        medians = self._median_scores[: self.count_required_results(number) // self.spec.population_size]
        return should_stop(self.spec.record.stopping, [median for median in medians if not math.isnan(median)])

    def ask(self, number: int) -> FloatArray:
        """Return the rewards of generation `number`, once its required results have been added."""
        spec = self.spec
        self._tell_search(self.count_required_results(number))
        # A run with the seed of its history must not repeat that run's first candidates.
        seed = derive_seed(
            spec.evaluation.seed,
            SeedStream.ASK,
            number + len(spec.record.history.scores if spec.record.history else ()),
        )
        if self._told_count or (number > 1 and self._search.accepts_partial_generations):
            return spec.space.decode_genes(self._search.ask(seed))
        rewards = spec.space.decode_genes(self._search.ask_initial(seed))
        if number == 1:
            rewards[: len(spec.starts)] = spec.starts  # exactly, since decoding rounds
        return rewards

    def add_results(self, rewards: FloatArray, scores: FloatArray, measured: NamedRates) -> None:
        """Add the results of the next candidates, which belong to one generation."""
        spec = self.spec
        objectives = spec.compute_objectives(measured) if spec.objectives else scores[:, None]
        stated_score = None if spec.objectives else spec.evaluation.failure_score
        objectives = np.where(np.isnan(objectives), -np.inf if stated_score is None else stated_score, objectives)
        self._untold.extend(zip(rewards, objectives, strict=True))
        self.result_count += len(rewards)
        self._generation_scores = np.append(self._generation_scores, scores)
        if len(self._generation_scores) == spec.population_size:
            self._finish_generation(self._generation_scores)
            self._generation_scores = NO_VALUES
        self._tell_search(self.count_required_results(self.generation_count + 1))

    def tell(self, generation: Generation) -> None:
        self.add_results(generation.rewards, generation.scores, generation)

    def get_finalists(self) -> FloatArray:
        """Return the search's distinct finalists, the most promising first."""
        self._tell_search(self.result_count)
        return drop_duplicate_rows(self.spec.space.decode_genes(self._search.get_finalists()))

    def _finish_generation(self, scores: FloatArray) -> None:
        spec = self.spec
        successful_scores = drop_failures(scores)
        if spec.evaluator.is_expensive:
            self.call_scores.append(successful_scores)
        if spec.record.stopping:
            self._worst_score = float(successful_scores.min(initial=self._worst_score))
            stated_score = spec.evaluation.failure_score
            counted_scores = np.where(
                np.isnan(scores), self._worst_score if stated_score is None else stated_score, scores
            )
            self._median_scores.append(float(np.median(counted_scores)) if self._worst_score < math.inf else math.nan)
        if self.generation_count == 1:
            self.ranked_starts = spec.starts[np.argsort(-scores[: len(spec.starts)], kind="stable")]

    def _tell_search(self, result_count: int) -> None:
        while self._told_count < result_count:
            count = min(self.spec.population_size, result_count - self._told_count)
            rewards, objectives = map(np.array, zip(*(self._untold.popleft() for _ in range(count)), strict=True))
            self._search.tell(self.spec.space.encode_rewards(rewards), objectives)
            self._told_count += count
