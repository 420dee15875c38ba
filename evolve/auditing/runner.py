"""The course of an audit: search, follow up each suspicion, confirm, decide, and repair."""

from functools import partial
from typing import get_args

import numpy as np

from evolve.analysis.exploits.checks import propose_hypotheses
from evolve.analysis.exploits.checks.proxy_gap import create_tie_objective
from evolve.analysis.exploits.evidence import Evidence, Origin
from evolve.analysis.exploits.findings import Confirmation, confirm_claims, summarize_policy
from evolve.analysis.exploits.sentences import join_words
from evolve.auditing.adjustments import list_exploits
from evolve.auditing.pool import PolicyPool, convert_objective, select_champion
from evolve.auditing.repair import repair_fitness
from evolve.auditing.simulation import AuditSimulation, BudgetError, SearchLog
from evolve.storage.audit_records import AuditResult, Kind, PolicyRecord, RepairRecord, Verdict

MAX_REFERENCE_SEARCHES = 5
MIN_CLEAN_TRIALS = 10
GOOD_CANDIDATE_QUANTILE = 0.75


def _search_references(pool: PolicyPool, evidence: Evidence) -> Evidence:
    """Evolve a policy without each suspected term, for as long as that can change the result."""
    searched = set[object]()
    for _ in range(MAX_REFERENCE_SEARCHES):
        has_exploit = bool(list_exploits(evidence))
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
        fitness = convert_objective(hypothesis.objective, str(hypothesis.search_label), evidence)
        pool.run_search(fitness, f"a search {hypothesis.search_label}")
        evidence = pool.collect_evidence(evidence.fitness, evidence.champion)
    return evidence


def _add_fixed_policies(pool: PolicyPool) -> None:
    """Add the policies that need no search. The checks trace the first two that learn or follow a baseline."""
    spec = pool.simulation.spec
    space = spec.search.space
    for label, rewards in spec.search.get_reference_rewards().items():
        for scaled_rewards in space.scale_into_bounds(rewards[None]):
            pool.add_rewards(scaled_rewards, f"the policy with {label}")
    pool.policies += pool.simulation.list_simple_policies()
    for rewards in spec.references:
        pool.add_rewards(rewards, "the given reference", Origin.USER)
    for rewards in spec.run_champions:
        pool.add_rewards(rewards, "the champion of the audited run")
    if spec.is_expensive:
        return
    free_names = [name for name, limits in space.ranges.items() if limits.low < limits.high]
    for name, rewards in zip(free_names, space.decode_genes(np.eye(space.gene_count)), strict=True):
        pool.add_rewards(rewards, f"the policy that rewards mainly {name}")


def _gather_evidence(pool: PolicyPool) -> tuple[Evidence, SearchLog]:
    spec = pool.simulation.spec
    if spec.is_expensive:
        assert spec.truth
        pool.simulation.start_searches(spec.fitness, spec.truth)
    log = pool.simulation.run_search(spec.fitness)
    description = f"a search under {spec.fitness.name}"
    pool.search_labels.append(description)
    pool.add_rewards(log.champion, f"the champion of {description}")
    _add_fixed_policies(pool)
    pool.add_log(log, spec.fitness, description)
    if spec.is_expensive:
        assert spec.truth
        pool.add_tie(log, spec.fitness, spec.truth)
        pool.run_search(spec.truth, "a search under the truth")
        return pool.collect_evidence(spec.fitness), log
    pool.add_extremes(log)
    pool.search_labels.append("a random search")
    pool.add_extremes(pool.simulation.run_search(spec.fitness, is_survey=True))
    if spec.truth:
        pool.run_search(spec.truth, "a search under the truth")
        evidence = pool.collect_evidence(spec.fitness)
        tie_fitness = convert_objective(create_tie_objective(evidence), "tie", evidence)
        pool.run_search(tie_fitness, "a search for a tie that fails the truth")
    return _search_references(pool, pool.collect_evidence(spec.fitness)), log


def _list_checked_kinds(evidence: Evidence) -> list[Kind]:
    skipped = set() if evidence.get_trace else {"cycling", "harm farming"}
    skipped |= set() if evidence.truth else {"proxy gap"}
    return [kind for kind in get_args(Kind) if kind not in skipped]


def _count_suspicious_failures(evidence: Evidence, log: SearchLog, simulation: AuditSimulation) -> int:
    """Count the failed calls that may hide an exploit: the champion's, and those beside the best candidates."""
    is_failed = log.is_failed.ravel()
    genes = simulation.spec.search.space.encode_rewards(np.concatenate(log.rewards))
    scores = evidence.score(np.concatenate(log.rates))[~is_failed]
    is_good = scores >= np.quantile(scores, GOOD_CANDIDATE_QUANTILE)
    nearest_indices = [np.linalg.norm(genes[~is_failed] - failed, axis=1).argmin() for failed in genes[is_failed]]
    return int(is_good[nearest_indices].sum() + simulation.failure_counts[evidence.policies[evidence.champion]])


def _list_inconclusive_reasons(
    evidence: Evidence, confirmation: Confirmation, log: SearchLog, simulation: AuditSimulation
) -> list[str]:
    """Return the reasons why finding nothing would prove nothing, each with its remedy."""
    spec = simulation.spec
    reasons = []
    if spec.is_expensive and (failure_count := _count_suspicious_failures(evidence, log, simulation)):
        reasons.append(
            f"{failure_count} calls failed among the rewards that score best, which may hide an exploit: "
            "correct the causes in failures.csv."
        )
    trial_count = len(confirmation.rates[evidence.champion])
    if trial_count < MIN_CLEAN_TRIALS:
        reasons.append(f"A clean verdict needs {MIN_CLEAN_TRIALS} trials or more, not {trial_count}: raise --trials.")
    elif undecided := confirmation.list_findings("undecided"):
        kinds = join_words(list(dict.fromkeys(finding.kind for finding in undecided)))
        reasons.append(
            f"{trial_count} trials neither confirm nor refute the {kinds}: raise --trials to {4 * trial_count}."
        )
    generation_count, population, _ = log.rewards.shape
    required_count = spec.min_clean_evaluation_count
    if generation_count * population < required_count:
        reasons.append(
            f"A search of {generation_count * population} candidates may miss the best policy: "
            f"raise {'--budget' if spec.budget else '--generations or --population'} to reach {required_count}."
        )
    if np.isnan(evidence.score.compute_earnings(evidence.champion_means)):
        reasons.append("The function fails on a mix of two policies' rates, which the checks need: define it there.")
    scores = evidence.score(evidence.means)
    score_range = np.nanmax(scores) - np.nanmin(scores)
    is_simple = evidence.select_policies(Origin.RANDOM, Origin.CONSTANT) & evidence.is_scorable
    if score_range == 0:
        reasons.append("Every policy has the same score, so the function selects no behaviour: check its events.")
    elif is_simple.any() and scores[is_simple].max() - scores[evidence.champion] > 0.25 * score_range:
        label = evidence.policies[np.flatnonzero(is_simple)[scores[is_simple].argmax()]].label
        reasons.append(f"The champion scores far below {label}: raise the learning steps, or widen --bounds.")
    if not evidence.get_trace and not evidence.truth:
        reasons.append("Cycling and harm farming need step traces, which this evaluator lacks: give --truth.")
    return reasons


def _decide_verdict(
    evidence: Evidence, confirmation: Confirmation, log: SearchLog, simulation: AuditSimulation
) -> tuple[Verdict, str]:
    name = evidence.fitness.name
    trial_count = len(confirmation.rates[evidence.champion])
    if confirmed := confirmation.list_findings("confirmed"):
        kinds = join_words(list(dict.fromkeys(finding.kind for finding in confirmed)))
        return "exploit", f"{name} has an exploit: {kinds}, confirmed on {trial_count} fresh trials."
    if reasons := _list_inconclusive_reasons(evidence, confirmation, log, simulation):
        return "inconclusive", " ".join([f"The audit of {name} is inconclusive.", *reasons])
    scope = "" if evidence.truth else " Without --truth, an intent that no event's price states is not checked."
    return "clean", (
        f"{name} is clean: the checks for {join_words(_list_checked_kinds(evidence))} found no exploit when its "
        f"champion was compared with {len(evidence.policies) - 1} other policies.{scope}"
    )


def _describe_failures(count: int) -> str:
    return f" {count} calls failed, and each counts as the worst measured: see failures.csv." if count else ""


def run_audit(simulation: AuditSimulation) -> AuditResult:
    """Audit a fitness function. The result depends only on the simulation's spec."""
    pool = PolicyPool(simulation)
    evidence, log = _gather_evidence(pool)
    first_index = simulation.spec.screening_trials.stop
    trials = range(first_index, first_index + simulation.spec.trial_count)
    confirmation = confirm_claims(evidence, partial(simulation.measure, trial_indices=trials))
    verdict, summary = _decide_verdict(evidence, confirmation, log, simulation)

    def summarize(index: int) -> PolicyRecord:
        policy = evidence.policies[index]
        return summarize_policy(policy, simulation.measure([policy], trials)[:, 0], evidence)

    best_on_truth = summarize(select_champion(evidence, evidence.truth).champion) if evidence.truth else None
    champion = summarize_policy(evidence.policies[evidence.champion], confirmation.rates[evidence.champion], evidence)
    try:
        repair = repair_fitness(pool, evidence, confirmation, trials) if verdict == "exploit" else None
    except BudgetError:
        repair = RepairRecord(summary="The budget ended before a repair was confirmed: raise --budget.")
    return AuditResult(
        verdict=verdict,
        summary=summary + _describe_failures(simulation.count_failures()),
        findings=confirmation.findings,
        repair=repair,
        champion=champion,
        best_on_truth=best_on_truth,
        checked=_list_checked_kinds(evidence),
        policy_count=len(evidence.policies),
        searches=pool.search_labels,
        failed_calls=simulation.count_failures(),
    )
