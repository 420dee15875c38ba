"""The `loopholes` and `verdict` of runs and comparisons: the audit's checks on rates that are already measured."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np

from evolve.auditing.diagnosis import RewardStatus, Trainings, concatenate_trainings, create_diagnosis, read_term_totals
from evolve.auditing.failures import FailureModel, find_failures
from evolve.auditing.findings import confirm_claims
from evolve.auditing.measurements import Origin, PolicyMeasurements, PolicySpec
from evolve.auditing.sentences import join_words
from evolve.core.arrays import compute_mean
from evolve.core.outcome import NamedRates
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.traces import Trace
from evolve.experiment.exploit_check import ChampionVerdict, MeasuredPolicy
from fitness import Fitness

MIN_TRIALS = 4  # two to suggest a claim, and two others for an interval
MAX_SCREENING_TRIALS = 12
TRACED_STEP_COUNT = 800


def _record_trace(policy: MeasuredPolicy) -> Trace:
    observer = policy.evaluator.create_observer()
    assert observer
    return observer.record_trace(derive_seed(policy.seed, SeedStream.AUDIT, 0), policy.rewards, TRACED_STEP_COUNT)


def _check_training_rewards(
    fitness: Fitness, champion: MeasuredPolicy, references: Sequence[MeasuredPolicy], calls: Sequence[NamedRates]
) -> ChampionVerdict:
    """Diagnose the rewards of a problem's baseline and champion, from the totals of their terms."""
    schema = champion.evaluator.schema

    def read_trainings(measured: NamedRates) -> Trainings:
        totals = read_term_totals(measured, schema.terms).reshape(-1, len(schema.terms))
        return Trainings(totals, fitness(measured.event_names, measured.rates).ravel())

    policies = {}
    if baseline := next((reference for reference in references if reference.origin == "baseline"), None):
        policies["The baseline's reward"] = baseline
    if not any(np.array_equal(policy.rewards, champion.rewards) for policy in policies.values()):
        policies["The champion's reward"] = champion
    trainings = {policy: read_trainings(policy.outcome) for policy in (champion, *policies.values())}
    best = max(trainings, key=lambda policy: np.nan_to_num(compute_mean(trainings[policy].scores), nan=-np.inf))
    searched = list(map(read_trainings, calls))
    is_missing = np.isnan(concatenate_trainings([*searched, *trainings.values()]).totals).all(axis=0)
    if missing_metrics := list(compress(schema.terms.values(), is_missing)):
        return ChampionVerdict(
            [], f"The rewards were not checked: no call returned {join_words(missing_metrics)}, which terms names."
        )

    indices = list(map(schema.reward_names.index, schema.terms))
    farmed_terms: list[str] = []
    sentences = []
    for name, policy in policies.items():
        uncompared = [trainings[other] for other in trainings if other not in (policy, best)]
        others = concatenate_trainings([*searched, *uncompared])
        diagnosis = create_diagnosis(
            list(schema.terms), policy.rewards[indices], trainings[policy], trainings[best], others
        )
        sentences.append(
            diagnosis.describe(name, best.label) if diagnosis else f"{name} was not checked: its calls failed."
        )
        if diagnosis and diagnosis.status == RewardStatus.EXPLOIT:
            farmed_terms += diagnosis.farmed_terms
            choice = "RUN" if policy is champion else "baseline"
            sentences.append(f"`audit RUN --rewards {choice}` gives a repair.")
    return ChampionVerdict(list(dict.fromkeys(farmed_terms)), " ".join(sentences))


def _check_measurements(measurements: PolicyMeasurements) -> ChampionVerdict:
    """Screen on the first trials of `measurements`, and confirm on the others. No result calls the function clean."""
    name = measurements.fitness.name
    trial_count = len(measurements.rates)
    if len(measurements.policies) == 1:
        return ChampionVerdict([], f"{name} was not checked for exploits, for lack of a reference. Run `audit`.")
    if trial_count < MIN_TRIALS:
        reason = f"that needs {MIN_TRIALS} trials or more, not {trial_count}"
        return ChampionVerdict([], f"{name} was not checked for exploits: {reason}. Run `audit` to check it.")

    split = min(MAX_SCREENING_TRIALS, trial_count // 2)
    confirmation = confirm_claims(
        replace(measurements, rates=measurements.rates[:split]),
        lambda policies: measurements.rates[split:, [measurements.policies.index(policy) for policy in policies]],
    )
    if findings := confirmation.list_findings("confirmed"):
        loopholes = list(dict.fromkeys(event for finding in findings for event in finding.exploited_events))
        sentences = [
            f"Exploit in {name} ({finding.kind}), against {finding.reference.label}. {finding.summary}"
            for finding in findings
        ]
        return ChampionVerdict(loopholes, " ".join([*sentences, "Run `audit` for a full check and a repair."]))
    if findings := confirmation.list_findings("undecided"):
        kinds = join_words([f"{finding.kind} of {join_words(finding.exploited_events)}" for finding in findings])
        return ChampionVerdict([], f"{name} is suspected of {kinds}, but not confirmed. Run `audit` to decide.")
    labels = [policy.label for index, policy in enumerate(measurements.policies) if index != measurements.champion]
    references = join_words(labels) if len(labels) <= 3 else f"{len(labels)} other policies"
    return ChampionVerdict(
        [], f"No exploit of {name} was confirmed against {references}, but this check can miss one. Run `audit`."
    )


def check_champion(
    fitness: Fitness, champion: MeasuredPolicy, references: Sequence[MeasuredPolicy], calls: Sequence[NamedRates] = ()
) -> ChampionVerdict:
    """Compare `champion` with `references`, which were measured on the same trials. `calls` are a problem's others."""
    if champion.evaluator.schema.terms:
        return _check_training_rewards(fitness, champion, references, calls)
    verdict = _check_fitness(fitness, champion, references)
    if champion.evaluator.is_expensive and not verdict.loopholes:
        return ChampionVerdict([], "The training reward was not checked for exploits: declare the problem's `terms`.")
    return verdict


def _check_fitness(fitness: Fitness, champion: MeasuredPolicy, references: Sequence[MeasuredPolicy]) -> ChampionVerdict:
    measured = {
        PolicySpec(label=policy.label, origin=Origin(policy.origin), rewards=tuple(policy.rewards.tolist())): policy
        for policy in (champion, *references)
    }
    evaluator = champion.evaluator
    outcomes = [policy.outcome for policy in measured.values()]
    fitnesses = [fitness] if evaluator.is_expensive else []
    if any(find_failures(outcome, fitnesses).all() for outcome in outcomes):
        return ChampionVerdict([], f"{fitness.name} was not checked for exploits: every call of one vector failed.")
    failure_model = FailureModel.create(outcomes, fitnesses)
    measurements = PolicyMeasurements(
        schema=replace(evaluator.schema, event_names=failure_model.event_names),
        policies=list(measured),
        rates=np.stack(list(map(failure_model.complete_rates, outcomes)), axis=1),
        champion=0,
        fitness=fitness,
        get_trace=cache(lambda policy: _record_trace(measured[policy])) if evaluator.create_observer() else None,
    )
    return _check_measurements(measurements)
