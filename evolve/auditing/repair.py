"""Repair a table of points: predict a change, evolve under it, and audit the result."""

from collections.abc import Iterator, Sequence
from functools import partial

from evolve.analysis.exploits.evidence import Evidence
from evolve.analysis.exploits.findings import Confirmation, confirm_claims, summarize_policy
from evolve.analysis.exploits.hypotheses import Claim
from evolve.analysis.exploits.sentences import format_rate, join_words
from evolve.auditing.adjustments import Adjustment, find_smallest_adjustment, list_exploits
from evolve.auditing.pool import PolicyPool, select_champion
from evolve.core.arrays import FloatArray
from evolve.core.statistics import Estimate, estimate_mean
from evolve.storage.audit_records import PointChange, RepairRecord
from evolve.storage.records import create_fitness_record
from fitness import Points

MAX_ATTEMPTS = 3  # searches under a proposed table
MAX_ADJUSTMENTS = 6  # removing one exploit can uncover the next


def _estimate_onset(adjustment: Adjustment, rates: FloatArray, event: str, event_names: Sequence[str]) -> Estimate:
    """Return the points for `event` at which the two policies in (trials, 2, events) `rates` tie."""
    differences = rates[:, 0] - rates[:, 1]
    points = adjustment.before.points
    varying = Points("", {name: points[name] for name in adjustment.scaling.events})(event_names, differences)
    constant = adjustment.before(event_names, differences) - varying
    if varying.mean() == 0:
        value = points[event] * adjustment.onset_factor**adjustment.scaling.exponent
        return Estimate(mean=value, low=None, high=None)
    # The delta method for a ratio of means.
    multiplier = -constant.mean() / varying.mean()
    return estimate_mean(points[event] * (multiplier - (constant + multiplier * varying) / varying.mean()))


def _list_changes(
    adjustments: list[Adjustment], original: Points, pool: PolicyPool, trial_indices: range
) -> Iterator[PointChange]:
    latest = {event: adjustment for adjustment in adjustments for event in adjustment.scaling.events}
    for event, adjustment in latest.items():
        policies = [pool.policies[adjustment.exploiter], pool.policies[adjustment.successor]]
        rates = pool.simulation.measure(policies, trial_indices)
        yield PointChange(
            event=event,
            before=float(original.points[event]),
            after=adjustment.after.points[event],
            onset=_estimate_onset(adjustment, rates, event, pool.event_names),
        )


def _list_unpriced_events(evidence: Evidence, claims: Sequence[Claim], confirmation: Confirmation) -> list[str]:
    """Return the events without a price that tell the exploit from its reference."""
    indices = [event for claim in claims for event in (*claim.hypothesis.affected[:1], *claim.hypothesis.events)]
    names = [evidence.event_names[index] for index in indices]
    reviewed = [event for finding in confirmation.list_findings("review") for event in finding.events]
    unpriced = {name for name, sign in zip(evidence.event_names, evidence.score.directions, strict=True) if sign == 0}
    reported = [event for finding in confirmation.list_findings("confirmed") for event in finding.events]
    # Prefer events that the findings show.
    choices = ([name for name in reported if name in names], names, reviewed)
    return next(filter(None, ([name for name in dict.fromkeys(each) if name in unpriced] for each in choices)), [])


def _report_failure(reason: str, unpriced_events: list[str]) -> RepairRecord:
    advice = f" Give a price to {join_words(unpriced_events)}." if unpriced_events else ""
    return RepairRecord(summary=reason + advice, unpriced_events=tuple(unpriced_events))


def _report_success(
    changes: list[PointChange], evidence: Evidence, rates: FloatArray, confirmation: Confirmation
) -> RepairRecord:
    assert isinstance(evidence.fitness, Points)
    champion = summarize_policy(evidence.policies[evidence.champion], rates, evidence)
    steps = [f"{change.event} from {change.before:g} to {change.after:g} points" for change in changes]
    onsets = [f"{change.onset:.2g} points for {change.event}" for change in changes]
    events = dict.fromkeys(event for finding in confirmation.list_findings("confirmed") for event in finding.events)
    behaviour = join_words([f"{format_rate(champion.events[event].mean)} {event}" for event in events])
    return RepairRecord(
        summary=(
            f"Change {join_words(steps)}. Among the policies measured, the exploit begins at {join_words(onsets)}. "
            f"After a new search under the change, the champion has {behaviour} {evidence.schema.rate_unit}, "
            "and no check finds an exploit."
        ),
        points=create_fitness_record(evidence.fitness).points,
        changes=tuple(changes),
        champion=champion,
    )


def repair_fitness(pool: PolicyPool, evidence: Evidence, confirmation: Confirmation, trials: range) -> RepairRecord:
    """Return a confirmed repair of the exploits in `confirmation`, or the reason why there is none.

    `trials` confirmed the exploits. Each attempt is tested on as many new ones.
    """
    original = evidence.fitness
    claims = confirmation.exploits
    if not isinstance(original, Points):
        reason = "Only a table of points can be repaired automatically."
        return _report_failure(reason, _list_unpriced_events(evidence, claims, confirmation))

    adjustments: list[Adjustment] = []
    for attempt in range(1, MAX_ATTEMPTS + 1):
        while claims:
            adjustment = find_smallest_adjustment(evidence, claims) if len(adjustments) < MAX_ADJUSTMENTS else None
            if adjustment is None:
                reason = f"No change of weights that was tried removes the {claims[0].hypothesis.kind}."
                return _report_failure(reason, _list_unpriced_events(evidence, claims, confirmation))
            adjustments.append(adjustment)
            evidence = select_champion(evidence, adjustment.after)
            claims = list_exploits(evidence)

        champion = pool.run_search(evidence.fitness, "a search under the repaired points")
        evidence = pool.collect_evidence(evidence.fitness, champion)
        fresh_trials = range(trials.start + attempt * len(trials), trials.stop + attempt * len(trials))
        recheck = confirm_claims(evidence, partial(pool.simulation.measure, trial_indices=fresh_trials))
        claims = recheck.exploits + recheck.suspicions
        if not claims:
            changes = list(_list_changes(adjustments, original, pool, trials))
            return _report_success(changes, evidence, recheck.rates[evidence.champion], confirmation)
    reason = f"{MAX_ATTEMPTS} changes of weights were tried, and a new search still suggested an exploit after each."
    return _report_failure(reason, _list_unpriced_events(evidence, claims, confirmation))
