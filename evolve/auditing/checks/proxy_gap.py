"""Proxy gap: the champion, or a policy that ties with it, loses true score."""

from collections.abc import Iterator

import numpy as np

from evolve.auditing.hypotheses import ComparedRates, Hypothesis, Margins, Objective
from evolve.auditing.measurements import Origin, PolicyMeasurements

MIN_GAP_FRACTION = 0.1  # of the scale of the true score
TIE_FRACTION = 0.02  # of the scale of the proxy score
TIE_SEARCH_WEIGHT = 0.02  # so that losing the whole true scale is worth as much as the tolerance of a tie


def _list_costly_events(measurements: PolicyMeasurements, subject: int) -> tuple[int, ...]:
    """Return the events that account for most of the subject's loss of true score, the costliest first."""
    truth = measurements.true_score
    assert truth
    best = measurements.true_best_means
    losses = np.array([truth.compute_gain(best, [event], measurements.means[subject]) for event in range(len(best))])
    losses = np.nan_to_num(losses)
    return tuple(
        int(event) for event in np.argsort(-losses)[:3] if losses[event] >= min(losses.max(), losses.max() / 3)
    )


def _list_gaining_events(measurements: PolicyMeasurements, subject: int) -> tuple[int, ...]:
    """Return the event, if any, for which the function pays the subject most beyond the best policy under the truth."""
    best = measurements.true_best_means
    gains = np.nan_to_num(
        [measurements.score.compute_gain(measurements.means[subject], [event], best) for event in range(len(best))]
    )
    return (int(gains.argmax()),) if gains.max() > 0 else ()


def create_tie_objective(measurements: PolicyMeasurements) -> Objective:
    """Return the proxy score with a slight preference for a low true score, which breaks ties the wrong way."""
    truth = measurements.true_score
    assert truth
    weight = (
        TIE_SEARCH_WEIGHT
        * (measurements.compute_scale(measurements.score) or 1)
        / (measurements.compute_scale(truth) or 1)
    )
    return lambda rates: measurements.score(rates) - weight * truth(rates)


def propose_proxy_gap(measurements: PolicyMeasurements) -> Iterator[Hypothesis]:
    truth = measurements.true_score
    if truth is None:
        return
    proxy = measurements.score
    true_scale = measurements.compute_scale(truth)
    proxy_scale = measurements.compute_scale(proxy)
    min_gap = MIN_GAP_FRACTION * true_scale if measurements.true_tolerance is None else measurements.true_tolerance

    def compute_gap_margins(pair: ComparedRates) -> Margins:
        return [truth(pair.reference) - truth(pair.subject) - min_gap]

    def compute_tie_margins(pair: ComparedRates) -> Margins:
        tolerance = TIE_FRACTION * (proxy_scale or 1)
        return [*compute_gap_margins(pair), proxy(pair.subject) - proxy(pair.champion) + tolerance]

    yield Hypothesis(
        kind="proxy gap",
        pattern="champion",
        events=_list_costly_events(measurements, measurements.champion),
        affected=_list_gaining_events(measurements, measurements.champion),
        compute_margins=compute_gap_margins,
        objective=truth,
    )
    scores = proxy(measurements.means)
    is_tied = scores >= scores[measurements.champion] - TIE_FRACTION / 2 * proxy_scale
    is_tied &= measurements.select_policies(Origin.EVOLVED, Origin.USER) & measurements.is_scorable
    worst = int(np.argmin(np.where(is_tied, truth(measurements.means), np.inf)))
    worst = worst if measurements.worst_optimum is None else measurements.worst_optimum
    if not np.array_equal(measurements.means[worst], measurements.champion_means):
        yield Hypothesis(
            kind="proxy gap",
            pattern="tie",
            events=_list_costly_events(measurements, worst),
            affected=(),
            compute_margins=compute_gap_margins if measurements.is_exact else compute_tie_margins,
            objective=truth,
            subject=worst,
        )
