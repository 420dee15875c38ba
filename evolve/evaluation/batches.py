"""Evaluating reward vectors on the numbered trials of a seed stream."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from evolve.core.arrays import FloatArray
from evolve.core.outcome import Outcome, concatenate_outcomes, tabulate_metrics
from evolve.core.progress import Progress
from evolve.core.seeds import SeedStream, derive_call_seed, derive_seed
from evolve.evaluation.evaluator import Baseline, Evaluator, PreparedTrial, TrialEvaluator
from evolve.evaluation.executor import Executor, IdleCallback
from evolve.storage.call_journal import CallRecord

if TYPE_CHECKING:  # a dataclass would resolve a lazy import
    from evolve.calls.pool import CallPool

BATCH_COST_PER_JOB = 100_000_000  # between two progress reports


@dataclass(frozen=True, kw_only=True)
class BatchEvaluator(ABC):
    """Runs the evaluations that derive from one seed, and reports their progress."""

    seed: int
    progress: Progress = field(default_factory=Progress)

    @abstractmethod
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

    @abstractmethod
    def prefetch(self, evaluator: Evaluator, rewards: FloatArray, stream: SeedStream, trial_indices: range) -> None:
        """Announce a later `evaluate_candidates`, on which idle workers may start."""

    def evaluate_baseline(self, baseline: Baseline, stream: SeedStream, trial_indices: range) -> Outcome:
        """Evaluate `baseline` as for a published score."""
        return self.evaluate_candidates(baseline.evaluator.held_out, baseline.rewards, stream, trial_indices)


@dataclass(frozen=True, kw_only=True)
class SimulationBatches(BatchEvaluator):
    """The evaluations of a `TrialEvaluator`, as joblib tasks."""

    executor: Executor

    def create_trials(
        self, evaluator: Evaluator, stream: SeedStream, indices: Iterable[int]
    ) -> Iterator[PreparedTrial]:
        create_trial = cast(TrialEvaluator, evaluator).create_trial
        return (create_trial(derive_seed(self.seed, stream, index)) for index in indices)

    def evaluate_trials(
        self,
        evaluator: Evaluator,
        rewards: FloatArray,
        trials: Iterable[PreparedTrial],
        on_idle: IdleCallback | None = None,
    ) -> Outcome:
        """Evaluate every reward vector on `trials`, as one batch."""
        outcome = self.executor.evaluate(deque(trials), rewards, cast(TrialEvaluator, evaluator), on_idle)
        self.progress.advance(evaluator.estimate_cost(len(outcome.rates), len(rewards)))
        return outcome

    def evaluate_candidates(
        self, evaluator: Evaluator, rewards: FloatArray, stream: SeedStream, trial_indices: range
    ) -> Outcome:
        trials_per_job = max(1, BATCH_COST_PER_JOB // evaluator.estimate_cost(1, len(rewards)))
        trials_per_batch = self.executor.job_count * trials_per_job
        # Slices, because `itertools.batched` preallocates a batch, which is gigabytes for a cheap evaluator.
        starts = range(0, len(trial_indices), trials_per_batch)
        batches = (trial_indices[start : start + trials_per_batch] for start in starts)
        return concatenate_outcomes(
            self.evaluate_trials(evaluator, rewards, self.create_trials(evaluator, stream, indices))
            for indices in batches
        )

    def prefetch(self, evaluator: Evaluator, rewards: FloatArray, stream: SeedStream, trial_indices: range) -> None:
        """Each batch of simulations occupies every worker by itself."""


@dataclass(frozen=True, kw_only=True)
class CallBatches(BatchEvaluator):
    """The evaluations of a problem, as calls."""

    pool: CallPool

    def submit_calls(
        self,
        evaluator: Evaluator,
        rewards: FloatArray,
        stream: SeedStream,
        trial_indices: range,
        is_background: bool = False,
    ) -> list[Future[CallRecord]]:
        """Return the future of each call, by trial and then by vector."""
        values = list(map(evaluator.schema.to_values, rewards))
        seeds = (derive_call_seed(self.seed, stream, index) for index in trial_indices)
        return [self.pool.submit(seed, call_values, is_background) for seed in seeds for call_values in values]

    def evaluate_candidates(
        self, evaluator: Evaluator, rewards: FloatArray, stream: SeedStream, trial_indices: range
    ) -> Outcome:
        calls = [future.result() for future in self.submit_calls(evaluator, rewards, stream, trial_indices)]
        self.pool.confirm_failures(calls)
        return tabulate_metrics([call.metrics for call in calls], len(trial_indices), len(rewards))

    def prefetch(self, evaluator: Evaluator, rewards: FloatArray, stream: SeedStream, trial_indices: range) -> None:
        self.submit_calls(evaluator, rewards, stream, trial_indices, is_background=True)
