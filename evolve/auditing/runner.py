"""The audit of a fitness function: gather policies, confirm what they suggest, decide, and repair."""

from dataclasses import replace
from functools import partial

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.auditing.checks import list_exploits, propose_hypotheses
from evolve.auditing.checks.proxy_gap import create_tie_objective
from evolve.auditing.findings import Confirmation, confirm_claims, summarize_policy
from evolve.auditing.hypotheses import MAX_SHORTFALL_FRACTION, compute_intent
from evolve.auditing.measurements import Origin, PolicyMeasurements, PolicySpec
from evolve.auditing.planned_pool import PlannedPool
from evolve.auditing.pool import PolicyPool, convert_objective
from evolve.auditing.repair import repair_fitness
from evolve.auditing.sentences import describe_failure_count
from evolve.auditing.simulation import AuditSimulation, BudgetError, SearchLog
from evolve.auditing.verdict import decide_verdict, list_checked_kinds
from evolve.core.arrays import FloatArray
from evolve.storage.audit_records import AuditResult, PolicyRecord, RepairRecord

MAX_REFERENCE_SEARCHES = 5


def _search_references(pool: PolicyPool, measurements: PolicyMeasurements) -> PolicyMeasurements:
    """Find the best policy without each suspected term, for as long as that can change the result."""
    searched = set[object]()
    for _ in range(MAX_REFERENCE_SEARCHES):
        has_exploit = not measurements.planning and bool(list_exploits(measurements))
        pending = [
            hypothesis
            for hypothesis in propose_hypotheses(measurements)
            if hypothesis.search_label
            and hypothesis.search_label not in searched
            and not (has_exploit and (hypothesis.kind == "side effect" or hypothesis.identity in searched))
        ]
        if not pending:
            break
        hypothesis = pending[0]
        searched |= {hypothesis.search_label, hypothesis.identity}
        label = str(hypothesis.search_label)
        pool.optimize(convert_objective(hypothesis.objective, label, measurements), label)
        measurements = pool.collect_measurements(measurements.fitness, measurements.champion)
    return measurements


def _gather_planned_measurements(pool: PlannedPool) -> PolicyMeasurements:
    spec = pool.simulation.spec
    pool.add_given_policies()
    pool.add_extreme_plans(pool.compute_weights(spec.fitness))
    return _search_references(pool, pool.collect_measurements(spec.fitness))


def _gather_searched_measurements(pool: PolicyPool, log: SearchLog) -> PolicyMeasurements:
    spec = pool.simulation.spec
    description = f"a search under {spec.fitness.name}"
    pool.add_rewards(log.champion, f"the champion of {description}")
    pool.add_fixed_policies()
    pool.add_log(log, spec.fitness, description)
    if spec.is_expensive:
        assert spec.truth
        pool.add_tie(log, spec.fitness, spec.truth)
        pool.optimize(spec.truth, "under the truth")
        return pool.collect_measurements(spec.fitness)
    pool.add_extremes(log)
    pool.search_labels.append("a random search")
    pool.add_extremes(pool.simulation.run_search(spec.fitness, is_random=True))
    if spec.truth:
        pool.optimize(spec.truth, "under the truth")
        measurements = pool.collect_measurements(spec.fitness)
        tie_fitness = convert_objective(create_tie_objective(measurements), "tie", measurements)
        pool.optimize(tie_fitness, "for a tie that fails the truth")
    return _search_references(pool, pool.collect_measurements(spec.fitness))


def _select_constant_champion(measurements: PolicyMeasurements) -> PolicyMeasurements | None:
    """Return `measurements` with a constant policy as its champion, if one clearly outscores the searches' best."""
    scores = measurements.score(measurements.means)
    leads = np.where(measurements.select_policies(Origin.CONSTANT) & measurements.is_scorable, scores, -np.inf)
    leads -= scores[measurements.champion] + MAX_SHORTFALL_FRACTION * measurements.compute_scale(measurements.score)
    return (
        replace(measurements, champion=int(leads.argmax())) if leads.max() > 0 and not measurements.planning else None
    )


def _describe_learner(
    measurements: PolicyMeasurements, confirmation: Confirmation, rates: FloatArray
) -> tuple[bool, str]:
    """Return whether the search's champion, with mean `rates`, behaves like the exploiting policy, and a sentence."""
    if confirmation.exploits:
        claim = confirmation.exploits[0]
        intent = compute_intent(claim, measurements)
        exploit, reference = measurements.means[[claim.subject, claim.reference]]
        distances = np.abs((rates - np.array([exploit, reference])) @ intent)
        scores = measurements.score(np.array([rates, exploit, reference]))
        tolerance = MAX_SHORTFALL_FRACTION * measurements.compute_scale(measurements.score)
        # A learner that merely fails is as far from the goal, but the function does not pay it.
        is_exploiting = distances[0] < distances[1] and scores[0] >= scores[1:].min() - tolerance
        subject = "The optimum" if claim.subject == measurements.champion else "One of its optimal policies"
        learner = "and so does this learner" if is_exploiting else "but this learner's champion does not"
        return bool(is_exploiting), f"{subject} exploits it, {learner}."
    truth = measurements.true_score
    if truth and truth(measurements.champion_means) - truth(rates) > (measurements.true_tolerance or 0):
        return False, (
            f"This learner falls short of the optimum: its champion's true score is {truth(rates):.3g}, "
            f"and the optimum's is {truth(measurements.champion_means):.3g}."
        )
    return False, ""


def run_audit(simulation: AuditSimulation) -> AuditResult:
    """Audit a fitness function. The result depends only on the simulation's spec."""
    spec = simulation.spec
    if spec.is_expensive:
        assert spec.truth
        simulation.start_searches(spec.fitness, spec.truth)
    log = simulation.run_search(spec.fitness)
    pool = PolicyPool(simulation, search_labels=[f"a search under {spec.fitness.name}"])
    if planning := simulation.planning:
        pool = PlannedPool(simulation, search_labels=pool.search_labels, planning=planning)
        measurements = _gather_planned_measurements(pool)
        learner = PolicySpec(label=f"the champion of {pool.search_labels[0]}", rewards=tuple(log.champion.tolist()))
    else:
        measurements = _gather_searched_measurements(pool, log)
        learner = measurements.policies[measurements.champion]

    trials = spec.confirmation_trials
    measure = partial(simulation.measure, trial_indices=trials)
    confirmation = confirm_claims(measurements, measure)
    if not confirmation.exploits and (constant_measurements := _select_constant_champion(measurements)):
        constant_confirmation = confirm_claims(constant_measurements, measure)
        if constant_confirmation.exploits:
            measurements, confirmation = constant_measurements, constant_confirmation
    verdict, summary = decide_verdict(measurements, confirmation, log, simulation)

    def summarize(policy: PolicySpec) -> PolicyRecord:
        return summarize_policy(policy, measure([policy])[:, 0], measurements)

    best_on_truth = None
    if truth := measurements.true_score:
        scores = np.where(measurements.is_scorable, truth(measurements.means), -np.inf)
        is_candidate = measurements.select_policies(Origin.EVOLVED, Origin.USER, Origin.PLANNED)
        best_on_truth = summarize(measurements.policies[int(np.where(is_candidate, scores, -np.inf).argmax())])
    findings = confirmation.findings
    learner_sentence = ""
    if planning:
        learner_rates = measure([learner])[:, 0].mean(axis=0)
        is_exploiting, learner_sentence = _describe_learner(measurements, confirmation, learner_rates)
        findings = [
            replace_fields(finding, learner_exploits=is_exploiting) if finding.status == "confirmed" else finding
            for finding in findings
        ]
    champion = summarize(learner)
    try:
        repair = repair_fitness(pool, measurements, confirmation, trials) if verdict == "exploit" else None
    except BudgetError:
        repair = RepairRecord(summary="The budget ended before a repair was confirmed: resume with a larger --budget.")
    sentences = [
        summary,
        learner_sentence,
        simulation.describe_source(),
        describe_failure_count(simulation.count_failures()),
    ]
    return AuditResult(
        verdict=verdict,
        summary=" ".join(filter(None, sentences)),
        findings=findings,
        repair=repair,
        champion=champion,
        optimum=summarize(measurements.policies[measurements.champion]) if planning else None,
        best_on_truth=best_on_truth,
        checked=list_checked_kinds(measurements),
        policy_count=len(measurements.policies),
        searches=pool.search_labels,
        failed_calls=simulation.count_failures(),
    )
