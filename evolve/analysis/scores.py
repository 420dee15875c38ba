"""Held-out scores of reward vectors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evolve.core.arrays import FloatArray, compute_mean
from evolve.core.outcome import NamedRates, Outcome
from evolve.core.seeds import SeedStream
from evolve.core.statistics import Estimate, estimate_mean
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.spec import EvaluationSpec
from evolve.storage.records import Score

MAX_BUFFERED_VALUES = 4_000_000  # rates and shares
MAX_BUFFERED_VECTORS = 20_000


@dataclass(frozen=True, kw_only=True)
class ScoreResult:
    """One vector's score, with the conditions under which it was measured."""

    score: Score
    spec: EvaluationSpec
    swept_settings: dict[str, float]
    baselines: dict[str, Score]  # in a sweep: the baseline's score at the same settings
    trial_index: int | None  # if `score` is of this trial alone


def estimate_rates(measured: NamedRates) -> dict[str, Estimate]:
    """Return the mean of each event, over the evaluations that measured it."""
    columns = zip(measured.event_names, np.moveaxis(measured.rates, -1, 0), strict=True)
    return {name: estimate_mean(rates) for name, rates in columns if not np.isnan(rates).all()}


def summarize_outcome(spec: EvaluationSpec, rewards: FloatArray, outcome: Outcome) -> Iterator[Score]:
    """Yield a summary for each row of `rewards`, which has no columns if the evaluator takes no rewards."""
    schema = spec.evaluator.schema
    counted = spec.count_failures(spec.compute_scores(outcome))
    mean_rates = compute_mean(outcome.rates, axis=0)
    mean_shares = outcome.shares.mean(axis=0)
    for index, (scores, is_failed) in enumerate(zip(counted.scores.T, counted.is_failed.T, strict=True)):
        estimate = estimate_mean(scores, spec.earlier_scores)
        events = zip(outcome.event_names, mean_rates[index].tolist(), strict=True)
        yield Score(
            rewards=schema.to_values(rewards[index]),
            score=estimate.mean,
            sd=float(scores.std(ddof=1)) if len(scores) > 1 else None,
            ci95=(estimate.low, estimate.high),
            trials=len(scores),
            failed_trials=int(is_failed.sum()),
            failure_score=counted.failure_score if is_failed.any() else None,
            events={name: rate for name, rate in events if not math.isnan(rate)},
            shares=dict(zip(schema.reward_names, mean_shares[index].tolist(), strict=False)),
        )


def _summarize_each_trial(spec: EvaluationSpec, rewards: FloatArray, outcome: Outcome) -> Iterator[Score]:
    spec = spec.with_earlier_scores(spec.compute_scores(outcome)) if spec.evaluator.is_expensive else spec
    for index in range(len(rewards)):
        for rates, shares in zip(outcome.rates[:, index], outcome.shares[:, index], strict=True):
            trial_outcome = outcome._replace(rates=rates[None, None], shares=shares[None, None])
            yield from summarize_outcome(spec, rewards[index : index + 1], trial_outcome)


def iterate_scores(
    batches: BatchEvaluator,
    spec: EvaluationSpec,
    vectors: FloatArray,
    rewards: FloatArray,
    trial_count: int,
    per_trial: bool = False,
) -> Iterator[Score]:
    """Score any number of `vectors` on the same held-out trials, in bounded memory. `rewards` labels the results.

    With `per_trial`, each vector yields a score for each of its trials in order.
    """
    summarize = _summarize_each_trial if per_trial else summarize_outcome
    schema = spec.evaluator.schema
    values_per_vector = trial_count * (len(schema.event_names) + len(schema.reward_names))
    block_size = int(np.clip(MAX_BUFFERED_VALUES // values_per_vector, 1, MAX_BUFFERED_VECTORS))
    for start in range(0, len(vectors), block_size):
        block = slice(start, start + block_size)
        outcome = batches.evaluate_candidates(
            spec.evaluator.held_out, vectors[block], SeedStream.HELD_OUT, range(trial_count)
        )
        yield from summarize(spec, rewards[block], outcome)


def score_baseline(batches: BatchEvaluator, spec: EvaluationSpec, trial_count: int) -> dict[str, Score]:
    """Return the baseline's held-out score, by its name."""
    baseline = spec.evaluator.baseline
    if baseline is None:
        return {}
    outcome = batches.evaluate_baseline(baseline, SeedStream.HELD_OUT, range(trial_count))
    (score,) = summarize_outcome(spec, baseline.rewards, outcome)
    return {baseline.name: score}
