"""Evaluating reward vectors on the numbered trials of a seed stream."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evolve.core.arrays import FloatArray
from evolve.core.progress import Progress
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.evaluator import Baseline, Evaluator, Outcome, Trial, concatenate_outcomes
from evolve.evaluation.executor import Executor, IdleCallback

BATCH_COST_PER_JOB = 100_000_000  # between two progress reports


@dataclass(frozen=True, kw_only=True)
class BatchEvaluator:
    """Runs the evaluations that derive from one seed, and reports their progress."""

    executor: Executor
    seed: int
    progress: Progress = field(default_factory=Progress)

    def create_trials(self, evaluator: Evaluator, stream: SeedStream, indices: Iterable[int]) -> Iterator[Trial]:
        return (evaluator.create_trial(derive_seed(self.seed, stream, index)) for index in indices)

    def evaluate_trials(
        self, evaluator: Evaluator, rewards: FloatArray, trials: Iterable[Trial], on_idle: IdleCallback | None = None
    ) -> Outcome:
        """Evaluate every reward vector on `trials`, as one batch."""
        outcome = self.executor.evaluate(deque(trials), rewards, evaluator.batch_size, on_idle)
        self.progress.advance(evaluator.estimate_cost(len(outcome.rates), len(rewards)))
        return outcome

    def evaluate_candidates(
        self, evaluator: Evaluator, rewards: FloatArray, stream: SeedStream, trial_indices: range
    ) -> Outcome:
        """Evaluate every reward vector on the same trials.

        Args:
            evaluator: What to evaluate the vectors with.
            rewards: Array of shape (candidate_count, reward_count).
            stream: The stream from which the trial seeds are derived.
            trial_indices: Indices of the trials within `stream`.

        Returns:
            An outcome whose `rates` has shape (trial_count, candidate_count, event_count).
        """
        trials_per_job = max(1, BATCH_COST_PER_JOB // evaluator.estimate_cost(1, len(rewards)))
        trials_per_batch = self.executor.job_count * trials_per_job
        # Slices, because `itertools.batched` preallocates a batch, which is gigabytes for a cheap evaluator.
        starts = range(0, len(trial_indices), trials_per_batch)
        batches = (trial_indices[start : start + trials_per_batch] for start in starts)
        return concatenate_outcomes(
            self.evaluate_trials(evaluator, rewards, self.create_trials(evaluator, stream, indices))
            for indices in batches
        )

    def evaluate_baseline(self, baseline: Baseline, stream: SeedStream, trial_indices: range) -> Outcome:
        """Evaluate `baseline` as for a published score."""
        return self.evaluate_candidates(baseline.evaluator.held_out, baseline.rewards, stream, trial_indices)
