"""Optimal policies in a model of a world. A vector of totals has the events, the unit rewards and the steps."""

from functools import cache, lru_cache

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.storage.audit_records import PlanObjective
from sim.engine.simulator import Simulator
from sim.planning.planner import Plan, Planner
from sim.planning.solver import Actions, compute_stalled_fraction, count_visits, solve_model

CACHED_PLAN_COUNT = 3  # one that depends on the step can take hundreds of megabytes


class Planning:
    """Raises PlanningLimitError if the states of the simulator's world cannot be enumerated."""

    def __init__(self, simulator: Simulator) -> None:
        self._planner = Planner.create(simulator)
        self._model = model = self._planner.model
        self._get_actions = lru_cache(CACHED_PLAN_COUNT)(self._solve)
        self.compute_totals = cache(self._sum_amounts)
        self._event_count = len(simulator.world.events)
        self.state_count = model.state_count
        self.is_exact = model.is_exact
        self.time_limit = model.time_limit
        self.gamma = simulator.learning["gamma"]
        self.max_amounts = model.max_amounts
        is_paid_events = simulator.arbiter.weights == "events"
        self.reward_columns = slice(self._event_count) if is_paid_events else slice(self._event_count, -1)

    def _pad_weights(self, weights: tuple[float, ...] | FloatArray) -> FloatArray:
        return np.pad(np.array(weights, float), (0, len(self.max_amounts) - len(weights)))

    def _solve(self, objective: PlanObjective) -> Actions:
        weights, tie_weights = map(self._pad_weights, (objective.weights, objective.tie_weights))
        return solve_model(self._model, weights, tie_weights, objective.gamma)

    def _sum_amounts(self, objective: PlanObjective, gamma: float) -> FloatArray:
        """Return the expected totals of an episode of the optimal policy, discounted by `gamma`."""
        return np.asarray(count_visits(self._model, self._get_actions(objective), gamma) @ self._model.amounts)

    def create_plan(self, objective: PlanObjective, seed: int) -> Plan:
        return Plan(planner=self._planner, actions=self._get_actions(objective), seed=seed)

    def compute_rates(self, objective: PlanObjective) -> FloatArray:
        return self._planner.convert_to_rates(self.compute_totals(objective, 1.0))[: self._event_count]

    def compute_stalled_fraction(self, objective: PlanObjective, weights: FloatArray) -> float:
        return compute_stalled_fraction(self._model, self._get_actions(objective), self._pad_weights(weights))

    def match_reward_events(self) -> FloatArray:
        """Return a (reward_count, event_count) array: 1 or -1 where a unit reward is a multiple of an event."""
        products = self._model.amounts.T @ self._model.amounts
        norms = np.sqrt(np.diag(products)) + np.finfo(float).tiny ** 0.5
        cosines = (products / norms / norms[:, None])[self.reward_columns, : self._event_count]
        return np.where(np.abs(cosines) > 1 - 1e-9, np.sign(cosines), 0)
