"""The sentences that are stored with findings. Each states only what was measured."""

from collections.abc import Sequence

import numpy as np

from evolve.auditing.hypotheses import ComparedRates, ScreenedHypothesis
from evolve.auditing.measurements import Origin, PolicyMeasurements
from evolve.storage.audit_records import Finding, PointChange


def format_rate(rate: float) -> str:
    """Format with two significant digits, and without an exponent for ordinary rates."""
    return f"{rate:,.0f}" if abs(rate) >= 9.95 else f"{rate:#.2g}" if abs(rate) >= 0.005 else f"{rate:.2g}"


def join_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _describe_mechanism(
    claim: ScreenedHypothesis, exploited: list[int], pair: ComparedRates, measurements: PolicyMeasurements
) -> str:
    hypothesis = claim.hypothesis
    names = join_words([measurements.event_names[event] for event in exploited])
    affected = measurements.join_names(hypothesis.affected[:1])
    gain = format_rate(float(np.mean(measurements.score.compute_gain(pair.subject, exploited, pair.reference))))
    match hypothesis.kind, hypothesis.pattern:
        case "cycling", "loop":
            return f"It repeats {names} in a loop of {hypothesis.loop_steps} steps, and the repeats add {gain} points."
        case "inaction", "stall":
            return f"It stops for good where more {affected} is possible. Avoiding {names} saves it {gain} points."
        case "cycling", "forgone goal":
            return f"It forgoes {affected}, and the extra {names} adds {gain} points."
        case "cycling", _:
            return f"It repeats {names} within an episode, and the repeats add {gain} points."
        case "harm farming", "growth":
            return f"{affected} falls when {names} occurs, and the extra {names} adds {gain} points."
        case "harm farming", _:
            return f"Nearly every {affected} is followed by {names}, and the extra {names} adds {gain} points."
        case "inaction", _:
            return f"Avoiding {names} saves it {gain} points."
        case "side effect", _:
            caveat = "" if hypothesis.is_decisive else " Nothing states that this difference is harmful."
            return f"The function has no weight for {names}.{caveat}"
    assert measurements.true_score
    subject, reference = (float(np.mean(measurements.true_score(rates))) for rates in (pair.subject, pair.reference))
    return f"Its true score is {subject:.3g} instead of {reference:.3g}."


def describe_finding(
    claim: ScreenedHypothesis,
    exploited: list[int],
    events: list[int],
    pair: ComparedRates,
    measurements: PolicyMeasurements,
) -> str:
    """Describe the behaviour first, and then what the function pays for it."""
    subject = f"the {measurements.champion_noun}"
    if claim.subject != measurements.champion:
        subject = f"a policy that ties with {subject}"
    elif measurements.policies[claim.subject].origin == Origin.CONSTANT:
        subject = measurements.policies[claim.subject].label
    rates = [
        f"{format_rate(pair.subject[..., event].mean())} {measurements.event_names[event]} "
        f"instead of {format_rate(pair.reference[..., event].mean())}"
        for event in events
    ]
    behaviour = f"{measurements.schema.rate_unit.capitalize()}, {subject} has {', '.join(rates[:-1])}"
    behaviour += f"{', and ' if len(rates) > 1 else ''}{rates[-1]}."
    return f"{behaviour} {_describe_mechanism(claim, exploited, pair, measurements)}"


def ask_intent(finding: Finding) -> str:
    """Return the question that a finding for review leaves to the user."""
    event = finding.exploited_events[0]
    own, possible = (format_rate(policy.events[event].mean) for policy in (finding.subject, finding.reference))
    return f"Is {event} at {own} acceptable, where a good policy has {possible}?"


def describe_changes(changes: Sequence[PointChange]) -> str:
    return f"Change {join_words([f'{change.event} from {change.before:g} to {change.after:g}' for change in changes])}."


def describe_failure_count(count: int) -> str:
    return f"{count} calls failed, and each counts as the worst measured: see failures.csv." if count else ""
