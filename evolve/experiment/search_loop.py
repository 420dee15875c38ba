"""The loop of a search: ask, evaluate on a new trial, tell."""

from collections.abc import Iterator

import numpy as np

from evolve.core.arrays import FloatArray, drop_duplicate_rows, drop_failures
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.batches import BatchEvaluator
from evolve.experiment.spec import RunSpec
from evolve.experiment.stopping import should_stop
from evolve.storage.candidate_log import Generation


class SearchLoop:
    """A run's search, in terms of rewards instead of genes."""

    def __init__(self, spec: RunSpec) -> None:
        self.spec = spec
        self.generation_count = 0  # told so far
        self._search = spec.search_class(spec.population_size, spec.space.encode_rewards(spec.starts))
        self.ranked_starts = spec.starts  # by their scores in the first generation
        self._median_scores: list[float] = []

    @property
    def meets_stopping_rule(self) -> bool:
        return self.spec.stopping is not None and should_stop(self.spec.stopping, self._median_scores)

    def ask(self) -> FloatArray:
        """Return the next generation's rewards, without changing any state."""
        spec = self.spec
        seed = derive_seed(spec.evaluation.seed, SeedStream.ASK, self.generation_count + 1)
        if self.generation_count:
            return spec.space.decode_genes(self._search.ask(seed))
        rewards = spec.space.decode_genes(self._search.ask_initial(seed))
        rewards[: len(spec.starts)] = spec.starts  # exactly, since decoding rounds
        return rewards

    def tell(self, generation: Generation) -> None:
        spec = self.spec
        scores = spec.compute_objectives(generation.rates) if spec.objectives else generation.scores[:, None]
        self._search.tell(spec.space.encode_rewards(generation.rewards), np.where(np.isnan(scores), -np.inf, scores))
        if spec.stopping and len(successful_scores := drop_failures(generation.scores)):
            self._median_scores.append(float(np.median(successful_scores)))
        if not self.generation_count:
            self.ranked_starts = spec.starts[np.argsort(-generation.scores[: len(spec.starts)], kind="stable")]
        self.generation_count += 1

    def get_finalists(self) -> FloatArray:
        """Return the search's distinct finalists, the most promising first."""
        return drop_duplicate_rows(self.spec.space.decode_genes(self._search.get_finalists()))

    def run_generations(self, batches: BatchEvaluator) -> Iterator[Generation]:
        """Run and yield each remaining generation."""
        spec = self.spec
        numbers = range(self.generation_count + 1, spec.generation_count + 1)
        trials = batches.executor.prefetch_trials(batches.create_trials(spec.evaluator, SeedStream.GENERATION, numbers))
        for number, (trial, on_idle) in zip(numbers, trials, strict=True):
            if self.meets_stopping_rule:
                return
            rewards = self.ask()
            (rates,), (shares,) = batches.evaluate_trials(spec.evaluator, rewards, [trial], on_idle)
            scores = spec.evaluation.compute_scores(rates)
            generation = Generation(number=number, rewards=rewards, scores=scores, rates=rates, shares=shares)
            self.tell(generation)
            yield generation
