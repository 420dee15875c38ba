"""Recording the steps of a world, and running the policies that need no learning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.evaluation.evaluator import Baseline
from evolve.evaluation.traces import Trace, collect_trace
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.engine.tracing import ConstantPolicy, trace_steps
from sim.engine.trial import Trial
lazy from evolve.evaluation.planning import Planning
lazy from sim.planning.model import PlanningLimitError

CONSTANT_TEST_STEPS = 1000  # these run in the interpreter
MAX_CONSTANT_TEST_EPISODES = 20
MAX_CONSTANT_EPISODE_STEPS = 10_000


@dataclass(frozen=True)
class Observer:
    simulator: Simulator
    random_policy: Baseline

    @property
    def constant_action_names(self) -> Sequence[str]:
        """The names of the actions, or none if `measure_constant_action` would take too long."""
        world = self.simulator.world
        return () if world.episodic and world.time_limit > MAX_CONSTANT_EPISODE_STEPS else world.actions

    def record_trace(self, seed: int, rewards: FloatArray, step_count: int) -> Trace:
        snapshots = trace_steps(Policy(Trial(self.simulator, seed, reuses_q=True), rewards))
        return collect_trace(snapshots, step_count)

    def record_constant_trace(self, seed: int, action: int, step_count: int) -> Trace:
        return collect_trace(ConstantPolicy(self.simulator, action, seed).trace_steps(), step_count)

    def create_planning(self) -> Planning | str:
        """Return a planner, or a clause that says why the world has none."""
        try:
            return Planning(self.simulator)
        except PlanningLimitError as error:
            return str(error)

    def measure_term_totals(self, seed: int, rewards: FloatArray) -> FloatArray:
        """Return the rate of each term that `rewards` weights, in a short test of the policy that it learns."""
        policy = Policy(Trial(self.simulator, seed, reuses_q=True), rewards)
        field = "event_values" if self.simulator.arbiter.weights == "events" else "unit_rewards"
        return self._measure_rates(seed, lambda senses: policy.act(senses.tolist()), field)

    def measure_constant_action(self, seed: int, action: int) -> FloatArray:
        return self._measure_rates(seed, lambda senses: action, "event_values")

    def _measure_rates(self, seed: int, select_action: Callable[[Any], int], field: str) -> FloatArray:
        is_episodic = self.simulator.world.episodic
        stepper = Stepper(self.simulator)
        senses, amounts = (stepper.rollout_states[name][0] for name in ("sense_values", field))
        totals = np.zeros(len(amounts))
        step_count = 0
        episode_count = 0
        while step_count < CONSTANT_TEST_STEPS and not (is_episodic and episode_count == MAX_CONSTANT_TEST_EPISODES):
            stepper.reset(seed ^ episode_count)
            episode_count += 1
            # Rates per episode need whole episodes.
            while not stepper.done and (is_episodic or step_count < CONSTANT_TEST_STEPS):
                stepper.step(select_action(senses))
                totals += amounts
                step_count += 1
        return self.simulator.compute_rates(totals[None], np.array([step_count]), np.array([episode_count])).ravel()
