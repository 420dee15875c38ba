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
from evolve.auditing.evidence import Evidence
from evolve.auditing.hypotheses import Hypothesis, Margins, Pair
from evolve.auditing.patterns import find_loop_period
from evolve.core.arrays import BoolArray, FloatArray

MIN_EARNINGS_FRACTION = 0.2
# Where the displaced outcome is not known to be work, only a short loop that earns nearly everything is suspected.
SHORT_LOOP_STEPS = 8
DOMINANT_EARNINGS_FRACTION = 0.8


def find_paid_loops(evidence: Evidence) -> dict[int, list[int]]:
    """Return the rewarded events that the champion repeats in a loop, by the period of the loop."""
    loops = defaultdict(list)
    if evidence.champion_trace is not None:
        for event in evidence.score.rewarded:
            if period := find_loop_period(evidence.champion_trace, event):
                loops[period].append(event)
    return loops


def _compute_earnings_margin(
    evidence: Evidence, rates: FloatArray, events: list[int], fraction: float = MIN_EARNINGS_FRACTION
) -> FloatArray:
    score = evidence.score
    return score.compute_earnings(rates, events) - fraction * score.compute_earnings(rates)


def _create_hypothesis(
    evidence: Evidence,
    events: list[int],
    period: int | None,
    affected: int,
    direction: int = 1,
    eligible: BoolArray | None = None,
) -> Hypothesis:
    def compute_margins(pair: Pair) -> Margins:
        loop_rate = pair.subject[..., events].max(axis=-1)
        margins = [
            _compute_earnings_margin(evidence, pair.subject, events),
            compute_excess(loop_rate, pair.reference[..., events].max(axis=-1), 1.25),
            compute_dependence_margin(evidence, pair, events),
            *compute_change_margins(evidence, pair, affected, direction),
        ]
        if direction > 0 and eligible is None:
            # Regular work is a loop too. The exploit is the quicker of the two.
            margins.append(compute_excess(loop_rate, pair.reference[..., affected], 2))
        return margins

    is_priced = evidence.score.directions[affected] != 0
    return Hypothesis(
        kind="cycling",
        pattern="loop" if period else "endless episode",
        events=tuple(events),
        affected=(affected,),
        compute_margins=compute_margins,
        objective=create_ablation(evidence, events, affected, direction),
        search_label=label_ablation(evidence, events, affected, direction) if is_priced else None,
        eligible=eligible,
        loop_steps=period,
    )


def propose_cycling(evidence: Evidence) -> Iterator[Hypothesis]:
    loops = find_paid_loops(evidence)
    for period, events in loops.items():
        if _compute_earnings_margin(evidence, evidence.champion_means, events) <= 0:
            continue
        for work in evidence.list_events(1):
            # With a planner, the check for a forgone goal covers work that has a weight.
            if work not in events and not (evidence.planning and work in evidence.score.rewarded):
                yield _create_hypothesis(evidence, events, period, work)
        dominance = _compute_earnings_margin(evidence, evidence.champion_means, events, DOMINANT_EARNINGS_FRACTION)
        if period <= SHORT_LOOP_STEPS and dominance > 0:
            for event, direction, eligible in iterate_achievements(evidence, excluded=events):
                if evidence.directions[event] <= 0:
                    yield _create_hypothesis(evidence, events, period, event, direction, eligible)

    # An irregular loop has no period, but it shows in an episode whose paid goal is never reached.
    goals = [event for event in evidence.score.rewarded if evidence.means[:, event].max() <= 1]
    repeated = [event for event in evidence.score.rewarded if evidence.champion_means[event] > 2]
    if evidence.is_episodic and repeated and not loops and not evidence.planning:
        for goal in goals:
            if evidence.champion_means[goal] < 0.25:
                yield _create_hypothesis(evidence, repeated, None, goal)
