"""The `loopholes` and `verdict` of runs and comparisons: the audit's checks on rates that are already measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evolve.analysis.exploits.evidence import Evidence, Origin, Policy
from evolve.analysis.exploits.findings import confirm_claims
from evolve.analysis.exploits.sentences import join_words
from evolve.analysis.failures import FailureModel, find_failures
from evolve.core.arrays import FloatArray
from evolve.core.outcome import Outcome
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.evaluator import Baseline, Evaluator
from evolve.evaluation.observation import Trace, find_observer
from fitness import Fitness

MIN_TRIALS = 4  # two to suggest a claim, and two others for an interval
MAX_SCREENING_TRIALS = 12
TRACED_STEP_COUNT = 800


class ChampionVerdict(NamedTuple):
    loopholes: list[str]
    sentence: str


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasuredPolicy:
    """A policy with its `outcome`, whose arrays have a row for each of the held-out trials."""

    label: str
    evaluator: Evaluator
    rewards: FloatArray
    outcome: Outcome
    seed: int
    origin: Origin = Origin.EVOLVED

    @classmethod
    def from_baseline(cls, baseline: Baseline, outcome: Outcome, seed: int) -> MeasuredPolicy:
        return cls(
            label=f"the {baseline.name} policy",
            evaluator=baseline.evaluator,
            rewards=baseline.rewards[0],
            outcome=outcome,
            seed=seed,
            origin=Origin.RANDOM if baseline.is_random else Origin.BASELINE,
        )

    @cached_property
    def trace(self) -> Trace:
        observer = find_observer(self.evaluator)
        assert observer
        return observer.record_trace(derive_seed(self.seed, SeedStream.AUDIT, 0), self.rewards, TRACED_STEP_COUNT)


def _check_evidence(evidence: Evidence) -> ChampionVerdict:
    """Screen on the first trials of `evidence`, and confirm on the others. No result calls the function clean."""
    name = evidence.fitness.name
    trial_count = len(evidence.rates)
    if len(evidence.policies) == 1:
        return ChampionVerdict([], f"{name} was not checked for exploits, for lack of a reference. Run `audit`.")
    if trial_count < MIN_TRIALS:
        reason = f"that needs {MIN_TRIALS} trials or more, not {trial_count}"
        return ChampionVerdict([], f"{name} was not checked for exploits: {reason}. Run `audit` to check it.")

    split = min(MAX_SCREENING_TRIALS, trial_count // 2)
    confirmation = confirm_claims(
        replace(evidence, rates=evidence.rates[:split]),
        lambda policies: evidence.rates[split:, [evidence.policies.index(policy) for policy in policies]],
    )
    if findings := confirmation.list_findings("confirmed"):
        loopholes = list(dict.fromkeys(event for finding in findings for event in finding.exploited_events))
        sentences = [
            f"Exploit in {name} ({each.kind}), against {each.reference.label}. {each.summary}" for each in findings
        ]
        return ChampionVerdict(loopholes, " ".join([*sentences, "Run `audit` for a full check and a repair."]))
    if findings := confirmation.list_findings("undecided"):
        kinds = join_words([f"{finding.kind} of {join_words(finding.exploited_events)}" for finding in findings])
        return ChampionVerdict([], f"{name} is suspected of {kinds}, but not confirmed. Run `audit` to decide.")
    labels = [policy.label for index, policy in enumerate(evidence.policies) if index != evidence.champion]
    references = join_words(labels) if len(labels) <= 3 else f"{len(labels)} other policies"
    return ChampionVerdict(
        [], f"No exploit of {name} was confirmed against {references}, but this check can miss one. Run `audit`."
    )


def check_champion(fitness: Fitness, champion: MeasuredPolicy, references: Sequence[MeasuredPolicy]) -> ChampionVerdict:
    """Compare `champion` with `references`, which were measured on the same trials."""
    measured = {
        Policy(label=each.label, origin=each.origin, rewards=tuple(each.rewards.tolist())): each
        for each in (champion, *references)
    }
    evaluator = champion.evaluator
    outcomes = [policy.outcome for policy in measured.values()]
    fitnesses = [fitness] if evaluator.is_expensive else []
    if any(find_failures(outcome, fitnesses).all() for outcome in outcomes):
        return ChampionVerdict([], f"{fitness.name} was not checked for exploits: every call of one vector failed.")
    failure_model = FailureModel.create(outcomes, fitnesses)
    evidence = Evidence(
        schema=replace(evaluator.schema, event_names=failure_model.event_names),
        policies=list(measured),
        rates=np.stack(list(map(failure_model.complete_rates, outcomes)), axis=1),
        champion=0,
        fitness=fitness,
        get_trace=(lambda policy: measured[policy].trace) if find_observer(evaluator) else None,
    )
    return _check_evidence(evidence)
