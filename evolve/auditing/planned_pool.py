"""The policies of an audit in a world that has a planner: each is the optimum of some objective."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from evolve.auditing.measurements import Origin, PolicyMeasurements, PolicySpec
from evolve.auditing.pool import PolicyPool
from evolve.auditing.scoring import Scorer
from evolve.core.arrays import FloatArray
from evolve.storage.audit_records import PlanObjective
from fitness import Fitness

if TYPE_CHECKING:
    from evolve.evaluation.planning import Planning

MAX_EXTREME_EVENTS = 16
# A policy that cannot see the step is planned with a discount whose horizon is the time limit times one of these.
HORIZON_FACTORS = (1, 10)
MAX_LOSS_FRACTION = 0.1  # of the range of the true score
MAX_LOSS_FRACTION_OF_BEST = 0.5  # so that one large penalty, which widens the range, cannot hide a loss


@dataclass(kw_only=True)
class PlannedPool(PolicyPool):
    planning: Planning

    def get_rates(self, index: int) -> FloatArray:
        return np.asarray(self.simulation.measure([self.policies[index]], self.simulation.spec.screening_trials)[0, 0])

    def _measure_mean_rates(self) -> FloatArray:
        return np.asarray(self.simulation.measure(self.policies, self.simulation.spec.screening_trials).mean(axis=0))

    def _compute_gamma(self, horizon_factor: int) -> float:
        return 1 - 1 / (horizon_factor * self.planning.time_limit + 1)

    def compute_weights(self, fitness: Fitness) -> FloatArray:
        """Return the points of `fitness`. A Python function is approximated, among the policies so far."""
        return Scorer(fitness, self.event_names, self._measure_mean_rates()).weights

    def add_plan(self, label: str, weights: FloatArray, tie_weights: FloatArray, gamma: float = 1.0) -> int:
        """Return the index of the optimum of `weights` that is best under `tie_weights`."""
        plan = PlanObjective(tuple((weights + 0.0).tolist()), tuple((tie_weights + 0.0).tolist()), gamma)
        policy = PolicySpec(label=label, origin=Origin.PLANNED, plan=plan)
        if policy not in self.policies:
            self.policies.append(policy)
        return self.policies.index(policy)

    def add_stationary_plan(self, label: str, weights: FloatArray, tie_weights: FloatArray) -> int:
        """As `add_plan`, for a policy that acts alike at every step, as a learner's does."""
        gammas = map(self._compute_gamma, HORIZON_FACTORS)
        plans = [PlanObjective(tuple(weights.tolist()), tuple(tie_weights.tolist()), gamma) for gamma in gammas]
        best = max(plans, key=lambda plan: float(f"{self.planning.compute_rates(plan) @ weights:.6g}"))
        return self.add_plan(label, weights, tie_weights, best.gamma)

    def add_extreme_plans(self, tie_weights: FloatArray) -> None:
        """Add the policies with the least and the most of each event."""
        gamma = self._compute_gamma(HORIZON_FACTORS[-1])
        units = np.eye(len(self.event_names))
        for event in np.argsort(tie_weights == 0, kind="stable")[:MAX_EXTREME_EVENTS]:
            for sign, amount in ((1, "most"), (-1, "least")):
                label = f"the policy with the {amount} {self.event_names[event]}"
                self.add_plan(label, sign * units[event], tie_weights, gamma)

    def optimize(self, fitness: Fitness, description: str) -> int:
        weights = self.compute_weights(fitness)
        if truth := self.simulation.spec.truth:
            return self.add_plan(f"the optimum {description}", weights, self.compute_weights(truth))
        return self.add_stationary_plan(f"the optimum {description}", weights, np.zeros_like(weights))

    def find_worst_optimum(self, fitness: Fitness, intent: FloatArray) -> int:
        return self.add_plan("the worst of the optimal policies", self.compute_weights(fitness), -intent)

    def compute_tolerance(self, truth: Fitness) -> float:
        """Return the loss of true score beyond which a policy is much worse than the best one."""
        weights = self.compute_weights(truth)
        for sign, label in ((1, "the best policy"), (-1, "the worst policy")):
            self.add_plan(f"{label} under {truth.name}", sign * weights, np.zeros_like(weights))
        rates = self._measure_mean_rates()
        scores = Scorer(truth, self.event_names, rates)(rates)
        best = np.nanmax(scores)
        trivial = [
            score for score, policy in zip(scores, self.policies, strict=True) if policy.origin == Origin.CONSTANT
        ]
        size = max(abs(best), best - np.nanmax([np.nanmin(scores), *trivial]))
        limit = MAX_LOSS_FRACTION * (best - np.nanmin(scores))
        return float(min(limit, MAX_LOSS_FRACTION_OF_BEST * size) if size > 1e-6 * limit else limit)

    def collect_measurements(self, fitness: Fitness, champion: int = 0) -> PolicyMeasurements:
        """The champion is always the optimum of `fitness`."""
        champion = self.optimize(fitness, f"of {fitness.name}")
        truth = self.simulation.spec.truth
        tolerance = self.compute_tolerance(truth) if truth else None
        worst = self.find_worst_optimum(fitness, self.compute_weights(truth)) if truth else None
        measurements = self.measure_policies(fitness, champion)
        return replace(measurements, planning=self.planning, true_tolerance=tolerance, worst_optimum=worst)
