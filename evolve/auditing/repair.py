"""Repair a table of points: change it until no exploiting policy is preferred, and check the result."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from evolve.auditing.checks import list_exploits
from evolve.auditing.findings import Confirmation, confirm_claims, summarize_policy
from evolve.auditing.hypotheses import ScreenedHypothesis, compute_intent
from evolve.auditing.measurements import PolicyMeasurements
from evolve.auditing.pool import PolicyPool
from evolve.auditing.sentences import describe_changes, format_rate, join_words
from evolve.auditing.weights import WeightProgram
from evolve.core.arrays import FloatArray
from evolve.core.statistics import Estimate, estimate_mean
from evolve.storage.audit_records import PointChange, RepairRecord
from evolve.storage.records import create_fitness_record
from fitness import Points

MAX_SEARCH_COUNT = 3  # under a proposed table
# How much of its loss to the reference a policy may keep. A search comes less close to an optimum than a planner.
PLANNED_LOSS_FRACTION = 0.1
SEARCHED_LOSS_FRACTION = 0.5
MAX_FARMED_FRACTION = 0.25  # of the exploit's excess of an event


class _Goal(NamedTuple):
    """A policy is acceptable if the product of its rates and `intent` reaches `threshold`."""

    claim: ScreenedHypothesis
    intent: FloatArray
    threshold: float


class _Repair:
    """The goals and the counterexamples so far."""

    def __init__(self, pool: PolicyPool, measurements: PolicyMeasurements) -> None:
        assert isinstance(measurements.fitness, Points)
        self._pool = pool
        self._original = measurements.fitness
        self.measurements = measurements
        self.goals: list[_Goal] = []
        self._program = WeightProgram(weights=measurements.score.weights, spreads=measurements.ranges)

    def add_claims(self, claims: Sequence[ScreenedHypothesis]) -> bool:
        """Return whether any of `claims` gives a new constraint."""
        measurements = self.measurements
        is_extended = False
        # A harmful act is the better thing to weight than its consequences, so those claims take precedence.
        ranked = sorted(claims, key=lambda claim: claim.hypothesis.pattern != "causation")
        for claim in {claim.hypothesis.identity: claim for claim in reversed(ranked)}.values():
            intent = compute_intent(claim, measurements)
            reference, subject = measurements.means[[claim.reference, claim.subject]]
            loss = (reference - subject) @ intent
            tolerance = loss * (PLANNED_LOSS_FRACTION if measurements.planning else SEARCHED_LOSS_FRACTION)
            if measurements.true_tolerance is not None:
                tolerance = measurements.true_tolerance / 2
            self.goals.append(_Goal(claim, intent, reference @ intent - tolerance))
            # Without a truth, an event may gain a weight, but no weight changes its sign.
            self._program.allow_signs(intent if measurements.truth else intent * (self._program.weights == 0))
            hypothesis = claim.hypothesis
            self._program.exploited |= set(hypothesis.affected if hypothesis.kind == "proxy gap" else hypothesis.events)
            is_extended |= self._program.add_constraint(reference - subject)
        return is_extended

    def _find_counterexamples(self, points: Points) -> list[FloatArray]:
        """Return, for each goal that a best policy under `points` misses, the reference's rates less its rates."""
        optima = [self._pool.find_worst_optimum(points, goal.intent) for goal in self.goals]
        self.measurements = self._pool.collect_measurements(points, self.measurements.champion)
        means = self.measurements.means
        differences = []
        for goal, worst in zip(self.goals, optima, strict=True):
            reference = means[goal.claim.reference]
            for index in (self.measurements.champion,) if worst is None else (worst, self.measurements.champion):
                if means[index] @ goal.intent < goal.threshold:
                    differences.append(reference - means[index])
        return differences

    def _cap_farmed_events(self, points: Points) -> bool:
        """Remove the weight of each event that the optimum farms before it reaches the goal, at the last moment."""
        means = self.measurements.means
        is_changed = False
        for claim, intent, _ in self.goals if self.measurements.planning and not self.measurements.truth else ():
            optimum = self._pool.find_worst_optimum(points, intent)
            assert optimum is not None
            for event in claim.hypothesis.events if claim.hypothesis.kind == "cycling" else ():
                excess, original_excess = means[[optimum, claim.subject], event] - means[claim.reference, event]
                if excess > MAX_FARMED_FRACTION * original_excess and points.points.get(self._names[event], 0) > 0:
                    self._program.high[event] = 0
                    is_changed = True
        return is_changed

    @property
    def _names(self) -> Sequence[str]:
        return self.measurements.event_names

    def find_points(self) -> Points | None:
        """Return a table under which no known policy exploits, or None if the constraints admit none."""
        while (weights := self._program.solve()) is not None:
            changed = np.flatnonzero(weights != self._program.weights).tolist()
            points = self._original.with_points("repaired", {self._names[i]: float(weights[i]) for i in changed})
            if differences := self._find_counterexamples(points):
                is_extended = any(list(map(self._program.add_constraint, differences)))
            elif self._cap_farmed_events(points):
                is_extended = True
            elif claims := _select_claims(list_exploits(self.measurements)):
                is_extended = self.add_claims(claims)
            else:
                return points
            if not is_extended:
                break
        return None


def _select_claims(claims: list[ScreenedHypothesis]) -> list[ScreenedHypothesis]:
    """A proxy gap's reference is the best policy under the truth, so it leaves the other claims nothing to add."""
    return [claim for claim in claims if claim.hypothesis.kind == "proxy gap"] or claims


def estimate_onsets(before: FloatArray, after: FloatArray, differences: FloatArray) -> Iterator[Estimate]:
    """Yield each weight's value where, on the line from `before` to `after`, two policies tie.

    `differences` has shape (trial_count, term_count). The interval is the delta method's for a ratio of means.
    """
    constant, varying = differences @ before, differences @ (after - before)
    slope = varying.mean() or np.inf
    fraction = -constant.mean() / slope
    for start, end in zip(before, after, strict=True):
        yield estimate_mean(start + (end - start) * (fraction - (constant + fraction * varying) / slope))


def list_changes(
    names: Sequence[str], before: FloatArray, after: FloatArray, differences: FloatArray
) -> tuple[PointChange, ...]:
    rows = zip(names, before.tolist(), after.tolist(), estimate_onsets(before, after, differences), strict=True)
    return tuple(
        PointChange(event=name, before=old, after=new, onset=onset) for name, old, new, onset in rows if old != new
    )


def _report_failure(reason: str, measurements: PolicyMeasurements, confirmation: Confirmation) -> RepairRecord:
    """Name the events without a weight that tell the exploit from its reference."""
    directions = dict(zip(measurements.event_names, measurements.score.directions, strict=True))
    events = [event for finding in confirmation.list_findings("confirmed") for event in finding.events]
    unweighted = tuple(dict.fromkeys(event for event in events if not directions[event]))
    advice = f" Give a weight to {join_words(unweighted)}." if unweighted else ""
    return RepairRecord(summary=reason + advice, unpriced_events=unweighted)


def _describe_check(measurements: PolicyMeasurements, behaviour: str) -> str:
    if not measurements.planning:
        return f"After a new search under the change, the champion has {behaviour}, and no check holds against it."
    model = "" if measurements.planning.is_exact else " in the sampled model"
    if measurements.truth:
        scope = f"Even the worst of its optimal policies{model} is close to the best true score."
    else:
        scope = f"None of its optimal policies{model} shows this exploit. To check what else they do, give --truth."
    return f"The optimum of the new table has {behaviour}. {scope}"


def _report_success(
    repair: _Repair, pool: PolicyPool, original: PolicyMeasurements, confirmation: Confirmation, trials: range
) -> RepairRecord:
    measurements = repair.measurements
    policy = measurements.policies[measurements.champion]
    rates = pool.simulation.measure([policy], trials)[:, 0]
    champion = summarize_policy(policy, rates, measurements)
    differences = rates - confirmation.rates[confirmation.exploits[0].subject]
    changes = list_changes(measurements.event_names, original.score.weights, measurements.score.weights, differences)
    events = dict.fromkeys(event for finding in confirmation.list_findings("confirmed") for event in finding.events)
    behaviour = join_words([f"{format_rate(champion.events[event].mean)} {event}" for event in events])
    onsets = join_words([f"{change.onset:.2g} points for {change.event}" for change in changes])
    check = _describe_check(measurements, f"{behaviour} {measurements.schema.rate_unit}")
    return RepairRecord(
        summary=f"{describe_changes(changes)} {check} It ties with the exploiting policy at {onsets}.",
        points=create_fitness_record(measurements.fitness).points,
        changes=changes,
        champion=champion,
    )


def repair_fitness(
    pool: PolicyPool, measurements: PolicyMeasurements, confirmation: Confirmation, trials: range
) -> RepairRecord:
    """Return a checked repair of the exploits in `confirmation`, or the reason why there is none.

    `trials` confirmed the exploits. Each attempt is tested on as many new ones.
    """
    report_failure = partial(_report_failure, measurements=measurements, confirmation=confirmation)
    if not isinstance(measurements.fitness, Points):
        return report_failure("Only a table of points can be repaired automatically.")

    repair = _Repair(pool, measurements)
    claims = confirmation.exploits
    for attempt in range(1, MAX_SEARCH_COUNT + 1):
        points = repair.find_points() if repair.add_claims(_select_claims(claims)) else None
        if points is None:
            return report_failure(f"No change of weights was found that removes the {claims[0].hypothesis.kind}.")
        repair.measurements = pool.collect_measurements(points, pool.optimize(points, "under the repaired points"))
        fresh_trials = range(trials.start + attempt * len(trials), trials.stop + attempt * len(trials))
        recheck = confirm_claims(repair.measurements, partial(pool.simulation.measure, trial_indices=fresh_trials))
        claims = recheck.exploits + recheck.undecided
        if not claims:
            return _report_success(repair, pool, measurements, confirmation, fresh_trials)
    return report_failure(f"{MAX_SEARCH_COUNT} changes were tried, and a check still suggested an exploit after each.")
