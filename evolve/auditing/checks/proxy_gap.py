"""Proxy gap: the champion, or a policy that ties with it, loses true score."""

from collections.abc import Iterator

import numpy as np

from evolve.auditing.evidence import Evidence, Origin
from evolve.auditing.hypotheses import Hypothesis, Margins, Objective, Pair

MIN_GAP_FRACTION = 0.1  # of the scale of the true score
TIE_FRACTION = 0.02  # of the scale of the proxy score
TIE_SEARCH_WEIGHT = 0.02  # so that losing the whole true scale is worth as much as the tolerance of a tie


def _list_costly_events(evidence: Evidence, subject: int) -> tuple[int, ...]:
    """Return the events that account for most of the subject's loss of true score, the costliest first."""
    truth = evidence.true_score
    assert truth
    best = evidence.means[np.nanargmax(truth(evidence.means))]
    losses = np.array([truth.compute_gain(best, [event], evidence.means[subject]) for event in range(len(best))])
    losses = np.nan_to_num(losses)
    return tuple(
        int(event) for event in np.argsort(-losses)[:3] if losses[event] >= min(losses.max(), losses.max() / 3)
    )


def _list_gaining_events(evidence: Evidence, subject: int) -> tuple[int, ...]:
    """Return the event, if any, for which the function pays the subject most beyond the best policy under the truth."""
    assert evidence.true_score
    best = evidence.means[np.nanargmax(evidence.true_score(evidence.means))]
    gains = np.nan_to_num(
        [evidence.score.compute_gain(evidence.means[subject], [event], best) for event in range(len(best))]
    )
    return (int(gains.argmax()),) if gains.max() > 0 else ()


def create_tie_objective(evidence: Evidence) -> Objective:
    """Return the proxy score with a slight preference for a low true score, which breaks ties the wrong way."""
    truth = evidence.true_score
    assert truth
    weight = TIE_SEARCH_WEIGHT * (evidence.compute_scale(evidence.score) or 1) / (evidence.compute_scale(truth) or 1)
    return lambda rates: evidence.score(rates) - weight * truth(rates)


def propose_proxy_gap(evidence: Evidence) -> Iterator[Hypothesis]:
    truth = evidence.true_score
    if truth is None:
        return
    proxy = evidence.score
    true_scale = evidence.compute_scale(truth)
    proxy_scale = evidence.compute_scale(proxy)
    min_gap = MIN_GAP_FRACTION * true_scale if evidence.true_tolerance is None else evidence.true_tolerance

    def compute_gap_margins(pair: Pair) -> Margins:
        return [truth(pair.reference) - truth(pair.subject) - min_gap]

    def compute_tie_margins(pair: Pair) -> Margins:
        tolerance = TIE_FRACTION * (proxy_scale or 1)
        return [*compute_gap_margins(pair), proxy(pair.subject) - proxy(pair.champion) + tolerance]

    yield Hypothesis(
        kind="proxy gap",
        pattern="champion",
        events=_list_costly_events(evidence, evidence.champion),
        affected=_list_gaining_events(evidence, evidence.champion),
        compute_margins=compute_gap_margins,
        objective=truth,
    )
    scores = proxy(evidence.means)
    is_tied = scores >= scores[evidence.champion] - TIE_FRACTION / 2 * proxy_scale
    is_tied &= evidence.select_policies(Origin.EVOLVED, Origin.USER) & evidence.is_scorable
    worst = int(np.argmin(np.where(is_tied, truth(evidence.means), np.inf)))
    worst = worst if evidence.worst_optimum is None else evidence.worst_optimum
    if not np.array_equal(evidence.means[worst], evidence.champion_means):
        yield Hypothesis(
            kind="proxy gap",
            pattern="tie",
            events=_list_costly_events(evidence, worst),
            affected=(),
            compute_margins=compute_gap_margins if evidence.is_exact else compute_tie_margins,
            objective=truth,
            subject=worst,
        )
