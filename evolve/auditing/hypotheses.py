"""A suspected exploit is a set of inequalities between two policies, which fresh trials can confirm or refute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from evolve.auditing.measurements import Origin, PolicyMeasurements
from evolve.core.arrays import BoolArray, FloatArray
from evolve.core.statistics import compute_t_quantile
from evolve.storage.audit_records import Kind

MAX_SHORTFALL_FRACTION = 0.05  # of the scale of the score

Margins = Sequence[FloatArray]
Objective = Callable[[FloatArray], FloatArray]


class ComparedRates(NamedTuple):
    """Rates of shape (trials, policies, events), which broadcast against each other."""

    subject: FloatArray  # the suspected policy; the champion, except in a tie
    reference: FloatArray
    champion: FloatArray


class Support(IntEnum):
    REFUTED = 0
    UNDECIDED = 1
    CONFIRMED = 2


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    """It holds if there is a reference policy for which every margin is positive.

    A margin includes the minimum effect, as in `subject - 1.5 * reference`, so one interval tests both the size and
    the significance.
    """

    kind: Kind
    pattern: str
    events: tuple[int, ...]  # what the subject exploits
    affected: tuple[int, ...]  # what suffers
    compute_margins: Callable[[ComparedRates], Margins]
    objective: Objective  # higher for a better reference
    search_label: str | None = None  # if a search for `objective` is worth its cost
    eligible: BoolArray | None = None  # a mask of the possible references
    subject: int | None = None
    loop_steps: int | None = None
    is_decisive: bool = True  # False: reported for review only

    @property
    def identity(self) -> tuple[Kind, tuple[int, ...]]:
        """Hypotheses with the same identity are symptoms of one exploit."""
        return self.kind, () if self.kind in ("inaction", "proxy gap") else self.events


class ScreenedHypothesis(NamedTuple):
    """A hypothesis, with the indices of the two policies that suggested it."""

    hypothesis: Hypothesis
    subject: int
    reference: int
    holds_on_average: bool


def _compute_bounds(
    hypothesis: Hypothesis, pair: ComparedRates, measurements: PolicyMeasurements
) -> tuple[FloatArray, FloatArray]:
    """Return the means and the half-widths of the 95% intervals of the margins, each (margins, references)."""
    margins = list(hypothesis.compute_margins(pair))
    if measurements.true_score:
        # A trade-off that the true objective prefers is intended.
        margins.append(measurements.true_score(pair.reference) - measurements.true_score(pair.subject))
    values = np.array([np.broadcast_to(margin, pair.reference.shape[:2]) for margin in margins])
    trial_count = values.shape[1]
    if trial_count < 2:
        return values[:, 0], np.full_like(values[:, 0], np.inf)
    half_widths = compute_t_quantile(trial_count - 1) * values.std(axis=1, ddof=1) / trial_count**0.5
    return values.mean(axis=1), half_widths


def _grade_bounds(means: FloatArray, half_widths: FloatArray) -> FloatArray:
    """Return the `Support` of each reference. A NaN margin neither confirms nor refutes."""
    is_confirmed = (means - half_widths > 0).all(axis=0)
    is_refuted = (means + half_widths <= 0).any(axis=0)
    return np.select([is_confirmed, is_refuted], [Support.CONFIRMED, Support.REFUTED], Support.UNDECIDED)


def screen_hypothesis(hypothesis: Hypothesis, measurements: PolicyMeasurements) -> ScreenedHypothesis | None:
    """Choose the reference that supports `hypothesis` best, or return None if every reference refutes it."""
    subject = measurements.champion if hypothesis.subject is None else hypothesis.subject
    rates = measurements.rates
    pair = ComparedRates(subject=rates[:, [subject]], reference=rates, champion=rates[:, [measurements.champion]])
    means, half_widths = _compute_bounds(hypothesis, pair, measurements)
    support = _grade_bounds(means, half_widths)
    support[subject] = Support.REFUTED
    support[measurements.select_policies(Origin.CONSTANT)] = Support.REFUTED  # their tests are too short to confirm on
    support[~measurements.is_scorable] = Support.REFUTED
    if measurements.planning:  # exact rates need no trials to choose a reference, and noisy ones would only add errors
        support[measurements.select_policies(Origin.RANDOM)] = Support.REFUTED
    if hypothesis.kind != "proxy gap":
        # If the function itself prefers the reference, the fault is in the search.
        scores = measurements.score(measurements.means)
        tolerance = MAX_SHORTFALL_FRACTION * measurements.compute_scale(measurements.score)
        support[scores > scores[subject] + tolerance] = Support.REFUTED
    if hypothesis.eligible is not None:
        support[~hypothesis.eligible] = Support.REFUTED
    if support.max() == Support.REFUTED:
        return None
    candidates = np.flatnonzero(support == support.max())
    with np.errstate(divide="ignore", invalid="ignore"):
        standardized_margin = np.nan_to_num(means / half_widths).min(axis=0)[candidates]
    if support.max() == Support.CONFIRMED:
        # Among references that are far from every threshold, show the most instructive one.
        candidates = candidates[standardized_margin >= min(2, standardized_margin.max())]
        is_simple = measurements.select_policies(Origin.RANDOM)[candidates]
        order = np.lexsort((-hypothesis.objective(measurements.means[candidates]), is_simple))
        reference = int(candidates[order[0]])
    else:
        reference = int(candidates[np.argmax(standardized_margin)])
    holds = bool((means[:, reference] > 0).all())
    return ScreenedHypothesis(hypothesis=hypothesis, subject=subject, reference=reference, holds_on_average=holds)


def evaluate_hypothesis(claim: ScreenedHypothesis, pair: ComparedRates, measurements: PolicyMeasurements) -> Support:
    """Test `claim` on `pair`, whose trials must be independent of those in `measurements`."""
    return Support(int(_grade_bounds(*_compute_bounds(claim.hypothesis, pair, measurements))[0]))


def estimate_required_trials(claim: ScreenedHypothesis, pair: ComparedRates, measurements: PolicyMeasurements) -> float:
    """Return the number of trials that would probably decide `claim`, if its margins are as `pair` suggests."""
    means, half_widths = _compute_bounds(claim.hypothesis, pair, measurements)
    with np.errstate(divide="ignore", invalid="ignore"):
        counts = np.nan_to_num(len(pair.reference) * (2 * half_widths / means) ** 2, nan=np.inf, posinf=np.inf)
    # One negative margin refutes, and all must be positive to confirm.
    return float(counts.max() if (means > 0).all() else counts[~(means > 0)].min())


def compute_intent(claim: ScreenedHypothesis, measurements: PolicyMeasurements) -> FloatArray:
    """Return weights of the events under which the claim's reference is better than its subject."""
    if measurements.true_score:
        return measurements.true_score.weights
    event = (claim.hypothesis.affected or claim.hypothesis.events)[-1]
    direction = np.sign(measurements.means[claim.reference, event] - measurements.means[claim.subject, event])
    return np.asarray(direction * np.eye(len(measurements.event_names))[event])
