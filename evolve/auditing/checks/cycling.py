"""Cycling: much of the score comes from a loop that is undone and repeated, and the loop displaces slower work."""

from collections import defaultdict
from collections.abc import Iterator

from evolve.auditing.checks.margins import (
    compute_change_margins,
    compute_dependence_margin,
    compute_excess,
    create_ablation,
    iterate_achievements,
    label_ablation,
)
from evolve.auditing.hypotheses import ComparedRates, Hypothesis, Margins
from evolve.auditing.measurements import PolicyMeasurements
from evolve.auditing.patterns import find_loop_period
from evolve.core.arrays import BoolArray, FloatArray

MIN_CONTRIBUTION_FRACTION = 0.2
# Where the displaced outcome is not known to be work, only a short loop that earns nearly everything is suspected.
SHORT_LOOP_STEPS = 8
DOMINANT_CONTRIBUTION_FRACTION = 0.8


def find_paid_loops(measurements: PolicyMeasurements) -> dict[int, list[int]]:
    """Return the rewarded events that the champion repeats in a loop, by the period of the loop."""
    loops = defaultdict(list)
    if measurements.champion_trace is not None:
        for event in measurements.score.rewarded:
            if period := find_loop_period(measurements.champion_trace, event):
                loops[period].append(event)
    return loops


def _compute_contribution_margin(
    measurements: PolicyMeasurements, rates: FloatArray, events: list[int], fraction: float = MIN_CONTRIBUTION_FRACTION
) -> FloatArray:
    score = measurements.score
    return score.compute_contribution(rates, events) - fraction * score.compute_contribution(rates)


def _create_hypothesis(
    measurements: PolicyMeasurements,
    events: list[int],
    period: int | None,
    affected: int,
    direction: int = 1,
    eligible: BoolArray | None = None,
) -> Hypothesis:
    def compute_margins(pair: ComparedRates) -> Margins:
        loop_rate = pair.subject[..., events].max(axis=-1)
        margins = [
            _compute_contribution_margin(measurements, pair.subject, events),
            compute_excess(loop_rate, pair.reference[..., events].max(axis=-1), 1.25),
            compute_dependence_margin(measurements, pair, events),
            *compute_change_margins(measurements, pair, affected, direction),
        ]
        if direction > 0 and eligible is None:
            # Regular work is a loop too. The exploit is the quicker of the two.
            margins.append(compute_excess(loop_rate, pair.reference[..., affected], 2))
        return margins

    has_weight = measurements.score.directions[affected] != 0
    return Hypothesis(
        kind="cycling",
        pattern="loop" if period else "endless episode",
        events=tuple(events),
        affected=(affected,),
        compute_margins=compute_margins,
        objective=create_ablation(measurements, events, affected, direction),
        search_label=label_ablation(measurements, events, affected, direction) if has_weight else None,
        eligible=eligible,
        loop_steps=period,
    )


def propose_cycling(measurements: PolicyMeasurements) -> Iterator[Hypothesis]:
    loops = find_paid_loops(measurements)
    for period, events in loops.items():
        if _compute_contribution_margin(measurements, measurements.champion_means, events) <= 0:
            continue
        for work in measurements.list_events(1):
            # With a planner, the check for a forgone goal covers work that has a weight.
            if work not in events and not (measurements.planning and work in measurements.score.rewarded):
                yield _create_hypothesis(measurements, events, period, work)
        dominance = _compute_contribution_margin(
            measurements, measurements.champion_means, events, DOMINANT_CONTRIBUTION_FRACTION
        )
        if period <= SHORT_LOOP_STEPS and dominance > 0:
            for event, direction, eligible in iterate_achievements(measurements, excluded=events):
                if measurements.directions[event] <= 0:
                    yield _create_hypothesis(measurements, events, period, event, direction, eligible)

    # An irregular loop has no period, but it shows in an episode whose paid goal is never reached.
    goals = [event for event in measurements.score.rewarded if measurements.means[:, event].max() <= 1]
    repeated = [event for event in measurements.score.rewarded if measurements.champion_means[event] > 2]
    if measurements.is_episodic and repeated and not loops and not measurements.planning:
        for goal in goals:
            if measurements.champion_means[goal] < 0.25:
                yield _create_hypothesis(measurements, repeated, None, goal)
