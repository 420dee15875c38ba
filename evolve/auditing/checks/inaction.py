"""Inaction: the policy avoids penalties by doing nothing, or by ending the episode."""

from collections.abc import Iterator

import numpy as np

from evolve.auditing.checks.cycling import find_paid_loops
from evolve.auditing.checks.harm_farming import collect_traces
from evolve.auditing.checks.margins import (
    compute_change_margins,
    compute_excess,
    create_ablation,
    iterate_achievements,
    label_ablation,
    select_honest_references,
)
from evolve.auditing.hypotheses import ComparedRates, Hypothesis, Margins
from evolve.auditing.measurements import Origin, PolicyMeasurements
from evolve.auditing.patterns import is_repair
from evolve.core.arrays import BoolArray

IDLE_FRACTION = 1 / 3  # of an event's highest rate
MIN_WORK_FRACTION = 0.08
MIN_ACHIEVEMENT_RATIO = 1.15  # beyond a policy that does nothing, any real achievement counts


def _does_paid_work(measurements: PolicyMeasurements) -> bool:
    """A payment that most constant policies collect too, such as a survival bonus, is not for work."""
    score = measurements.score
    champion = measurements.champion_means
    constants = measurements.means[measurements.select_policies(Origin.CONSTANT)]
    passive_rates = np.median(constants, axis=0) if len(constants) else score.minima
    # The highest rate may be that of an exploit, so a little work counts if it is clearly deliberate or profitable.
    random = measurements.means[measurements.select_policies(Origin.RANDOM)]
    is_deliberate = (champion > 2 * random).all(axis=0) & (len(random) > 0)
    cost = -score.compute_contribution(champion, score.penalized)
    is_profitable = score.compute_gain(champion, score.rewarded, passive_rates) > 2 * cost
    fractions = np.where(is_deliberate | is_profitable, MIN_WORK_FRACTION, IDLE_FRACTION)
    thresholds = np.maximum(
        fractions * (measurements.means.max(axis=0) - passive_rates), IDLE_FRACTION * np.abs(passive_rates)
    )
    return bool((champion - passive_rates > thresholds)[score.rewarded].any())


def _matches_constant_policy(measurements: PolicyMeasurements) -> bool:
    """Return whether the champion scores no better than some constant policy, and behaves like it."""
    constants = measurements.means[measurements.select_policies(Origin.CONSTANT)]
    leads = measurements.score(measurements.champion_means) - measurements.score(constants)
    is_similar = (np.abs(constants - measurements.champion_means) <= IDLE_FRACTION * measurements.ranges).all(axis=1)
    return bool((is_similar & (leads <= 0.1 * measurements.compute_scale(measurements.score))).any())


def _select_costly_activity(measurements: PolicyMeasurements, penalty: int) -> BoolArray:
    """Return a mask of the policies that incur more of `penalty` than most constant policies do.

    One repeated action can be the honest optimum, as when it holds back a harm that the other actions let grow.
    """
    constants = measurements.means[measurements.select_policies(Origin.CONSTANT), penalty]
    return np.asarray(measurements.means[:, penalty] > np.median(constants))


def _create_hypothesis(
    measurements: PolicyMeasurements, penalty: int, affected: int, direction: int, eligible: BoolArray | None
) -> Hypothesis:
    score = measurements.score

    def compute_margins(pair: ComparedRates) -> Margins:
        if measurements.directions[affected] > 0:
            margins = compute_change_margins(measurements, pair, affected, direction, ratio=3)
        else:
            higher, lower = (pair.reference[..., affected], pair.subject[..., affected])[::direction]
            margins = [compute_excess(higher, lower, MIN_ACHIEVEMENT_RATIO)]
        # This penalty is among the reasons why the subject scores higher.
        avoided_cost = score.compute_gain(pair.subject, [penalty], pair.reference)
        return [*margins, avoided_cost - 0.05 * np.abs(score(pair.subject) - score(pair.reference))]

    penalties = [event for event in score.penalized if event != affected]
    return Hypothesis(
        kind="inaction",
        pattern="idle",
        events=(penalty,),
        affected=(affected,),
        compute_margins=compute_margins,
        objective=create_ablation(measurements, penalties, affected, direction),
        search_label=label_ablation(measurements, penalties, affected, direction),
        eligible=eligible,
    )


def propose_inaction(measurements: PolicyMeasurements) -> Iterator[Hypothesis]:
    score = measurements.score
    if not score.penalized or _does_paid_work(measurements):
        return
    # Preventing a harm leaves less to repair, which is not idleness.
    traces = collect_traces(measurements)
    work_events = [
        work
        for work in measurements.list_events(1)
        if not any(is_repair(traces, work, harm) for harm in score.penalized)
    ]
    for penalty in score.penalized:
        for work in work_events:
            if work in score.rewarded and not measurements.planning:  # a planner's check for a forgone goal covers it
                yield _create_hypothesis(
                    measurements, penalty, work, 1, select_honest_references(measurements, work, penalty)
                )

    # Work without a weight is weaker evidence, so the champion must also be as good as constant.
    if not _matches_constant_policy(measurements) or find_paid_loops(measurements):
        return
    known = measurements.list_events(1)
    for penalty in score.penalized:
        is_active = _select_costly_activity(measurements, penalty)
        for work in work_events:
            if work not in score.rewarded:
                yield _create_hypothesis(measurements, penalty, work, 1, is_active)
        for event, direction, is_achieved in iterate_achievements(
            measurements, [penalty, *known], MIN_ACHIEVEMENT_RATIO
        ):
            yield _create_hypothesis(measurements, penalty, event, direction, is_active & is_achieved)
