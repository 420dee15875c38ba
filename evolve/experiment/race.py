"""The race, by successive halving: the remaining entrants share new trials, and the worse half is eliminated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolve.core.arrays import FloatArray, drop_duplicate_rows
from evolve.core.seeds import SeedStream
from evolve.evaluation.spec import EvaluationSpec
lazy from evolve.evaluation.batches import BatchEvaluator
lazy from evolve.storage.run import RaceResult

RACE_BUDGET_FRACTION = 0.15  # of the search's evaluations
MAX_ROUND_COUNT = 5
MIN_ROUND_TRIAL_COUNT = 4
MAX_ROUND_TRIAL_COUNT = 24  # with few entrants left, preparing a trial costs more than evaluating them
MIN_SETTLING_TRIAL_COUNT = 12
USEFUL_GAIN_FRACTION = 0.1  # of a trial's standard deviation: the standard error of a score on 100 held-out trials
SETTLING_QUANTILE = 1.65  # one-sided, at 95%


class RaceRound(NamedTuple):
    candidate_count: int
    trial_count: int


def plan_race_rounds(search_evaluation_count: int) -> list[RaceRound]:
    """Return rounds of about equal cost that fit the race's budget, or one minimal round."""
    budget = RACE_BUDGET_FRACTION * search_evaluation_count
    round_count = max(
        (count for count in range(1, MAX_ROUND_COUNT + 1) if count * 2**count * MIN_ROUND_TRIAL_COUNT <= budget),
        default=1,
    )
    first_trial_count = max(MIN_ROUND_TRIAL_COUNT, int(budget / (round_count * 2**round_count)))
    return [
        RaceRound(
            candidate_count=2 ** (round_count - index),
            trial_count=min(first_trial_count * 2**index, MAX_ROUND_TRIAL_COUNT),
        )
        for index in range(round_count)
    ]


def list_entrants(finalists: FloatArray, controls: FloatArray, rounds: Sequence[RaceRound]) -> FloatArray:
    return drop_duplicate_rows(np.vstack([finalists[: rounds[0].candidate_count], controls]))


def is_settled(scores: FloatArray) -> bool:
    """Return whether no other entrant can be usefully better than the leader, whose scores are the first column."""
    if len(scores) < MIN_SETTLING_TRIAL_COUNT:
        return False
    gains = scores[:, 1:] - scores[:, :1]
    upper_limits = gains.mean(axis=0) + SETTLING_QUANTILE * gains.std(axis=0, ddof=1) / len(scores) ** 0.5
    return bool((upper_limits <= USEFUL_GAIN_FRACTION * scores[:, 0].std(ddof=1)).all())  # false after a failed call


def run_race(
    batches: BatchEvaluator,
    spec: EvaluationSpec,
    finalists: FloatArray,
    controls: FloatArray,
    rounds: Sequence[RaceRound],
) -> tuple[RaceResult, EvaluationSpec]:
    """Race as many `finalists` as the first round holds. All `controls` enter that round in addition.

    Entrants are ranked by their mean score, and then by their number of failed evaluations. The result has `spec`
    with the race's scores among its earlier ones.
    """
    entrants = list_entrants(finalists, controls, rounds)
    if len(entrants) == 1:
        return RaceResult(rewards=entrants, trial_counts=[0], mean_scores=[None], failure_counts=[0]), spec
    ranking = np.arange(len(entrants))
    successful_totals = np.zeros(len(entrants))
    trial_counts = np.zeros(len(entrants), int)
    failure_counts = np.zeros(len(entrants), int)
    score_table = np.empty((0, len(entrants)))
    for candidate_count, trial_count in [rounds[0]._replace(candidate_count=len(entrants)), *rounds[1:]]:
        remaining = ranking[:candidate_count]
        if is_settled(score_table[:, remaining]):
            break
        trial_indices = range(len(score_table), len(score_table) + trial_count)
        outcome = batches.evaluate_candidates(spec.evaluator, entrants[remaining], SeedStream.RACE, trial_indices)
        scores = spec.compute_scores(outcome)
        spec = spec.with_earlier_scores(scores)
        score_table = np.pad(score_table, ((0, trial_count), (0, 0)))
        score_table[-trial_count:, remaining] = scores
        successful_totals[remaining] += np.nansum(scores, axis=0)
        trial_counts[remaining] += trial_count
        failure_counts[remaining] += np.isnan(scores).sum(axis=0)
        totals = successful_totals + failure_counts * (spec.find_failure_score() if failure_counts.any() else 0)
        ranking[:candidate_count] = remaining[np.lexsort((failure_counts[remaining], -totals[remaining]))]
    result = RaceResult(
        rewards=entrants[ranking],
        trial_counts=trial_counts[ranking].tolist(),
        mean_scores=(totals / trial_counts)[ranking].tolist(),
        failure_counts=failure_counts[ranking].tolist(),
    )
    return result, spec
