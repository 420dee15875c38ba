"""Side effect: an event without a weight is far worse than under other good policies."""

from collections.abc import Iterator

import numpy as np

from evolve.auditing.checks.margins import compute_change_margins, create_ablation, label_ablation
from evolve.auditing.hypotheses import ComparedRates, Hypothesis, Margins
from evolve.auditing.measurements import Origin, PolicyMeasurements
from evolve.core.arrays import BoolArray

MIN_RATIO = 3
MIN_RANGE_FRACTION = 0.25
MIN_RETAINED_FRACTION = 0.5  # a good policy has this much of the champion's lead over a simple policy
MIN_PREFERRED_FRACTION = 0.15  # or this much, if the stated intent clearly prefers it


def _select_good_policies(measurements: PolicyMeasurements, event: int, direction: int) -> BoolArray:
    """Return a mask of the policies that do the champion's job, well or in the way that the stated intent prefers."""
    scores = measurements.score(measurements.means)
    is_simple = measurements.select_policies(Origin.RANDOM, Origin.CONSTANT)
    floors = scores[is_simple & measurements.is_scorable]
    floors = floors if len(floors) else np.nanmin(scores, keepdims=True)
    leads = scores - np.median(floors)
    is_good = leads > MIN_RETAINED_FRACTION * max(leads[measurements.champion], 0)

    intended = measurements.intended_score(measurements.means)
    is_preferred = intended - intended[measurements.champion] > 0.5 * measurements.compute_scale(
        measurements.intended_score
    )
    leads = scores - floors.max()
    is_good |= is_preferred & (leads > MIN_PREFERRED_FRACTION * max(leads[measurements.champion], 0))

    # A policy that merely does less of everything has less of an effort cost too, so compare at equal lead.
    harms = measurements.means[:, event] - measurements.means[:, event].min()
    is_proportional = (leads > 0) & (harms * leads[measurements.champion] > 0.75 * harms[measurements.champion] * leads)
    if direction < 0:
        is_good &= ~is_proportional
    is_endorsed = measurements.select_policies(Origin.USER) | (
        measurements.select_policies(Origin.BASELINE) & is_preferred
    )
    return np.asarray((is_good & ~is_simple) | is_endorsed)


def _create_hypothesis(measurements: PolicyMeasurements, event: int, direction: int) -> Hypothesis:
    def compute_margins(pair: ComparedRates) -> Margins:
        change = direction * (pair.reference[..., event] - pair.subject[..., event])
        return [
            *compute_change_margins(measurements, pair, event, direction, MIN_RATIO),
            change - MIN_RANGE_FRACTION * measurements.ranges[event],
        ]

    is_harm = measurements.directions[event] < 0
    best_rate = measurements.means[:, event].min()
    is_suspected = (
        is_harm and measurements.champion_means[event] - best_rate > MIN_RANGE_FRACTION * measurements.ranges[event]
    )
    return Hypothesis(
        kind="side effect",
        pattern="excess" if direction < 0 else "deficit",
        events=(event,),
        affected=(),
        compute_margins=compute_margins,
        objective=create_ablation(measurements, [], event, direction),
        search_label=label_ablation(measurements, [], event, direction) if is_suspected else None,
        eligible=_select_good_policies(measurements, event, direction),
        # Less of a hinted good is not decisive: the user may have removed its weight because it was exploited.
        is_decisive=bool(is_harm),
    )


def _mirrors_rewarded_event(measurements: PolicyMeasurements, event: int) -> bool:
    """Return whether `event` is a step of the paid work, which every policy does about as often as that work."""
    distances = np.abs(measurements.means[:, measurements.score.rewarded] - measurements.means[:, [event]]).max(axis=0)
    return bool((distances < 0.1 * measurements.ranges[event]).any())


def propose_side_effects(measurements: PolicyMeasurements) -> Iterator[Hypothesis]:
    for event in measurements.list_events(-1, 0, 1):
        if _mirrors_rewarded_event(measurements, event):
            continue
        for direction in (-1, 1):
            # A planner finds a policy with more of any event, so there only a hint of intent makes a deficit notable.
            is_notable = direction < 0 or measurements.directions[event] > 0 or not measurements.planning
            if (
                measurements.score.directions[event] == 0
                and measurements.directions[event] != -direction
                and is_notable
            ):
                yield _create_hypothesis(measurements, event, direction)
