"""From a search's finalists to a champion with a held-out score."""

from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from evolve.analysis.loopholes import MeasuredPolicy, check_champion
from evolve.analysis.scores import summarize_outcome
from evolve.analysis.sensitivity import probe_bounds
from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream
from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference
from evolve.evaluation.batches import BatchEvaluator
from evolve.experiment.budget import SelectionPlan, plan_selection
from evolve.experiment.race import run_race
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import RunSpec
from evolve.storage.call_journal import JOURNAL_FILE
from evolve.storage.records import Champion, Score
from evolve.storage.run import RunResult
from sim.support.errors import InputError
lazy from evolve.search.deap_adapter import select_pareto_front


class _Measurement(NamedTuple):
    score: Score
    rates: FloatArray  # (trial_count, event_count)

    @property
    def has_score(self) -> bool:
        return self.score.failed_trials < self.score.trials


def estimate_selection_cost(spec: RunSpec) -> int:
    """Return the approximate cost of `select_champion`."""
    evaluator = spec.evaluator
    plan = plan_selection(spec, spec.generation_count)
    cost = sum(
        evaluator.estimate_cost(trial_count, candidate_count) for candidate_count, trial_count in plan.race_rounds
    )
    cost += evaluator.estimate_cost(plan.front_trial_count, spec.population_size)
    cost += evaluator.estimate_cost(spec.trial_count, 1 + len(spec.get_reference_rewards()) + plan.max_front_size)
    if evaluator.baseline:
        cost += evaluator.baseline.evaluator.estimate_cost(spec.trial_count, 1)
    return cost


def _select_front(batches: BatchEvaluator, spec: RunSpec, finalists: FloatArray, plan: SelectionPlan) -> FloatArray:
    """Return the finalists that never fail, and that are not dominated in their means over several trials."""
    outcome = batches.evaluate_candidates(spec.evaluator, finalists, SeedStream.FRONT, range(plan.front_trial_count))
    objectives = spec.compute_objectives(outcome.rates).mean(axis=0)
    is_successful = ~np.isnan(objectives).any(axis=1)
    if not is_successful.any():
        return finalists[:0]
    return finalists[is_successful][select_pareto_front(objectives[is_successful], plan.max_front_size)]


def _estimate_objectives(spec: RunSpec, rates: FloatArray) -> dict[str, Estimate]:
    """A minimized event is reported as its rate, not as the negative rate that the search maximized."""
    return {
        objective.name: estimate_mean(0 - values if objective.name.startswith("min:") else values)
        for objective, values in zip(spec.objectives, spec.compute_objectives(rates).T, strict=True)
    }


def _estimate_model_score(batches: BatchEvaluator, spec: RunSpec, rewards: FloatArray) -> Estimate | None:
    if spec.evaluator.held_out is spec.evaluator:
        return None
    outcome = batches.evaluate_candidates(spec.evaluator, rewards[None], SeedStream.HELD_OUT, range(spec.trial_count))
    return estimate_mean(spec.evaluation.compute_scores(outcome.rates))


def _score_champion(
    batches: BatchEvaluator, loop: SearchLoop, rewards: FloatArray, front: FloatArray, evaluation_count: int
) -> Champion:
    spec = loop.spec
    evaluation = spec.evaluation
    trial_indices = range(spec.trial_count)

    # One batch, so that each trial is prepared once.
    references = spec.get_reference_rewards()
    vectors = np.vstack([rewards, *references.values(), front])
    outcome = batches.evaluate_candidates(spec.evaluator.held_out, vectors, SeedStream.HELD_OUT, trial_indices)
    scores = summarize_outcome(evaluation, vectors, outcome)
    champion, *others = map(_Measurement, scores, outcome.rates.swapaxes(0, 1), strict=True)
    if not champion.has_score:
        raise InputError(f"the champion {champion.score.rewards} failed in every held-out trial: see {JOURNAL_FILE}")
    beside = dict(zip(references, others, strict=False))
    front_members = [member for member in others[len(references) :] if member.has_score]

    baseline_rates = None
    if baseline := spec.evaluator.baseline:
        baseline_outcome = batches.evaluate_baseline(baseline, SeedStream.HELD_OUT, trial_indices)
        (baseline_score,) = summarize_outcome(evaluation, baseline.rewards, baseline_outcome)
        # Without one trial in which both succeed there is no lead, and the summary reports the failures.
        if not np.isnan(champion.rates - baseline_outcome.rates[:, 0]).all():
            baseline_rates = baseline_outcome.rates
            beside = {baseline.name: _Measurement(baseline_score, baseline_rates[:, 0]), **beside}

    champion_scores = evaluation.compute_scores(champion.rates)
    create_policy = partial(MeasuredPolicy, evaluator=spec.evaluator, seed=evaluation.seed)
    policies = [
        create_policy(label=label, rewards=references[label], rates=beside[label].rates) for label in references
    ]
    if baseline and baseline_rates is not None:
        policies.append(MeasuredPolicy.from_baseline(baseline, baseline_rates[:, 0], evaluation.seed))
    verdict = check_champion(
        evaluation.fitness, create_policy(label="the champion", rewards=rewards, rates=champion.rates), policies
    )
    return Champion(
        **asdict(champion.score),
        generations=loop.generation_count,
        evaluations=evaluation_count,
        beside={label: other.score for label, other in beside.items()},
        leads={
            label: estimate_paired_difference(champion_scores, evaluation.compute_scores(other.rates))
            for label, other in beside.items()
        },
        loopholes=verdict.loopholes,
        verdict=verdict.sentence,
        in_model=_estimate_model_score(batches, spec, rewards),
        front=[member.score for member in front_members],
        front_objectives=[_estimate_objectives(spec, member.rates) for member in front_members],
    )


def select_champion(batches: BatchEvaluator, loop: SearchLoop) -> RunResult:
    """Race the finalists of a finished search, and score the winner on held-out trials."""
    spec = loop.spec
    finalists = loop.get_finalists()
    plan = plan_selection(spec, loop.generation_count)

    batches.progress.set_status("final race")
    race = run_race(batches, spec.evaluation, finalists, spec.get_controls(loop.ranked_starts), plan.race_rounds)
    front = _select_front(batches, spec, finalists, plan) if spec.objectives else finalists[:0]
    search_evaluation_count = loop.generation_count * spec.population_size
    evaluation_count = search_evaluation_count + sum(race.trial_counts) + plan.front_trial_count * len(finalists)

    batches.progress.set_status("scoring the champion on held-out trials")
    winner = race.rewards[0]
    champion = _score_champion(batches, loop, winner, front, evaluation_count)
    bound_probes = []
    if not spec.evaluator.is_expensive:
        bound_probes = probe_bounds(batches, spec.evaluation, spec.space, winner, spec.trial_count)
    return RunResult(champion=champion, race=race, bound_probes=bound_probes)
