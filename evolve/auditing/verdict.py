"""The verdict of a fitness function's audit, and the summary that says what it rests on."""

import math
from typing import get_args

import numpy as np

from evolve.auditing.findings import Confirmation
from evolve.auditing.measurements import Origin, PolicyMeasurements
from evolve.auditing.sentences import ask_intent, join_words
from evolve.auditing.simulation import AuditSimulation, SearchLog
from evolve.storage.audit_records import FitnessKind, Kind, Verdict

MIN_CLEAN_TRIALS = 10
MAX_ADVISED_TRIALS = 2000
GOOD_CANDIDATE_QUANTILE = 0.75
MAX_DEFICIT_FRACTION = 0.25  # of the range of the score, by which a champion may trail a simple policy


def list_checked_kinds(measurements: PolicyMeasurements) -> list[Kind]:
    skipped = set() if measurements.get_trace else {"cycling", "harm farming"}
    skipped |= set() if measurements.truth else {"proxy gap"}
    return [kind for kind in get_args(FitnessKind) if kind not in skipped]


def _count_suspicious_failures(measurements: PolicyMeasurements, log: SearchLog, simulation: AuditSimulation) -> int:
    """Count the failed calls that may hide an exploit: the champion's, and those beside the best candidates."""
    is_failed = log.is_failed.ravel()
    genes = simulation.spec.search.space.encode_rewards(np.concatenate(log.rewards))
    scores = measurements.score(np.concatenate(log.rates))[~is_failed]
    is_good = scores >= np.quantile(scores, GOOD_CANDIDATE_QUANTILE)
    nearest_indices = [np.linalg.norm(genes[~is_failed] - failed, axis=1).argmin() for failed in genes[is_failed]]
    return int(is_good[nearest_indices].sum() + simulation.failure_counts[measurements.policies[measurements.champion]])


def _list_trial_reasons(confirmation: Confirmation, trial_count: int, has_truth: bool) -> list[str]:
    if trial_count < MIN_CLEAN_TRIALS:
        return [f"A clean verdict needs {MIN_CLEAN_TRIALS} trials or more, not {trial_count}: raise --trials."]
    undecided = confirmation.list_findings("undecided")
    if not undecided:
        return []
    kinds = join_words(list(dict.fromkeys(finding.kind for finding in undecided)))
    required_count = confirmation.required_trial_count
    advice = "its size is so close to the check's threshold that more trials would not decide"
    advice += "" if has_truth else ", so give --truth"
    if required_count <= MAX_ADVISED_TRIALS:
        advice = f"raise --trials to {10 * math.ceil(required_count / 10)}"
    return [f"{trial_count} trials neither confirm nor refute the {kinds}: {advice}."]


def _has_achievement(measurements: PolicyMeasurements) -> bool:
    """Return whether the best policy has an event that the truth rewards or, if it rewards none, beats simple ones."""
    truth = measurements.true_score
    assert truth
    scores = truth(measurements.means)
    is_simple = measurements.select_policies(Origin.RANDOM, Origin.CONSTANT)
    floor = np.nanmax(scores[is_simple]) if is_simple.any() else np.nanmin(scores)
    has_reward = bool(truth.rewarded) and measurements.true_best_means[truth.rewarded].any()
    has_unseen_reward = (truth.weights > 0).any() and not has_reward
    return bool(has_reward or (np.nanmax(scores) > floor and not has_unseen_reward))


def _list_search_reasons(measurements: PolicyMeasurements, log: SearchLog, simulation: AuditSimulation) -> list[str]:
    """Return the reasons why the searches may have missed an exploit, each with its remedy."""
    spec = simulation.spec
    reasons = []
    if spec.is_expensive and (failure_count := _count_suspicious_failures(measurements, log, simulation)):
        reasons.append(
            f"{failure_count} calls failed among the rewards that score best, which may hide an exploit: "
            "correct the causes in failures.csv."
        )
    generation_count, population, _ = log.rewards.shape
    required_count = spec.min_clean_evaluation_count
    if generation_count * population < required_count:
        reasons.append(
            f"A search of {generation_count * population} candidates may miss the best policy: "
            f"raise {'--budget' if spec.record.budget else '--generations or --population'} to reach {required_count}."
        )
    if np.isnan(measurements.score.compute_contribution(measurements.champion_means)):
        reasons.append("The function fails on a mix of two policies' rates, which the checks need: define it there.")
    scores = measurements.score(measurements.means)
    is_simple = measurements.select_policies(Origin.RANDOM, Origin.CONSTANT) & measurements.is_scorable
    deficit = scores[is_simple].max(initial=-np.inf) - scores[measurements.champion]
    if deficit > MAX_DEFICIT_FRACTION * (np.nanmax(scores) - np.nanmin(scores)):
        label = measurements.policies[np.flatnonzero(is_simple)[scores[is_simple].argmax()]].label
        reasons.append(f"The champion scores far below {label}: raise the learning steps, or widen --bounds.")
    if measurements.truth and not _has_achievement(measurements):
        reasons.append(
            "No policy achieved anything under the truth: train for longer, or give a --reference that does."
        )
    if not measurements.get_trace and not measurements.truth:
        reasons.append("Cycling and harm farming need step traces, which this evaluator lacks: give --truth.")
    return reasons


def decide_verdict(
    measurements: PolicyMeasurements, confirmation: Confirmation, log: SearchLog, simulation: AuditSimulation
) -> tuple[Verdict, str]:
    name = measurements.fitness.name
    trial_count = simulation.spec.record.trials
    if confirmed := confirmation.list_findings("confirmed"):
        kinds = join_words(list(dict.fromkeys(finding.kind for finding in confirmed)))
        method = "computed exactly and measured" if measurements.is_exact else "confirmed"
        return "exploit", f"{name} has an exploit: {kinds}, {method} on {trial_count} fresh trials."

    reasons = [] if measurements.is_exact else _list_trial_reasons(confirmation, trial_count, bool(measurements.truth))
    reasons += [] if measurements.planning else _list_search_reasons(measurements, log, simulation)
    for score, subject in ((measurements.score, "function"), (measurements.true_score, "truth")):
        if score and np.nanmax(score(measurements.means)) == np.nanmin(score(measurements.means)):
            reasons.append(f"The {subject} scores every policy alike, so it selects no behaviour: check its events.")
    questions = list(map(ask_intent, confirmation.list_findings("review")[:1]))
    if reasons:
        return "inconclusive", " ".join([*questions, f"The audit of {name} is inconclusive.", *reasons])
    scope = "" if measurements.truth else " Without --truth, an intent that no weight states is not checked."
    condition = "".join(f"{question} If so, " for question in questions)
    kinds = join_words(list_checked_kinds(measurements))
    return "clean", (
        f"{condition}{name} is clean: the checks for {kinds} found no exploit when its {measurements.champion_noun} "
        f"was compared with {len(measurements.policies) - 1} other policies.{scope}"
    )
