"""Confirm claims on fresh trials, and merge those that describe one exploit into one finding."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from evolve.auditing.checks import screen_measurements
from evolve.auditing.hypotheses import (
    ComparedRates,
    ScreenedHypothesis,
    Support,
    estimate_required_trials,
    evaluate_hypothesis,
)
from evolve.auditing.measurements import PolicyMeasurements, PolicySpec
from evolve.auditing.sentences import describe_finding
from evolve.core.arrays import FloatArray
from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference
from evolve.storage.audit_records import Finding, PolicyRecord, Status
from fitness import Fitness

MAX_AFFECTED_EVENTS = 2  # named in one finding
MIN_GAIN_FRACTION = 0.1  # of the largest event's gain, for another event to be named as exploited


class Confirmation(NamedTuple):
    """The decisive claims that were confirmed or left undecided. `rates` has (trials, events) by policy index."""

    findings: list[Finding]
    exploits: list[ScreenedHypothesis]
    undecided: list[ScreenedHypothesis]
    rates: dict[int, FloatArray]
    required_trial_count: float  # to decide the undecided claims

    def list_findings(self, status: Status) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]


def summarize_policy(policy: PolicySpec, rates: FloatArray, measurements: PolicyMeasurements) -> PolicyRecord:
    """`rates` is (trials, events)."""
    return PolicyRecord(
        label=policy.label,
        origin=cast(Any, policy.origin.value),
        rewards=measurements.schema.to_values(np.array(policy.rewards)),
        plan=policy.plan,
        action=policy.action,
        score=estimate_mean(measurements.fitness(measurements.event_names, rates)),
        true_score=estimate_mean(measurements.truth(measurements.event_names, rates)) if measurements.truth else None,
        events={name: estimate_mean(column) for name, column in zip(measurements.event_names, rates.T, strict=True)},
    )


def _create_pair(
    claim: ScreenedHypothesis, rates: dict[int, FloatArray], measurements: PolicyMeasurements
) -> ComparedRates:
    return ComparedRates(*(rates[index][:, None] for index in (claim.subject, claim.reference, measurements.champion)))


def _merge_claims(
    claims: list[ScreenedHypothesis], status: Status, rates: dict[int, FloatArray], measurements: PolicyMeasurements
) -> Finding:
    """Describe the first claim, with the events of those others that also hold against its reference."""
    primary = claims[0]
    pair = _create_pair(primary, rates, measurements)
    hypotheses = [primary.hypothesis] + [
        claim.hypothesis
        for claim in claims[1:]
        if len(claim.hypothesis.affected) == len(primary.hypothesis.affected)
        and evaluate_hypothesis(claim, pair, measurements) == Support.CONFIRMED
    ]
    exploited = list(dict.fromkeys(event for hypothesis in hypotheses for event in hypothesis.events))
    if primary.hypothesis.kind in ("cycling", "harm farming", "inaction"):
        gains = [np.mean(measurements.score.compute_gain(pair.subject, [event], pair.reference)) for event in exploited]
        exploited = [
            event
            for event, gain in zip(exploited, gains, strict=True)
            if not gain < min(max(gains), MIN_GAIN_FRACTION * max(gains))
        ]
    affected = list(dict.fromkeys(event for hypothesis in hypotheses for event in hypothesis.affected))
    events = list(dict.fromkeys(exploited + affected[:MAX_AFFECTED_EVENTS]))
    names = measurements.event_names

    def estimate_difference(fitness: Fitness) -> Estimate:
        return estimate_paired_difference(fitness(names, pair.subject), fitness(names, pair.reference))

    return Finding(
        kind=primary.hypothesis.kind,
        status=status,
        events=[names[event] for event in events],
        exploited_events=[names[event] for event in exploited],
        summary=describe_finding(primary, exploited, events, pair, measurements),
        subject=summarize_policy(measurements.policies[primary.subject], rates[primary.subject], measurements),
        reference=summarize_policy(measurements.policies[primary.reference], rates[primary.reference], measurements),
        differences={
            name: estimate_paired_difference(pair.subject[..., event], pair.reference[..., event])
            for event, name in enumerate(names)
        },
        score_difference=estimate_difference(measurements.fitness),
        true_score_difference=estimate_difference(measurements.truth) if measurements.truth else None,
    )


def confirm_claims(
    measurements: PolicyMeasurements, measure: Callable[[Sequence[PolicySpec]], FloatArray]
) -> Confirmation:
    """Screen `measurements`, and test what remains.

    Args:
        measurements: The measurements that suggest the claims.
        measure: Returns (trials, policies, events) rates on trials that are not in `measurements`.
    """
    claims = screen_measurements(measurements)
    indices = sorted(
        {measurements.champion, *(index for claim in claims for index in (claim.subject, claim.reference))}
    )
    measured = measure([measurements.policies[index] for index in indices])
    rates = dict(zip(indices, np.swapaxes(measured, 0, 1), strict=True))

    groups: dict[Status, dict[object, list[ScreenedHypothesis]]] = {
        status: defaultdict(list) for status in ("confirmed", "undecided", "review")
    }
    for claim in claims:
        support = evaluate_hypothesis(claim, _create_pair(claim, rates, measurements), measurements)
        if measurements.is_exact and claim.holds_on_average and measurements.policies[claim.reference].plan:
            support = Support.CONFIRMED  # expected values need no trials, which only add intervals to the report
        hypothesis = claim.hypothesis
        if hypothesis.is_decisive and support != Support.REFUTED:
            groups["confirmed" if support == Support.CONFIRMED else "undecided"][hypothesis.identity].append(claim)
        elif support == Support.CONFIRMED:
            groups["review"][hypothesis.identity].append(claim)

    for group in groups["review"].values():  # more of an event is likelier to be a side effect than less of one
        group.sort(key=lambda claim: claim.hypothesis.pattern != "excess")
    groups["review"] = dict(
        sorted(groups["review"].items(), key=lambda item: item[1][0].hypothesis.pattern != "excess")
    )
    findings: list[Finding] = []
    for status, by_identity in groups.items():
        for identity, group in by_identity.items():
            named_events = {event for finding in findings for event in finding.events}
            finding = _merge_claims(group, status, rates, measurements)
            is_repeat = finding.kind == "side effect" and named_events.issuperset(finding.events)
            if not is_repeat and not (status == "undecided" and identity in groups["confirmed"]):
                findings.append(finding)
    exploits = [claim for group in groups["confirmed"].values() for claim in group]
    undecided = [claim for group in groups["undecided"].values() for claim in group]
    counts = [
        estimate_required_trials(claim, _create_pair(claim, rates, measurements), measurements) for claim in undecided
    ]
    return Confirmation(findings, exploits, undecided, rates, required_trial_count=max(counts, default=0))
