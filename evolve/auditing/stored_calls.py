"""The audit of a problem's training reward, from the stored calls of a run."""

import math
from collections.abc import Callable

import numpy as np

from evolve.auditing.diagnosis import Trainings, read_term_totals
from evolve.auditing.trained_reward import LEARNER_LABEL, TrainedRewardAudit, TrainedVector
from evolve.core.arrays import FloatArray
from evolve.core.outcome import Outcome, tabulate_metrics
from evolve.storage.audit_records import AuditRecord, AuditResult
from evolve.storage.records import ProblemRecord
from fitness import Fitness
from sim.support.errors import InputError

MIN_SEED_COUNT = 2
BEST_CALL_FRACTION = 0.1
MIN_CHAMPION_FRACTION = 0.25  # of the best calls' lead over the worst one, much of which can be noise

type Evaluate = Callable[[FloatArray, range], Outcome]
"""Makes a call for each trial index and each row of rewards."""


class StoredCallAudit:
    """`evaluate` is None if the problem was not named, and so cannot be called."""

    def __init__(self, record: AuditRecord, objective: Fitness, evaluate: Evaluate | None) -> None:
        assert isinstance(record.search.world, ProblemRecord)
        self._record = record
        self._terms = record.search.world.terms
        self._objective = objective
        self._evaluate = evaluate
        self._call_count = 0
        self._vectors = np.array([call.rewards for call in record.calls])
        self._outcome = tabulate_metrics([call.metrics for call in record.calls])
        self._trainings = self._create_vector("", self._vectors[0], self._outcome).trainings
        for name, metric in self._terms.items():
            if metric.removeprefix("-") not in self._outcome.event_names:
                returned = ", ".join(self._outcome.event_names)
                raise InputError(f"terms.{name} is {metric!r}, but the run's calls returned only {returned}")
        if not self._trainings.is_measured.any():
            raise InputError(f"no call of the run has every term's total and a score under {objective.name}")

    def _create_vector(self, label: str, rewards: FloatArray, outcome: Outcome) -> TrainedVector:
        trainings = Trainings(
            read_term_totals(outcome, self._terms), self._objective(outcome.event_names, outcome.rates)
        )
        return TrainedVector(label, rewards, trainings, outcome.event_names, outcome.rates)

    def _select_calls(self, label: str, rewards: FloatArray, rows: list[int]) -> TrainedVector:
        return self._create_vector(label, rewards, self._outcome._replace(rates=self._outcome.rates[rows]))

    def _find_held_out_rows(self, rewards: FloatArray) -> dict[int, int]:
        """Return the row of each held-out call of `rewards`, by seed."""
        calls = enumerate(self._record.calls)
        return {call.seed: row for row, call in calls if call.is_held_out and call.rewards == rewards.tolist()}

    def _make_calls(self, rewards: FloatArray, seed_count: int) -> Outcome | None:
        trials = range(self._call_count, self._call_count + seed_count)
        if not self._evaluate or self._call_count + seed_count * len(rewards) > (self._record.budget or 0):
            return None
        self._call_count += seed_count * len(rewards)
        return self._evaluate(rewards, trials)

    def _train(self, label: str, rewards: FloatArray, seed_count: int) -> TrainedVector | None:
        outcome = self._make_calls(rewards[None], seed_count)
        return outcome and self._create_vector(label, rewards, outcome.select_vector(0))

    def _list_best_rows(self, count: int) -> list[int]:
        scores = np.where(self._trainings.is_measured, self._trainings.scores, -np.inf)
        return list(map(int, np.argsort(-scores, kind="stable")[:count]))

    def _is_champion_good(self, champion_rows: list[int]) -> bool:
        """The champion is a poor reference if the run maximised something else than the objective."""
        if not champion_rows:
            return False
        scores = self._trainings.scores
        worst_score = np.nanmin(scores)
        best_rows = self._list_best_rows(math.ceil(BEST_CALL_FRACTION * self._trainings.is_measured.sum()))
        champion_lead = np.nan_to_num(scores[champion_rows], nan=worst_score).mean() - worst_score
        return bool(champion_lead >= MIN_CHAMPION_FRACTION * (scores[best_rows].mean() - worst_score))

    def _find_pair(self) -> tuple[TrainedVector, TrainedVector, str]:
        """Return the trainings of the audited reward and of the reference, and a sentence on their source."""
        rewards, best = np.array(self._record.rewards), np.array(self._record.run_champions[0])
        own_rows, champion_rows = self._find_held_out_rows(rewards), self._find_held_out_rows(best)
        seeds = [seed for seed in own_rows if seed in champion_rows]
        source = f"The policies are the run's {len(self._vectors)} stored calls"
        is_champion_good = self._is_champion_good(list(champion_rows.values()))
        if len(seeds) >= MIN_SEED_COUNT and is_champion_good:
            return (
                self._select_calls(LEARNER_LABEL, rewards, [own_rows[seed] for seed in seeds]),
                self._select_calls("the run's champion", best, [champion_rows[seed] for seed in seeds]),
                f"{source}. The two are compared on its {len(seeds)} held-out seeds.",
            )

        best = best if is_champion_good else self._vectors[self._list_best_rows(1)[0]]
        seed_count = min(self._record.trials, (self._record.budget or 0) // 6)  # the rest is for a repair
        if seed_count >= MIN_SEED_COUNT and (outcome := self._make_calls(np.array([rewards, best]), seed_count)):
            return (
                self._create_vector(LEARNER_LABEL, rewards, outcome.select_vector(0)),
                self._create_vector("the run's best vector", best, outcome.select_vector(1)),
                f"{source}. The two are compared on {seed_count} new seeds.",
            )
        rows = np.flatnonzero((self._vectors == rewards).all(axis=1)).tolist()
        if len(rows) < MIN_SEED_COUNT:
            raise InputError(
                f"the run has {len(rows)} calls with these rewards, and their audit needs {MIN_SEED_COUNT} or more: "
                "give --problem and a --budget of at least 12, or audit baseline or the run's champion"
            )
        rows = rows[-math.ceil(BEST_CALL_FRACTION * len(self._vectors)) - 1 :]
        return (
            self._select_calls(LEARNER_LABEL, rewards, rows),
            self._select_calls(f"the {len(rows)} best calls", best, self._list_best_rows(len(rows))),
            f"{source}. The best calls were selected by their score, so it is too high: give --problem to measure it.",
        )

    def run(self) -> AuditResult:
        subject, reference, source = self._find_pair()
        if not (subject.trainings.is_measured & reference.trainings.is_measured).any():
            raise InputError("every training with these rewards, or with the best ones, failed: see failures.csv")
        is_other = np.all([(self._vectors != vector.rewards).any(axis=1) for vector in (subject, reference)], axis=0)
        return TrainedRewardAudit(
            schema=self._record.search.world.schema,
            term_names=list(self._terms),
            subject=subject,
            reference=reference,
            others=self._trainings.select(is_other),
            train=self._train if self._evaluate else None,
            trial_count=self._record.trials,
        ).run(source)
