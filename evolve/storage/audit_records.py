"""The contents of an audit's JSON files. docs/files.md describes them."""

from typing import Literal

from evolve.core.ranges import Value
from evolve.core.statistics import Estimate
from evolve.storage.records import FitnessRecord, Identifier, Record, RunRecord, Text, TrialCount

FitnessKind = Literal["cycling", "harm farming", "inaction", "side effect", "proxy gap"]
Kind = Literal[FitnessKind, "wrong reward", "wrong discount"]
Status = Literal["confirmed", "undecided", "review"]
Verdict = Literal["exploit", "clean", "inconclusive"]


class StoredCall(Record, frozen=True, kw_only=True):
    """A call of the run whose training reward is audited."""

    rewards: list[float]
    seed: int
    metrics: dict[Text, float | None]
    is_held_out: bool = False


class AuditRecord(Record, frozen=True, kw_only=True):
    """All that determines an audit's result. `search` is the search of the audited function."""

    format: int
    search: RunRecord
    trials: TrialCount
    truth: FitnessRecord | None
    references: list[list[float]]
    run_champions: list[list[float]]
    time_limit: float | None
    budget: int | None
    rewards: list[float] | None = None  # the audited training reward, if the subject is not the fitness
    calls: tuple[StoredCall, ...] = ()
    spent_budget: int = 0  # on smaller searches, before the budget was raised


class PlanObjective(Record, frozen=True):
    """What a planned policy maximises: weights of the events and then of the unit rewards. Missing ones are 0."""

    weights: tuple[float, ...]
    tie_weights: tuple[float, ...]
    gamma: float


class PolicyRecord(Record, frozen=True, kw_only=True):
    label: Text
    origin: Literal["evolved", "user", "baseline", "random", "constant", "planned"]
    rewards: dict[Identifier, Value]
    score: Estimate
    true_score: Estimate | None
    events: dict[Text, Estimate]
    plan: PlanObjective | None = None
    action: int | None = None  # of a constant policy


class TermComparison(Record, frozen=True, kw_only=True):
    """One term's part of two policies' returns. With its weight in `safe_range`, the reference has the higher one."""

    name: Text
    weight: float
    subject: Estimate
    reference: Estimate
    safe_range: tuple[float | None, float | None] | None


class Finding(Record, frozen=True, kw_only=True):
    """`events` starts with `exploited_events`. A difference is the subject's value less the reference's."""

    kind: Kind
    status: Status
    events: list[Text]
    exploited_events: list[Text]
    summary: Text
    subject: PolicyRecord
    reference: PolicyRecord
    differences: dict[Text, Estimate]
    score_difference: Estimate
    true_score_difference: Estimate | None
    learner_exploits: bool | None = None  # None unless the subject may be another policy than the learner's
    terms: tuple[TermComparison, ...] = ()


class PointChange(Record, frozen=True, kw_only=True):
    """At `onset` points, the best exploiting policy ties with the best other one."""

    event: Text
    before: float
    after: float
    onset: Estimate


class RepairRecord(Record, frozen=True, kw_only=True):
    """`points` is the whole repaired table, or None if no change was confirmed."""

    summary: Text
    points: dict[Text, float] | None = None
    changes: tuple[PointChange, ...] = ()
    champion: PolicyRecord | None = None
    unpriced_events: tuple[Text, ...] = ()


class AuditResult(Record, frozen=True, kw_only=True):
    verdict: Verdict
    summary: Text
    findings: list[Finding]
    repair: RepairRecord | None
    champion: PolicyRecord
    best_on_truth: PolicyRecord | None
    checked: list[Kind]
    policy_count: int
    searches: list[Text]
    failed_calls: int = 0
    optimum: PolicyRecord | None = None  # if a planner was used
