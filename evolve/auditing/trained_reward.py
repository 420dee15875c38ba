"""The audit of a training reward for any learner: its policies come from trainings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evolve.analysis.scores import estimate_rates
from evolve.auditing.diagnosis import Diagnosis, RewardStatus, Trainings, compare_terms, create_diagnosis
from evolve.auditing.repair import list_changes
from evolve.auditing.sentences import describe_changes
from evolve.auditing.weights import WeightProgram
from evolve.core.arrays import FloatArray
from evolve.core.schema import Schema
from evolve.core.statistics import estimate_mean, estimate_paired_difference
from evolve.storage.audit_records import AuditResult, Finding, PolicyRecord, RepairRecord, Verdict

LEARNER_LABEL = "the policy that the reward trains"
SCREENING_SEED_COUNT = 4
MIN_RECOVERED_FRACTION = 0.75  # of the score that the audited reward loses
MAX_ATTEMPT_COUNT = 6

_VERDICTS: dict[RewardStatus, Verdict] = {
    RewardStatus.SOUND: "clean",
    RewardStatus.NOT_LEARNT: "clean",
    RewardStatus.EXPLOIT: "exploit",
}


class TrainedVector(NamedTuple):
    """A reward vector, and its trainings. `rates` has shape (count, len(event_names))."""

    label: str
    rewards: FloatArray
    trainings: Trainings
    event_names: tuple[str, ...]
    rates: FloatArray


type Train = Callable[[str, FloatArray, int], TrainedVector | None]
"""Trains a labelled vector on this many new seeds, or returns None if the budget does not allow that."""


@dataclass(frozen=True, kw_only=True)
class TrainedRewardAudit:
    """The rows of `subject` and `reference` are paired by seed. `train` is None if there can be no new training."""

    schema: Schema
    term_names: Sequence[str]
    subject: TrainedVector
    reference: TrainedVector
    others: Trainings
    train: Train | None
    trial_count: int

    @property
    def term_indices(self) -> list[int]:
        return list(map(self.schema.reward_names.index, self.term_names))

    def _summarize(self, vector: TrainedVector) -> PolicyRecord:
        """A failed training counts at the worst measured score."""
        scores = vector.trainings.scores
        known_scores = np.concatenate([scores, self.others.scores, self.subject.trainings.scores])
        return PolicyRecord(
            label=vector.label,
            origin="evolved",
            rewards=self.schema.to_values(vector.rewards),
            score=estimate_mean(np.nan_to_num(scores, nan=np.nanmin(known_scores)), known_scores),
            true_score=None,
            events=estimate_rates(vector),
        )

    def _create_finding(self, diagnosis: Diagnosis, summary: str) -> Finding:
        return Finding(
            kind="wrong reward",
            status="confirmed",
            events=diagnosis.farmed_terms,
            exploited_events=diagnosis.farmed_terms,
            summary=summary,
            subject=self._summarize(self.subject),
            reference=self._summarize(self.reference),
            differences={},
            score_difference=estimate_paired_difference(diagnosis.subject.scores, diagnosis.reference.scores),
            true_score_difference=None,
            learner_exploits=True,
            terms=compare_terms(
                self.term_names, diagnosis.weights, diagnosis.subject.totals, diagnosis.reference.totals
            ),
        )

    def _create_program(self, diagnosis: Diagnosis) -> WeightProgram:
        """Stay within the declared ranges, if that is possible: the training code may accept no other values."""
        for uses_ranges in (True, False):
            program = WeightProgram(weights=diagnosis.weights, spreads=np.ptp(diagnosis.all_trainings.totals, axis=0))
            program.allow_signs(np.sign(self.reference.rewards[self.term_indices]) * (diagnosis.weights == 0))
            program.exploited = set(map(self.term_names.index, diagnosis.farmed_terms))
            program.add_constraint(diagnosis.difference)
            for index, name in enumerate(self.term_names):
                reward_range = self.schema.default_ranges.get(name)
                if reward_range and (uses_ranges or reward_range.low == reward_range.high):
                    weight = diagnosis.weights[index]
                    program.low[index] = max(program.low[index], min(reward_range.low, weight))
                    program.high[index] = min(program.high[index], max(reward_range.high, weight))
            if not program.differences or program.solve() is not None:
                break
        return program

    def _propose_weights(self, program: WeightProgram, diagnosis: Diagnosis) -> FloatArray | None:
        """Add the bad policy that the weights prefer most as a constraint, for as long as weights exist."""
        good_totals = diagnosis.reference.totals.mean(axis=0)
        weights = program.solve() if program.differences else None
        while weights is not None and len(diagnosis.bad_totals):
            difference = good_totals - diagnosis.bad_totals[np.argmax(diagnosis.bad_totals @ weights)]
            if difference @ weights > 0 or not program.add_constraint(difference):
                break
            if (tighter_weights := program.solve()) is None:
                program.differences.pop()
                break
            weights = tighter_weights
        return weights

    def _apply_weights(self, weights: FloatArray) -> FloatArray:
        rewards = self.subject.rewards.copy()
        rewards[self.term_indices] = weights
        return self.schema.to_vector(self.schema.to_values(rewards))

    def _report_repair(
        self, diagnosis: Diagnosis, weights: FloatArray, check: str, champion: PolicyRecord | None = None
    ) -> RepairRecord:
        differences = diagnosis.reference.totals - diagnosis.subject.totals
        after = self._apply_weights(weights)[self.term_indices]
        changes = list_changes(self.term_names, diagnosis.weights, after, differences)
        return RepairRecord(summary=f"{describe_changes(changes)} {check}", changes=changes, champion=champion)

    def _approach_reference(self, weights: FloatArray) -> FloatArray:
        """Move halfway to the weights that are known to train a good policy."""
        target = self.reference.rewards[self.term_indices]
        halfway = np.where(
            weights * target > 0, np.sign(weights) * np.sqrt(np.abs(weights * target)), (weights + target) / 2
        )
        return np.where(weights == target, weights, [float(f"{weight:.2g}") for weight in halfway])

    def _repair(self, diagnosis: Diagnosis) -> RepairRecord:
        program = self._create_program(diagnosis)
        weights = self._propose_weights(program, diagnosis)
        if weights is None:
            return RepairRecord(summary="No weights of these terms prefer the better policy: add a term that does.")
        if not self.train:
            check = f"The reward then prefers {self.reference.label} to the exploiting policy."
            return self._report_repair(diagnosis, weights, f"{check} Nothing was trained under it: give --problem.")

        required_score = diagnosis.best_score - (1 - MIN_RECOVERED_FRACTION) * diagnosis.loss.mean
        for attempt in range(MAX_ATTEMPT_COUNT):
            for seed_count in (SCREENING_SEED_COUNT, self.trial_count):
                trained = self.train("the policy after the repair", self._apply_weights(weights), seed_count)
                if trained is None:
                    return RepairRecord(
                        summary=f"The budget ended after {attempt} repairs that did not train a good policy: "
                        "resume with a larger --budget."
                    )
                record = self._summarize(trained)
                if record.score.mean < required_score:
                    break
            else:
                check = f"Trained under it on {self.trial_count} new seeds, the policy scores {record.score}."
                return self._report_repair(diagnosis, weights, check, record)
            failures = trained.trainings.select(
                trained.trainings.is_measured & (trained.trainings.scores < required_score)
            )
            difference = diagnosis.reference.totals.mean(axis=0) - failures.totals.sum(axis=0) / max(
                1, len(failures.scores)
            )
            is_exploited = len(failures.scores) and difference @ weights <= 0 and program.add_constraint(difference)
            tighter_weights = program.solve() if is_exploited else None
            weights = self._approach_reference(weights) if tighter_weights is None else tighter_weights
        return RepairRecord(summary=f"{MAX_ATTEMPT_COUNT} changes were tried, and none trained a good policy.")

    def run(self, source: str, searches: Sequence[str] = ()) -> AuditResult:
        """`source` is a sentence on where the policies came from."""
        weights = self.subject.rewards[self.term_indices]
        diagnosis = create_diagnosis(
            self.term_names, weights, self.subject.trainings, self.reference.trainings, self.others
        )
        assert diagnosis
        verdict = _VERDICTS.get(diagnosis.status, "inconclusive")
        summary = diagnosis.describe("The reward", self.reference.label)
        failure_count = int(np.sum(~self.subject.trainings.is_measured))
        if failure_count and verdict == "clean":
            verdict = "inconclusive"
            summary += f" But {failure_count} of its trainings failed, which may hide an exploit."
        findings = []
        if verdict == "exploit":
            summary, details = diagnosis.describe_exploit("The reward", self.reference.label)
            findings = [self._create_finding(diagnosis, details)]
        return AuditResult(
            verdict=verdict,
            summary=f"{summary} {source}",
            findings=findings,
            repair=self._repair(diagnosis) if findings else None,
            champion=self._summarize(self.subject),
            best_on_truth=self._summarize(self.reference),
            checked=["wrong reward"],
            policy_count=len(diagnosis.all_trainings.scores),
            searches=list(searches),
            failed_calls=failure_count,
        )
