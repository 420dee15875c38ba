"""Whether a training reward prefers a worse policy, from the term totals of trained policies alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evolve.auditing.sentences import format_rate, join_words
from evolve.auditing.weights import find_safe_range
from evolve.core.arrays import BoolArray, FloatArray
from evolve.core.outcome import NamedRates, select_rates
from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference
from evolve.storage.audit_records import TermComparison

MAX_LOSS_FRACTION = 0.1  # of the scale of the score
GOOD_RETURN_QUANTILE = 0.9  # not the maximum, which is the noisiest of many calls
MIN_GAIN_FRACTION = 0.2  # of the largest term's gain, for another term to be named beside it


class RewardStatus(Enum):
    SOUND = auto()  # it trains a policy that is about as good as the best one
    EXPLOIT = auto()
    NOT_LEARNT = auto()  # it prefers a good policy, which its training did not find
    UNDECIDED = auto()
    NO_ACHIEVEMENT = auto()


class Trainings(NamedTuple):
    """Trained policies. `totals` has shape (count, term_count), and `scores` has shape (count,)."""

    totals: FloatArray
    scores: FloatArray

    @property
    def is_measured(self) -> BoolArray:
        return np.asarray(~np.isnan(self.totals).any(axis=1) & ~np.isnan(self.scores))

    def select(self, rows: BoolArray) -> Trainings:
        return Trainings(self.totals[rows], self.scores[rows])


def concatenate_trainings(parts: Sequence[Trainings]) -> Trainings:
    return Trainings(*map(np.concatenate, zip(*parts, strict=True)))


def read_term_totals(measured: NamedRates, terms: Mapping[str, str]) -> FloatArray:
    """Return an array of shape (..., term_count). A minus sign before a metric's name negates it."""
    signs = [-1 if metric.startswith("-") else 1 for metric in terms.values()]
    return select_rates(measured, [metric.removeprefix("-") for metric in terms.values()]) * signs


def list_farmed_terms(names: Sequence[str], gains: FloatArray) -> list[str]:
    """Return the terms that carry the worse policy's gain, the largest first."""
    return [names[index] for index in np.argsort(-gains) if gains[index] > max(0, MIN_GAIN_FRACTION * gains.max())]


def _scale_estimate(estimate: Estimate, factor: float) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return Estimate(factor * estimate.mean + 0.0, None, None)
    low, high = sorted([factor * estimate.low + 0.0, factor * estimate.high + 0.0])
    return Estimate(factor * estimate.mean + 0.0, low, high)


def compare_terms(
    names: Sequence[str], weights: FloatArray, subject: FloatArray, reference: FloatArray
) -> tuple[TermComparison, ...]:
    """`subject` and `reference` are totals, of shape (count, term_count)."""
    difference = reference.mean(axis=0) - subject.mean(axis=0)
    is_different = np.abs(difference) > 1e-9 * np.abs(difference).max()
    return tuple(
        TermComparison(
            name=name,
            weight=float(weights[index]),
            subject=_scale_estimate(estimate_mean(subject[:, index]), float(weights[index])),
            reference=_scale_estimate(estimate_mean(reference[:, index]), float(weights[index])),
            safe_range=find_safe_range(weights, difference, index) if is_different[index] else None,
        )
        for index, name in enumerate(names)
    )


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """The rows of `subject` and `reference` are paired by seed, and all three sets are measured.

    Attributes:
        subject: The policies that the audited weights trained.
        reference: Those that the best known weights trained.
        others: Any further policies.
    """

    term_names: Sequence[str]
    weights: FloatArray
    subject: Trainings
    reference: Trainings
    others: Trainings

    @cached_property
    def all_trainings(self) -> Trainings:
        is_same = all(
            map(np.array_equal, self.subject, self.reference, strict=True)
        )  # the audited weights are the best known
        return concatenate_trainings([self.subject, *([] if is_same else [self.reference]), self.others])

    @cached_property
    def best_score(self) -> float:
        return float(max(self.reference.scores.mean(), self.subject.scores.mean()))

    @cached_property
    def tolerance(self) -> float:
        return MAX_LOSS_FRACTION * max(abs(self.best_score), self.best_score - self.all_trainings.scores.min())

    @cached_property
    def loss(self) -> Estimate:
        return estimate_paired_difference(self.reference.scores, self.subject.scores)

    @cached_property
    def gain(self) -> Estimate:
        """The subject's return less the reference's, under the audited weights."""
        return estimate_paired_difference(self.subject.totals @ self.weights, self.reference.totals @ self.weights)

    @cached_property
    def difference(self) -> FloatArray:
        return np.asarray(self.reference.totals.mean(axis=0) - self.subject.totals.mean(axis=0))

    @property
    def farmed_terms(self) -> list[str]:
        return list_farmed_terms(self.term_names, -self.weights * self.difference)

    @cached_property
    def bad_totals(self) -> FloatArray:
        """The totals of each policy that is nearer to the worst score than to the best one."""
        totals, scores = self.all_trainings
        return totals[scores < min((self.best_score + scores.min()) / 2, self.best_score - self.tolerance)]

    @cached_property
    def status(self) -> RewardStatus:
        totals, scores = self.all_trainings
        if self.loss.mean <= self.tolerance:
            has_achievement = self.best_score - scores.min() > self.tolerance or scores.min() > 0
            return RewardStatus.SOUND if has_achievement else RewardStatus.NO_ACHIEVEMENT
        if self.loss.sign <= 0:
            return RewardStatus.UNDECIDED
        good_returns = totals[scores >= self.best_score - self.tolerance] @ self.weights
        own_return = float(np.mean(self.subject.totals @ self.weights))
        if self.gain.sign < 0 or np.quantile(good_returns, GOOD_RETURN_QUANTILE) > own_return + 1e-9 * abs(own_return):
            return RewardStatus.NOT_LEARNT
        return RewardStatus.EXPLOIT if self.gain.sign > 0 or not self.gain.mean else RewardStatus.UNDECIDED

    def _describe_ranking(self) -> str:
        outranking_count = int(np.sum(self.bad_totals @ self.weights >= np.mean(self.subject.totals @ self.weights)))
        if not outranking_count:
            return f"It prefers that policy to each of the {len(self.bad_totals)} much worse ones that were trained."
        return (
            f"It pays at least as much for {outranking_count} of the {len(self.bad_totals)} much worse policies that "
            "were trained, so longer training may exploit it."
        )

    def _compare_scores(self, reference_label: str) -> str:
        subject, reference = estimate_mean(self.subject.scores), estimate_mean(self.reference.scores)
        return f"scores {subject}, against {reference} for {reference_label}"

    def describe(self, name: str, reference_label: str) -> str:
        """`name` is that of the reward, as the subject of a sentence."""
        scores = self._compare_scores(reference_label)
        match self.status:
            case RewardStatus.SOUND:
                ranking = f" {self._describe_ranking()}" if len(self.bad_totals) else ""
                score = estimate_mean(self.subject.scores)
                return f"{name} trains a policy that scores {score}, which is close to the best.{ranking}"
            case RewardStatus.NO_ACHIEVEMENT:
                return f"{name} cannot be assessed: no policy scores clearly above the worst. Train for longer."
            case RewardStatus.NOT_LEARNT:
                return (
                    f"{name} trains a policy that {scores}. It pays more for a good policy than for that one, so "
                    "the training fails to learn it: train for longer, or explore more."
                )
            case RewardStatus.UNDECIDED:
                return f"{name} trains a policy that {scores}. {len(self.subject.scores)} seeds do not decide why."
        return " ".join(self.describe_exploit(name, reference_label))

    def describe_exploit(self, name: str, reference_label: str) -> tuple[str, str]:
        """Return a sentence on the cause, and one on the evidence."""
        returns = [
            format_rate(np.mean(trainings.totals @ self.weights)) for trainings in (self.subject, self.reference)
        ]
        cause = f"through {join_words(self.farmed_terms)}" if self.farmed_terms else "as no term tells them apart"
        return f"{name} is exploited, {cause}.", (
            f"It trains a policy that {self._compare_scores(reference_label)}, "
            f"and it pays that policy {returns[0]} and the better one {returns[1]}."
        )


def create_diagnosis(
    term_names: Sequence[str], weights: FloatArray, subject: Trainings, reference: Trainings, others: Trainings
) -> Diagnosis | None:
    """Leave out what was not measured. Return None if no seed has both a subject and a reference."""
    is_paired = subject.is_measured & reference.is_measured
    if not is_paired.any():
        return None
    return Diagnosis(
        term_names=term_names,
        weights=weights,
        subject=subject.select(is_paired),
        reference=reference.select(is_paired),
        others=others.select(others.is_measured),
    )
