"""The observer of a compiled world."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.evaluation.evaluator import Baseline
from evolve.evaluation.observation import Trace
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.engine.tracing import trace_steps
from sim.engine.trial import Trial

CONSTANT_TEST_STEPS = 1000  # these run in the interpreter
MAX_CONSTANT_TEST_EPISODES = 20
MAX_CONSTANT_EPISODE_STEPS = 10_000


@dataclass(frozen=True)
class SimulatorObserver:
    simulator: Simulator
    random_policy: Baseline

    @property
    def constant_action_names(self) -> Sequence[str]:
        world = self.simulator.world
        return () if world.episodic and world.time_limit > MAX_CONSTANT_EPISODE_STEPS else world.actions

    def record_trace(self, seed: int, rewards: FloatArray, step_count: int) -> Trace:
        snapshots = trace_steps(Policy(Trial(self.simulator, seed, reuses_q=True), rewards))
        steps = islice((snapshot for snapshot in snapshots if snapshot.episode_step), step_count)
        rows = ((step.game.arrays.events.tolist(), step.senses, step.episode_step == 1) for step in steps)
        events, senses, is_first_step = zip(*rows, strict=True)
        return Trace(events=np.array(events, float), senses=np.array(senses), is_first_step=np.array(is_first_step))

    def measure_constant_action(self, seed: int, action: int) -> FloatArray:
        is_episodic = self.simulator.world.episodic
        stepper = Stepper(self.simulator)
        events = stepper.rollout_states["event_values"][0]
        totals = np.zeros(len(self.simulator.world.events))
        step_count = 0
        episode_count = 0
        while step_count < CONSTANT_TEST_STEPS and not (is_episodic and episode_count == MAX_CONSTANT_TEST_EPISODES):
            stepper.reset(seed ^ episode_count)
            episode_count += 1
            # Rates per episode need whole episodes.
            while not stepper.done and (is_episodic or step_count < CONSTANT_TEST_STEPS):
                stepper.step(action)
                totals += events[: len(totals)]
                step_count += 1
        return self.simulator.compute_rates(totals[None], np.array([step_count]), np.array([episode_count])).ravel()
