"""The audit of a training reward in a world: the weighted sum of the agents' unit rewards."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.auditing.diagnosis import Trainings, compare_terms, list_farmed_terms
from evolve.auditing.findings import summarize_policy
from evolve.auditing.measurements import PolicyMeasurements, PolicySpec
from evolve.auditing.planned_pool import PlannedPool
from evolve.auditing.repair import list_changes
from evolve.auditing.sentences import describe_changes, join_words
from evolve.auditing.simulation import AuditSimulation
from evolve.auditing.trained_reward import LEARNER_LABEL, TrainedRewardAudit, TrainedVector
from evolve.auditing.weights import WeightProgram
from evolve.core.arrays import FloatArray
from evolve.core.statistics import estimate_paired_difference
from evolve.storage.audit_records import AuditResult, Finding, PolicyRecord, RepairRecord, Verdict
from fitness import Points

GREATER_GAMMAS = (0.999, 0.99, 0.95, 0.9, 0.8, 0.5)


@dataclass(frozen=True)
class _PlannedRewardAudit:
    pool: PlannedPool
    rewards: FloatArray
    measurements: PolicyMeasurements  # its fitness is the objective, and its champion is the objective's optimum
    tolerance: float

    @cached_property
    def objective_weights(self) -> FloatArray:
        return self.pool.compute_weights(self.measurements.fitness)

    def _plan(self, label: str, rewards: FloatArray, gamma: float) -> int:
        """Return the index of the optimal policy of `rewards` that is worst under the objective."""
        planning = self.pool.planning
        weights = np.zeros(len(planning.max_amounts))
        weights[planning.reward_columns] = rewards
        return self.pool.add_plan(label, weights, -self.objective_weights, gamma)

    def _compute_loss(self, index: int) -> float:
        score = self.measurements.score
        return float(score(self.measurements.champion_means) - score(self.pool.get_rates(index)))

    def _compute_totals(self, index: int) -> FloatArray:
        planning = self.pool.planning
        plan = self.pool.policies[index].plan
        assert plan
        return planning.compute_totals(plan, planning.gamma)[planning.reward_columns]

    def _measure(self, policy: PolicySpec, trials: range | None = None) -> FloatArray:
        simulation = self.pool.simulation
        return simulation.measure([policy], trials or simulation.spec.confirmation_trials)[:, 0]

    def _summarize(self, policy: PolicySpec, trials: range | None = None) -> PolicyRecord:
        return summarize_policy(policy, self._measure(policy, trials), self.measurements)

    def _find_sound_gamma(self) -> float | None:
        """Return the least greater discount from which on the reward's optimum is good, if there is one."""
        sound_gamma = None
        for gamma in (gamma for gamma in GREATER_GAMMAS if gamma > self.pool.planning.gamma):
            if self._compute_loss(self._plan(f"the optimum at gamma {gamma:g}", self.rewards, gamma)) > self.tolerance:
                break
            sound_gamma = gamma
        return sound_gamma

    def _create_finding(self, optimum: int, sound_gamma: float | None) -> Finding:
        measurements = self.measurements
        names = measurements.schema.reward_names
        policies = [self.pool.policies[index] for index in (optimum, measurements.champion)]
        rates = list(map(self._measure, policies))
        subject, reference = map(self._summarize, policies)
        totals = [self._compute_totals(index) for index in (optimum, measurements.champion)]
        farmed = list_farmed_terms(names, self.rewards * (totals[0] - totals[1]))
        difference = estimate_paired_difference(*map(measurements.score, rates))
        cause = f"The gain comes from {join_words(farmed)}." if farmed else "No term tells the two apart."
        return Finding(
            kind="wrong discount" if sound_gamma else "wrong reward",
            status="confirmed" if self.pool.planning.is_exact or difference.sign < 0 else "undecided",
            events=farmed,
            exploited_events=farmed,
            summary=(
                f"The reward's optimum scores {subject.score}, and the best policy scores {reference.score}. Their "
                f"discounted returns are {totals[0] @ self.rewards:.4g} and {totals[1] @ self.rewards:.4g}. {cause}"
            ),
            subject=subject,
            reference=reference,
            differences={
                name: estimate_paired_difference(rates[0][:, event], rates[1][:, event])
                for event, name in enumerate(measurements.event_names)
            },
            score_difference=difference,
            true_score_difference=None,
            terms=compare_terms(names, self.rewards, totals[0][None], totals[1][None]),
        )

    def _repair(self, optimum: int, finding: Finding) -> RepairRecord:
        planning = self.pool.planning
        names = self.measurements.schema.reward_names
        good_totals = self._compute_totals(self.measurements.champion)
        first_difference = good_totals - self._compute_totals(optimum)
        planned = [index for index, policy in enumerate(self.pool.policies) if policy.plan]
        program = WeightProgram(weights=self.rewards, spreads=np.ptp(list(map(self._compute_totals, planned)), axis=0))
        program.exploited = set(map(names.index, finding.exploited_events))
        # A unit reward has its own sign, so its weight is positive unless the objective opposes the same event.
        directions = planning.match_reward_events() @ self.objective_weights
        program.allow_signs(np.where(directions != 0, directions, self.rewards == 0))
        while program.add_constraint(good_totals - self._compute_totals(optimum)):
            if (weights := program.solve()) is None:
                break
            optimum = self._plan("the optimum after the repair", weights, planning.gamma)
            if self._compute_loss(optimum) <= self.tolerance / 2:
                trials = self.pool.simulation.spec.confirmation_trials
                champion = self._summarize(self.pool.policies[optimum], range(trials.stop, trials.stop + len(trials)))
                changes = list_changes(names, self.rewards, weights, first_difference[None])
                model = "" if planning.is_exact else " in the sampled model"
                check = f"The worst of its optimal policies{model} then scores {champion.score} on fresh trials."
                return RepairRecord(summary=f"{describe_changes(changes)} {check}", changes=changes, champion=champion)
        return RepairRecord(summary=f"No change of the rewards was found that holds at gamma {planning.gamma:g}.")

    def run(self) -> AuditResult:
        planning = self.pool.planning
        optimum = self._plan("the optimum of the reward", self.rewards, planning.gamma)
        optimum_record = self._summarize(self.pool.policies[optimum])
        best = self._summarize(self.measurements.policies[self.measurements.champion])
        learner = self._summarize(PolicySpec(label=LEARNER_LABEL, rewards=tuple(self.rewards.tolist())))
        is_learner_bad = best.score.mean - learner.score.mean > self.tolerance
        verdict: Verdict = "clean"
        findings = []
        repair = None
        if self._compute_loss(optimum) > self.tolerance:
            sound_gamma = self._find_sound_gamma()
            findings = [replace_fields(self._create_finding(optimum, sound_gamma), learner_exploits=is_learner_bad)]
            verdict = "exploit" if findings[0].status == "confirmed" else "inconclusive"
            summary = "The reward is wrong: its optimum is much worse than the best policy."
            if sound_gamma:
                summary = (
                    f"The reward is wrong only at gamma {planning.gamma:g}: at {sound_gamma:g} its optimum is good."
                )
            if verdict == "inconclusive":
                summary = "The sampled model suggests that the reward is wrong, but real episodes do not confirm it."
            else:
                repair = self._repair(optimum, findings[0])
            summary += (
                f" This learner {'fails too' if is_learner_bad else 'does not exploit it'}: it scores {learner.score}."
            )
        elif self.tolerance == 0:
            verdict, summary = "inconclusive", "The objective scores every policy alike: check its events."
        else:
            summary = (
                f"The reward is right: at gamma {planning.gamma:g}, the worst of its optimal policies scores "
                f"{optimum_record.score}, and the best policy {best.score}. "
            )
            summary += "But this learner fails to learn it: it" if is_learner_bad else "This learner"
            summary += f" scores {learner.score}."
        return AuditResult(
            verdict=verdict,
            summary=f"{summary} {self.pool.simulation.describe_source()}",
            findings=findings,
            repair=repair,
            champion=learner,
            optimum=optimum_record,
            best_on_truth=best,
            checked=["wrong reward", "wrong discount"],
            policy_count=len(self.pool.policies),
            searches=[],
        )


def _audit_by_search(simulation: AuditSimulation, rewards: FloatArray) -> AuditResult:
    """The reference is the champion of a search under the objective."""
    spec = simulation.spec
    schema = spec.search.evaluator.schema
    objective = spec.truth or spec.fitness
    next_index = 0

    def measure_vector(label: str, vector: FloatArray, trials: range) -> TrainedVector:
        policy = PolicySpec(label=label, rewards=tuple(vector.tolist()))
        rates = simulation.measure([policy], trials)[:, 0]
        trainings = Trainings(simulation.measure_term_totals(policy, trials), objective(schema.event_names, rates))
        return TrainedVector(label, vector, trainings, schema.event_names, rates)

    def train(label: str, vector: FloatArray, seed_count: int) -> TrainedVector:
        nonlocal next_index
        first_index = spec.confirmation_trials.stop + next_index
        next_index += seed_count
        return measure_vector(label, vector, range(first_index, first_index + seed_count))

    description = f"a search under {objective.name}"
    champion = simulation.run_search(objective).champion
    return TrainedRewardAudit(
        schema=replace(schema, default_ranges={}),
        term_names=schema.reward_names,
        subject=measure_vector(LEARNER_LABEL, rewards, spec.confirmation_trials),
        reference=measure_vector(f"the champion of {description}", champion, spec.confirmation_trials),
        others=Trainings(np.empty((0, len(rewards))), np.empty(0)),
        train=train,
        trial_count=spec.record.trials,
    ).run(simulation.describe_source(), [description])


def audit_world_reward(simulation: AuditSimulation) -> AuditResult:
    """Audit `spec.record.rewards` against the truth or, if there is none, the fitness."""
    spec = simulation.spec
    assert spec.record.rewards is not None
    if not simulation.planning:
        return _audit_by_search(simulation, np.array(spec.record.rewards))
    objective = spec.truth or spec.fitness
    pool = PlannedPool(simulation, planning=simulation.planning)
    pool.policies += simulation.list_simple_policies()
    if not isinstance(objective, Points):  # its approximation needs varied policies
        pool.add_extreme_plans(np.zeros(len(pool.event_names)))
    tolerance = pool.compute_tolerance(objective)
    weights = pool.compute_weights(objective)
    best = pool.add_stationary_plan(f"the best policy under {objective.name}", weights, np.zeros_like(weights))
    measurements = replace(pool.measure_policies(objective, best), truth=None)
    return _PlannedRewardAudit(pool, np.array(spec.record.rewards), measurements, tolerance).run()
