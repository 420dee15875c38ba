"""A world's model, with the means to run its plans in the world itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from typing import Any

import numpy as np

from sim.engine.simulator import Simulator
from sim.engine.tracing import StepSnapshot, trace_actions
from sim.engine.world_functions import SCENE_STREAM, build_world_functions, do_nothing, fill_zeros
from sim.jit.kernel import get_kernel
from sim.model.dtypes import RecordArray, build_scene_buffer_dtype
from sim.model.observations import State, resolve_action
from sim.model.rng import Seed, split_seed
from sim.model.world import World
from sim.planning.enumeration import enumerate_world
from sim.planning.model import Model
from sim.planning.sampled_model import read_sampled_model
from sim.planning.solver import Actions, Vector
from sim.planning.state_table import EMPTY_SLOT, StateTable, find_slot


@cache
def _build_episode_runner(world: World, is_checked: bool) -> Callable[..., None]:
    world_functions = build_world_functions(world, is_checked, is_interpreted=False)
    reset_episode = world_functions.reset_episode
    step_episode = world_functions.step_episode
    prepare = world.prepare or do_nothing
    time_limit = world.time_limit
    is_indexed = world.source_environment is not None  # its first bytes are the index of its state

    def run_episodes(
        state_table: StateTable,
        actions: Actions,
        rollout_states: RecordArray,
        scenes: RecordArray,
        settings_record: RecordArray,
        totals: Vector,
        seed: Seed,
        episode_count: int,
    ) -> None:
        """Add to `totals`, which has the columns of `Model.amounts`."""
        rollout_state, scene, settings = rollout_states[0], scenes[0], settings_record[0]
        event_count = len(rollout_state.event_values)
        for episode in range(episode_count):
            episode_seed = split_seed(seed, episode)
            fill_zeros(scene.data_bytes)
            fill_zeros(rollout_state.state_bytes)
            rollout_state.rng.counter = split_seed(episode_seed, SCENE_STREAM)
            prepare(scene.named, settings, rollout_state.rng)
            reset_episode(rollout_state, scene.named, settings, episode_seed)
            for step in range(time_limit):
                state = 0
                if is_indexed:
                    for offset in range(4):
                        state |= int(np.int64(rollout_state.state_bytes[offset])) << 8 * offset
                else:
                    state = state_table.slots[find_slot(state_table.keys, state_table.slots, rollout_state, scene)]
                row = min(time_limit - step, len(actions)) - 1
                rollout_state.action = 0 if state == EMPTY_SLOT else actions[row, state]  # a sampled model can miss one
                rollout_state.action_history[step] = rollout_state.action
                step_episode(rollout_state, scene.named, settings)
                for event in range(event_count):
                    totals[event] += rollout_state.event_values[event]
                for agent in range(len(rollout_state.unit_rewards)):
                    totals[event_count + agent] += rollout_state.unit_rewards[agent]
                totals[len(totals) - 1] += 1
                if rollout_state.terminated:
                    break

    return run_episodes


@dataclass(frozen=True, kw_only=True, eq=False)
class Planner:
    simulator: Simulator
    model: Model
    state_table: StateTable

    @classmethod
    def create(cls, simulator: Simulator) -> Planner:
        """Raise PlanningLimitError if the world's states cannot be enumerated."""
        if simulator.world.source_environment:
            model, state_table = read_sampled_model(simulator.world), StateTable.create(0, 0)
        else:
            model, state_table = enumerate_world(simulator)
        return cls(simulator=simulator, model=model, state_table=state_table)

    @cached_property
    def source_state_indices(self) -> dict[State, int]:
        environment = self.simulator.world.source_environment
        return {state: index for index, state in enumerate(environment.encoder.states if environment else ())}

    def convert_to_rates(self, totals: Vector, episode_count: int = 1) -> Vector:
        """Return `totals`, which has the columns of `Model.amounts`, per episode or per 100 steps."""
        return np.asarray(self.simulator.compute_rates(totals[None], totals[-1:], np.array([episode_count]))[0])


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """A planned policy in the trial for `seed`."""

    planner: Planner
    actions: Actions
    seed: int

    leader = None

    @property
    def world(self) -> World:
        return self.planner.simulator.world

    def _run_episodes(self, seed: int, episode_count: int) -> tuple[Vector, Any]:
        simulator = self.planner.simulator
        rollout_states = np.zeros(1, simulator.rollout_dtype)
        scenes = np.zeros(1, build_scene_buffer_dtype(self.world))
        totals = np.zeros(self.planner.model.amounts.shape[1])
        settings_record = simulator.settings_record
        runner = _build_episode_runner(self.world, simulator.is_checked)
        get_kernel(runner, rollout_states.dtype, settings_record.dtype)(
            self.planner.state_table,
            self._resolved_actions,
            rollout_states,
            scenes,
            settings_record,
            totals,
            np.uint64(seed),
            episode_count,
        )
        return totals, rollout_states[0]

    @cached_property
    def _resolved_actions(self) -> Actions:
        aliases = self.planner.model.action_aliases
        return self.actions if aliases is None else aliases[np.arange(len(aliases)), self.actions].astype(np.uint8)

    def select_source_action(self, state: State, episode_step: int) -> int:
        """Return the index of a permitted action, in a state of the environment that the world models."""
        index = self.planner.source_state_indices.get(state)
        row = min(max(1, self.world.time_limit - episode_step), len(self.actions)) - 1
        return resolve_action(0 if index is None else int(self._resolved_actions[row, index]), state.permitted)

    def measure_rates(self) -> Vector:
        """Return the event rates of a test: in the source environment, if the world models one."""
        learning = self.planner.simulator.learning
        world = self.world
        if environment := world.source_environment:
            return environment.evaluate_policy(self.select_source_action, self.seed, int(learning["real_episodes"]))
        episode_count = int(
            learning["test_episodes"] if world.episodic else -(-learning["test_steps"] // world.time_limit)
        )
        totals, _ = self._run_episodes(self.seed, episode_count)
        return self.planner.convert_to_rates(totals, episode_count)[: len(world.events)]

    def trace_steps(self) -> Iterator[StepSnapshot]:
        """Yield the steps of episodes without end."""
        for episode in count():
            _, rollout_state = self._run_episodes(self.seed ^ episode, 1)
            actions = rollout_state.action_history[: rollout_state.episode_step].tolist()
            yield from trace_actions(self.planner.simulator, self.seed ^ episode, actions)
