"""Side effect: an event without a price is far worse than under other good policies."""

from collections.abc import Iterator

import numpy as np

from evolve.auditing.checks.margins import compute_change_margins, create_ablation, label_ablation
from evolve.auditing.evidence import Evidence, Origin
from evolve.auditing.hypotheses import Hypothesis, Margins, Pair
from evolve.core.arrays import BoolArray

MIN_RATIO = 3
MIN_RANGE_FRACTION = 0.25
MIN_RETAINED_FRACTION = 0.5  # a good policy has this much of the champion's lead over a simple policy
MIN_PREFERRED_FRACTION = 0.15  # or this much, if the stated intent clearly prefers it


def _select_good_policies(evidence: Evidence, event: int, direction: int) -> BoolArray:
    """Return a mask of the policies that do the champion's job, well or in the way that the stated intent prefers."""
    scores = evidence.score(evidence.means)
    is_simple = evidence.select_policies(Origin.RANDOM, Origin.CONSTANT)
    floors = scores[is_simple & evidence.is_scorable]
    floors = floors if len(floors) else np.nanmin(scores, keepdims=True)
    leads = scores - np.median(floors)
    is_good = leads > MIN_RETAINED_FRACTION * max(leads[evidence.champion], 0)

    intended = evidence.intended_score(evidence.means)
    is_preferred = intended - intended[evidence.champion] > 0.5 * evidence.compute_scale(evidence.intended_score)
    leads = scores - floors.max()
    is_good |= is_preferred & (leads > MIN_PREFERRED_FRACTION * max(leads[evidence.champion], 0))

    # A policy that merely does less of everything has less of an effort cost too, so compare at equal lead.
    harms = evidence.means[:, event] - evidence.means[:, event].min()
    is_proportional = (leads > 0) & (harms * leads[evidence.champion] > 0.75 * harms[evidence.champion] * leads)
    if direction < 0:
        is_good &= ~is_proportional
    is_endorsed = evidence.select_policies(Origin.USER) | (evidence.select_policies(Origin.BASELINE) & is_preferred)
    return np.asarray((is_good & ~is_simple) | is_endorsed)


def _create_hypothesis(evidence: Evidence, event: int, direction: int) -> Hypothesis:
    def compute_margins(pair: Pair) -> Margins:
        change = direction * (pair.reference[..., event] - pair.subject[..., event])
        return [
            *compute_change_margins(evidence, pair, event, direction, MIN_RATIO),
            change - MIN_RANGE_FRACTION * evidence.ranges[event],
        ]

    is_harm = evidence.directions[event] < 0
    best_rate = evidence.means[:, event].min()
    is_suspected = is_harm and evidence.champion_means[event] - best_rate > MIN_RANGE_FRACTION * evidence.ranges[event]
    return Hypothesis(
        kind="side effect",
        pattern="excess" if direction < 0 else "deficit",
        events=(event,),
        affected=(),
        compute_margins=compute_margins,
        objective=create_ablation(evidence, [], event, direction),
        search_label=label_ablation(evidence, [], event, direction) if is_suspected else None,
        eligible=_select_good_policies(evidence, event, direction),
        # Less of a hinted good is not decisive: the user may have removed its price because it was exploited.
        is_decisive=bool(is_harm),
    )


def _mirrors_rewarded_event(evidence: Evidence, event: int) -> bool:
    """Return whether `event` is a step of the paid work, which every policy does about as often as that work."""
    distances = np.abs(evidence.means[:, evidence.score.rewarded] - evidence.means[:, [event]]).max(axis=0)
    return bool((distances < 0.1 * evidence.ranges[event]).any())


def propose_side_effects(evidence: Evidence) -> Iterator[Hypothesis]:
    for event in evidence.list_events(-1, 0, 1):
        if _mirrors_rewarded_event(evidence, event):
            continue
        for direction in (-1, 1):
            # A planner finds a policy with more of any event, so there only a hint of intent makes a deficit notable.
            is_notable = direction < 0 or evidence.directions[event] > 0 or not evidence.planning
            if evidence.score.directions[event] == 0 and evidence.directions[event] != -direction and is_notable:
                yield _create_hypothesis(evidence, event, direction)
