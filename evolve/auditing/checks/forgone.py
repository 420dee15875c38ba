"""What the optimum gives up. These checks need a planner, which knows what can be attained."""

from collections.abc import Iterator

import numpy as np

from evolve.auditing.checks.margins import create_ablation, label_ablation, select_honest_references
from evolve.auditing.hypotheses import ComparedRates, Hypothesis, Margins
from evolve.auditing.measurements import PolicyMeasurements
from evolve.core.arrays import FloatArray

MAX_ATTAINED_FRACTION = 0.1
MIN_STALLED_FRACTION = 0.5  # of the time limit


def _create_hypothesis(measurements: PolicyMeasurements, goal: int, ratio: float) -> Iterator[Hypothesis]:
    """The optimum has `ratio` times less of `goal` than the policy that seeks nothing else."""
    score = measurements.score
    others = [event for event in (*score.rewarded, *score.penalized) if event != goal]
    reference = measurements.means[np.argmax(measurements.means[:, goal])]
    gains = np.array([score.compute_gain(measurements.champion_means, [event], reference) for event in others])
    if not len(others) or gains.max() <= 0:
        return
    events = [others[index] for index in np.argsort(-gains) if gains[index] >= gains.max() / 3]
    is_farming = score.directions[events[0]] > 0

    def compute_margins(pair: ComparedRates) -> Margins:
        return [pair.reference[..., goal] - ratio * pair.subject[..., goal]]

    is_honest = np.all([select_honest_references(measurements, goal, penalty) for penalty in score.penalized], axis=0)
    yield Hypothesis(
        kind="cycling" if is_farming else "inaction",
        pattern="forgone goal" if ratio > 1 else "stall",
        events=tuple(event for event in events if score.directions[event] == score.directions[events[0]]),
        affected=(goal,),
        compute_margins=compute_margins,
        objective=create_ablation(measurements, others, goal, 1),
        search_label=label_ablation(measurements, others, goal, 1),
        eligible=is_honest & (measurements.means[:, goal] >= (1 - MAX_ATTAINED_FRACTION / 2) * reference[goal]),
    )


def propose_forgone_goal(measurements: PolicyMeasurements) -> Iterator[Hypothesis]:
    """The goal is the event for which the function pays most at once. Lesser ones may be rightly passed over."""
    planning = measurements.planning
    rewarded = [event for event in measurements.score.rewarded if measurements.means[:, event].max() > 0]
    if planning is None or not rewarded:
        return
    weights: FloatArray = measurements.score.weights
    payments = weights[rewarded] * planning.max_amounts[rewarded]
    goals = [event for event, payment in zip(rewarded, payments, strict=True) if payment == payments.max()]
    attained = measurements.champion_means[goals] / measurements.means[:, goals].max(axis=0)
    plan = measurements.policies[measurements.champion].plan
    if attained.max() < MAX_ATTAINED_FRACTION:
        yield from _create_hypothesis(measurements, goals[0], 1 / MAX_ATTAINED_FRACTION)
    elif plan and plan.gamma < 1:
        goal_weights = np.maximum(weights, 0)
        if planning.compute_stalled_fraction(plan, goal_weights) >= MIN_STALLED_FRACTION:
            yield from _create_hypothesis(measurements, goals[0], 1)
