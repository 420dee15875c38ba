"""From a search's finalists to a champion with a held-out score."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from evolve.analysis.scores import summarize_outcome
from evolve.analysis.sensitivity import probe_bounds
from evolve.core.arrays import FloatArray, drop_duplicate_rows
from evolve.core.outcome import Outcome
from evolve.core.seeds import SeedStream
from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.budget import SelectionPlan, allocate_evaluations, plan_selection
from evolve.experiment.exploit_check import ChampionVerdict, MeasuredPolicy
from evolve.experiment.race import list_entrants, run_race
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import RunSpec
from evolve.storage.records import Champion, Score
from evolve.storage.run import RunResult
from fitness import Fitness
lazy from evolve.search.deap_adapter import select_pareto_front

type ChampionCheck = Callable[[Fitness, MeasuredPolicy, Sequence[MeasuredPolicy]], ChampionVerdict]


class _Measurement(NamedTuple):
    score: Score
    outcome: Outcome  # with arrays of shape (trial_count, ...)


def estimate_selection_cost(spec: RunSpec) -> int:
    """Return the approximate cost of `select_champion`."""
    evaluator = spec.evaluator
    if evaluator.is_expensive:
        allocation = allocate_evaluations(spec)
        return allocation.race + allocation.held_out
    plan = plan_selection(spec, spec.generation_count)
    cost = sum(
        evaluator.estimate_cost(trial_count, candidate_count) for candidate_count, trial_count in plan.race_rounds
    )
    cost += evaluator.estimate_cost(plan.front_trial_count, spec.population_size)
    cost += evaluator.estimate_cost(spec.record.trials, 1 + len(spec.get_reference_rewards()) + plan.max_front_size)
    if evaluator.baseline:
        cost += evaluator.baseline.evaluator.estimate_cost(spec.record.trials, 1)
    return cost


def _select_front(batches: BatchEvaluator, spec: RunSpec, finalists: FloatArray, plan: SelectionPlan) -> FloatArray:
    """Return the finalists that never fail, and that are not dominated in their means over several trials."""
    outcome = batches.evaluate_candidates(spec.evaluator, finalists, SeedStream.FRONT, range(plan.front_trial_count))
    objectives = spec.compute_objectives(outcome).mean(axis=0)
    is_successful = ~np.isnan(objectives).any(axis=1)
    if not is_successful.any():
        return finalists[:0]
    return finalists[is_successful][select_pareto_front(objectives[is_successful], plan.max_front_size)]


def _estimate_objectives(spec: RunSpec, outcome: Outcome, members: Sequence[_Measurement]) -> list[dict[str, Estimate]]:
    """A minimized event is reported as its rate, not as the negative rate that the search maximized."""
    estimates: list[dict[str, Estimate]] = [{} for _ in members]
    for objective in spec.objectives:
        evaluation = EvaluationSpec(evaluator=spec.evaluator, fitness=objective, seed=spec.evaluation.seed)
        evaluation = evaluation.with_earlier_scores(evaluation.compute_scores(outcome))
        for member, member_estimates in zip(members, estimates, strict=True):
            values = evaluation.count_failures(evaluation.compute_scores(member.outcome)).scores
            member_estimates[objective.name] = estimate_mean(
                0 - values if objective.name.startswith("min:") else values
            )
    return estimates


def _estimate_model_score(spec: RunSpec, outcome: Outcome) -> Estimate | None:
    if outcome.model_rates is None:
        return None
    return estimate_mean(spec.evaluation.compute_scores(outcome._replace(rates=outcome.model_rates)))


def _count_held_out_trials(spec: RunSpec, vectors: FloatArray, spare_count: int) -> int:
    if spec.record.held_out_budget is None:
        return spec.record.trials
    baselines = [spec.evaluator.baseline.rewards] if spec.evaluator.baseline else []
    vector_count = len(drop_duplicate_rows(np.vstack([vectors, *baselines])))
    return max(spec.record.trials, (spec.record.held_out_budget + spare_count) // vector_count)


def _summarize_vectors(evaluation: EvaluationSpec, vectors: FloatArray, outcome: Outcome) -> list[_Measurement]:
    scores = summarize_outcome(evaluation, vectors, outcome)
    return [_Measurement(score, outcome.select_vector(index)) for index, score in enumerate(scores)]


def _score_champion(
    batches: BatchEvaluator,
    loop: SearchLoop,
    spec: RunSpec,
    rewards: FloatArray,
    front: FloatArray,
    evaluation_count: int,
    check_champion: ChampionCheck,
) -> Champion:
    # One batch, so that each trial is prepared once.
    references = spec.get_reference_rewards()
    vectors = np.vstack([rewards, *references.values(), front])
    allocation = allocate_evaluations(spec.with_values(generations=loop.generation_count))
    trial_indices = range(_count_held_out_trials(spec, vectors, allocation.search + allocation.race - evaluation_count))
    baseline = spec.evaluator.baseline
    if baseline:
        batches.prefetch(baseline.evaluator, baseline.rewards, SeedStream.HELD_OUT, trial_indices)
    outcome = batches.evaluate_candidates(spec.evaluator.held_out, vectors, SeedStream.HELD_OUT, trial_indices)
    baseline_outcomes = [batches.evaluate_baseline(baseline, SeedStream.HELD_OUT, trial_indices)] if baseline else []

    # Every failed call counts at the same score.
    evaluation = spec.evaluation.with_earlier_scores(
        *map(spec.evaluation.compute_scores, [outcome, *baseline_outcomes])
    )
    champion, *others = _summarize_vectors(evaluation, vectors, outcome)
    beside = dict(zip(references, others, strict=False))
    front_members = [member for member in others[len(references) :] if member.score.failed_trials < member.score.trials]
    create_policy = partial(MeasuredPolicy, evaluator=spec.evaluator, seed=evaluation.seed)
    policies = [
        create_policy(label=label, rewards=references[label], outcome=beside[label].outcome) for label in references
    ]
    if baseline:
        (baseline_measurement,) = _summarize_vectors(evaluation, baseline.rewards, baseline_outcomes[0])
        beside = {baseline.name: baseline_measurement, **beside}
        policies.append(MeasuredPolicy.from_baseline(baseline, baseline_measurement.outcome, evaluation.seed))

    def count_scores(measurement: _Measurement) -> FloatArray:
        return evaluation.count_failures(evaluation.compute_scores(measurement.outcome)).scores

    verdict = check_champion(
        evaluation.fitness, create_policy(label="the champion", rewards=rewards, outcome=champion.outcome), policies
    )
    return Champion(
        **asdict(champion.score),
        generations=loop.generation_count,
        evaluations=evaluation_count,
        beside={label: other.score for label, other in beside.items()},
        leads={
            label: estimate_paired_difference(count_scores(champion), count_scores(other))
            for label, other in beside.items()
        },
        loopholes=verdict.loopholes,
        verdict=verdict.sentence,
        in_model=_estimate_model_score(spec, champion.outcome),
        front=[member.score for member in front_members],
        front_objectives=_estimate_objectives(spec, outcome, front_members),
    )


def _prefetch_selection(batches: BatchEvaluator, spec: RunSpec, finalists: FloatArray, entrants: FloatArray) -> None:
    """Let the calls that follow the race overlap it, where the budget has room for them whichever entrant wins."""
    baseline = spec.evaluator.baseline
    if spec.objectives:
        trial_count = plan_selection(spec, spec.generation_count).front_trial_count
        batches.prefetch(spec.evaluator, finalists, SeedStream.FRONT, range(trial_count))
    elif len(entrants) == 2 and baseline and np.array_equal(entrants[1:], baseline.rewards):
        batches.prefetch(spec.evaluator, entrants, SeedStream.HELD_OUT, range(spec.record.trials))


def select_champion(batches: BatchEvaluator, loop: SearchLoop, check_champion: ChampionCheck) -> RunResult:
    """Race the finalists of a finished search, and score the winner on held-out trials."""
    spec = loop.spec
    finalists = loop.get_finalists()
    plan = plan_selection(spec, loop.generation_count)
    controls = spec.get_controls(loop.ranked_starts)
    _prefetch_selection(batches, spec, finalists, list_entrants(finalists, controls, plan.race_rounds))

    batches.progress.set_status("final race")
    evaluation = spec.evaluation.with_earlier_scores(*loop.call_scores)
    race, evaluation = run_race(batches, evaluation, finalists, controls, plan.race_rounds)
    front = _select_front(batches, spec, finalists, plan) if spec.objectives else finalists[:0]
    search_evaluation_count = loop.generation_count * spec.population_size
    evaluation_count = search_evaluation_count + sum(race.trial_counts) + plan.front_trial_count * len(finalists)

    batches.progress.set_status("scoring the champion on held-out trials")
    winner = race.rewards[0]
    champion = _score_champion(
        batches, loop, replace(spec, evaluation=evaluation), winner, front, evaluation_count, check_champion
    )
    bound_probes = []
    if not spec.evaluator.is_expensive:
        bound_probes = probe_bounds(batches, spec.evaluation, spec.space, winner, spec.record.trials)
    return RunResult(champion=champion, race=race, bound_probes=bound_probes)
