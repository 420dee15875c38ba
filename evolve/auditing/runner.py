"""The audit of a fitness function: gather policies, confirm what they suggest, decide, and repair."""

from dataclasses import replace
from functools import partial

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.auditing.checks import list_exploits, propose_hypotheses
from evolve.auditing.checks.proxy_gap import create_tie_objective
from evolve.auditing.evidence import Evidence, Origin, Policy
from evolve.auditing.findings import Confirmation, confirm_claims, summarize_policy
from evolve.auditing.hypotheses import MAX_SHORTFALL_FRACTION, compute_intent
from evolve.auditing.planned_pool import PlannedPool
from evolve.auditing.pool import PolicyPool, convert_objective
from evolve.auditing.repair import repair_fitness
from evolve.auditing.sentences import describe_failures
from evolve.auditing.simulation import AuditSimulation, BudgetError, SearchLog
from evolve.auditing.verdict import decide_verdict, list_checked_kinds
from evolve.core.arrays import FloatArray
from evolve.storage.audit_records import AuditResult, PolicyRecord, RepairRecord

MAX_REFERENCE_SEARCHES = 5


def _search_references(pool: PolicyPool, evidence: Evidence) -> Evidence:
    """Find the best policy without each suspected term, for as long as that can change the result."""
    searched = set[object]()
    for _ in range(MAX_REFERENCE_SEARCHES):
        has_exploit = bool(list_exploits(evidence)) and not evidence.planning
        pending = [
            hypothesis
            for hypothesis in propose_hypotheses(evidence)
            if hypothesis.search_label
            and hypothesis.search_label not in searched
            and not (has_exploit and (hypothesis.kind == "side effect" or hypothesis.identity in searched))
        ]
        if not pending:
            break
        hypothesis = pending[0]
        searched |= {hypothesis.search_label, hypothesis.identity}
        label = str(hypothesis.search_label)
        pool.optimize(convert_objective(hypothesis.objective, label, evidence), label)
        evidence = pool.collect_evidence(evidence.fitness, evidence.champion)
    return evidence


def _gather_planned_evidence(pool: PlannedPool) -> Evidence:
    spec = pool.simulation.spec
    pool.add_given_policies()
    pool.add_extreme_plans(pool.compute_weights(spec.fitness))
    return _search_references(pool, pool.collect_evidence(spec.fitness))


def _gather_searched_evidence(pool: PolicyPool, log: SearchLog) -> Evidence:
    spec = pool.simulation.spec
    description = f"a search under {spec.fitness.name}"
    pool.add_rewards(log.champion, f"the champion of {description}")
    pool.add_fixed_policies()
    pool.add_log(log, spec.fitness, description)
    if spec.is_expensive:
        assert spec.truth
        pool.add_tie(log, spec.fitness, spec.truth)
        pool.optimize(spec.truth, "under the truth")
        return pool.collect_evidence(spec.fitness)
    pool.add_extremes(log)
    pool.search_labels.append("a random search")
    pool.add_extremes(pool.simulation.run_search(spec.fitness, is_survey=True))
    if spec.truth:
        pool.optimize(spec.truth, "under the truth")
        evidence = pool.collect_evidence(spec.fitness)
        tie_fitness = convert_objective(create_tie_objective(evidence), "tie", evidence)
        pool.optimize(tie_fitness, "for a tie that fails the truth")
    return _search_references(pool, pool.collect_evidence(spec.fitness))


def _select_constant_champion(evidence: Evidence) -> Evidence | None:
    """Return `evidence` with a constant policy as its champion, if one clearly outscores the searches' best."""
    scores = evidence.score(evidence.means)
    leads = np.where(evidence.select_policies(Origin.CONSTANT) & evidence.is_scorable, scores, -np.inf)
    leads -= scores[evidence.champion] + MAX_SHORTFALL_FRACTION * evidence.compute_scale(evidence.score)
    return replace(evidence, champion=int(leads.argmax())) if leads.max() > 0 and not evidence.planning else None


def _describe_learner(evidence: Evidence, confirmation: Confirmation, rates: FloatArray) -> tuple[bool, str]:
    """Return whether the search's champion, with mean `rates`, behaves like the exploiting policy, and a sentence."""
    if confirmation.exploits:
        claim = confirmation.exploits[0]
        intent = compute_intent(claim, evidence)
        exploit, reference = evidence.means[[claim.subject, claim.reference]]
        distances = np.abs((rates - np.array([exploit, reference])) @ intent)
        is_exploiting = distances[0] < distances[1]
        subject = "The optimum" if claim.subject == evidence.champion else "One of its optimal policies"
        learner = "and so does this learner" if is_exploiting else "but this learner's champion does not"
        return bool(is_exploiting), f"{subject} exploits it, {learner}."
    truth = evidence.true_score
    if truth and truth(evidence.champion_means) - truth(rates) > (evidence.true_tolerance or 0):
        return False, (
            f"This learner falls short of the optimum: its champion's true score is {truth(rates):.3g}, "
            f"and the optimum's is {truth(evidence.champion_means):.3g}."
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
        evidence = _gather_planned_evidence(pool)
        learner = Policy(label=f"the champion of {pool.search_labels[0]}", rewards=tuple(log.champion.tolist()))
    else:
        evidence = _gather_searched_evidence(pool, log)
        learner = evidence.policies[evidence.champion]

    trials = spec.confirmation_trials
    measure = partial(simulation.measure, trial_indices=trials)
    confirmation = confirm_claims(evidence, measure)
    if not confirmation.exploits and (constant_evidence := _select_constant_champion(evidence)):
        constant_confirmation = confirm_claims(constant_evidence, measure)
        if constant_confirmation.exploits:
            evidence, confirmation = constant_evidence, constant_confirmation
    verdict, summary = decide_verdict(evidence, confirmation, log, simulation)

    def summarize(policy: Policy) -> PolicyRecord:
        return summarize_policy(policy, measure([policy])[:, 0], evidence)

    best_on_truth = None
    if truth := evidence.true_score:
        scores = np.where(evidence.is_scorable, truth(evidence.means), -np.inf)
        is_candidate = evidence.select_policies(Origin.EVOLVED, Origin.USER, Origin.PLANNED)
        best_on_truth = summarize(evidence.policies[int(np.where(is_candidate, scores, -np.inf).argmax())])
    findings = confirmation.findings
    learner_sentence = ""
    if planning:
        learner_rates = measure([learner])[:, 0].mean(axis=0)
        is_exploiting, learner_sentence = _describe_learner(evidence, confirmation, learner_rates)
        findings = [
            replace_fields(finding, learner_exploits=is_exploiting) if finding.status == "confirmed" else finding
            for finding in findings
        ]
    champion = summarize(learner)
    try:
        repair = repair_fitness(pool, evidence, confirmation, trials) if verdict == "exploit" else None
    except BudgetError:
        repair = RepairRecord(summary="The budget ended before a repair was confirmed: resume with a larger --budget.")
    sentences = [
        summary,
        learner_sentence,
        simulation.describe_source(),
        describe_failures(simulation.count_failures()),
    ]
    return AuditResult(
        verdict=verdict,
        summary=" ".join(filter(None, sentences)),
        findings=findings,
        repair=repair,
        champion=champion,
        optimum=summarize(evidence.policies[evidence.champion]) if planning else None,
        best_on_truth=best_on_truth,
        checked=list_checked_kinds(evidence),
        policy_count=len(evidence.policies),
        searches=pool.search_labels,
        failed_calls=simulation.count_failures(),
    )
