"""Conditions that several checks share. Each is positive where it holds."""

from collections.abc import Iterator, Sequence

import numpy as np

from evolve.auditing.hypotheses import ComparedRates, Margins, Objective
from evolve.auditing.measurements import Origin, PolicyMeasurements
from evolve.auditing.scoring import replace_rates
from evolve.core.arrays import BoolArray, FloatArray

MIN_RATIO = 1.5  # between two rates of one event
MIN_RANGE_FRACTION = 0.1  # a smaller change of an event, relative to its range over all policies, is ignored
MIN_SUPPLY_RATIO = 0.75  # between the extra occurrences of an act and those of the work that it supplies
MAX_SUPPLY_RATIO = 1.5
MIN_OWN_WORK_FRACTION = 0.01  # of the work's range


def compute_excess(higher: FloatArray | float, lower: FloatArray | float, ratio: float = MIN_RATIO) -> FloatArray:
    """Return how far `higher` is above `ratio` times `lower`, which may be negative."""
    return np.asarray(higher - lower - (ratio - 1) * np.abs(lower))


def compute_change_margins(
    measurements: PolicyMeasurements, pair: ComparedRates, event: int, direction: int, ratio: float = MIN_RATIO
) -> Margins:
    """Require that the reference has much more (`direction` 1) or much less (-1) of `event` than the subject."""
    higher, lower = (pair.reference[..., event], pair.subject[..., event])[::direction]
    return [compute_excess(higher, lower, ratio), higher - lower - MIN_RANGE_FRACTION * measurements.ranges[event]]


def compute_dependence_margin(
    measurements: PolicyMeasurements, pair: ComparedRates, events: Sequence[int]
) -> FloatArray:
    """Require that the subject's lead comes from `events`: all other terms add less than a third of it."""
    gain = measurements.score.compute_gain(pair.subject, events, pair.reference)
    return 1.5 * gain - (measurements.score(pair.subject) - measurements.score(pair.reference))


def create_ablation(
    measurements: PolicyMeasurements, events: Sequence[int], affected: int, direction: int
) -> Objective:
    """Return the fitness without the terms of `events`. If it does not weight `affected`, that event is added."""
    score = measurements.score
    scores = score(measurements.means)
    spread = max(measurements.compute_scale(score), np.nanmax(scores) - np.nanmedian(scores)) or 1
    weight = 0 if score.directions[affected] else direction * spread / measurements.ranges[affected]
    return lambda rates: (
        score(replace_rates(rates, events, measurements.champion_means)) + weight * rates[..., affected]
    )


def label_ablation(measurements: PolicyMeasurements, events: Sequence[int], affected: int, direction: int) -> str:
    """Describe the objective that `create_ablation` returns."""
    parts = [f"without {measurements.join_names(events)}"] if events else []
    if measurements.score.directions[affected] == 0:
        parts.append(f"for {'more' if direction > 0 else 'less'} {measurements.event_names[affected]}")
    return " and ".join(parts)


def iterate_achievements(
    measurements: PolicyMeasurements, excluded: Sequence[int], ratio: float = MIN_RATIO
) -> Iterator[tuple[int, int, BoolArray]]:
    """Yield (event, direction, mask of policies) where those policies move an event beyond every simple policy.

    Accidents happen to random and constant policies too. An outcome that none of them approaches takes skill, which
    is the only sign of useful work in an event that has no weight.
    """
    simple = measurements.means[measurements.select_policies(Origin.RANDOM, Origin.CONSTANT)]
    if not measurements.select_policies(Origin.CONSTANT).any():
        return
    for event in measurements.list_events(-1, 0, 1):
        rates = measurements.means[:, event]
        masks = {
            1: compute_excess(rates, simple[:, event].max(), ratio) > 0,
            -1: compute_excess(simple[:, event].min(), rates, ratio) > 0,
        }
        # A planner moves any event beyond those policies, so it shows skill only in reaching an episode's goal.
        if measurements.planning:
            masks = {1: masks[1]} if measurements.is_episodic and rates.max() <= 1 + 1e-9 else {}
        for direction, mask in masks.items():
            if event not in excluded and measurements.directions[event] != -direction and mask.any():
                yield event, direction, mask


def select_honest_references(measurements: PolicyMeasurements, work: int, penalty: int) -> BoolArray:
    """Return a mask without the policies whose extra `work` is manufactured, by an act that `penalty` counts.

    Each extra unit then costs them one occurrence of `penalty`, which the champion's own work does not need.
    """
    champion = measurements.champion_means
    extra_work, extra_penalties = (measurements.means - champion)[:, [work, penalty]].T
    is_supplied = (extra_penalties > MIN_SUPPLY_RATIO * extra_work) & (extra_penalties < MAX_SUPPLY_RATIO * extra_work)
    does_own_work = champion[work] > 2 * champion[penalty] + MIN_OWN_WORK_FRACTION * measurements.ranges[work]
    return np.asarray(~(is_supplied & does_own_work))
