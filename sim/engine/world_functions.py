"""A world's functions, adapted to the records of a rollout and wrapped in its checks."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.model.dtypes import RecordArray, RolloutState
from sim.model.rng import RngState, Seed, split_seed
from sim.model.validating_records import wrap_world_functions
from sim.model.world import Game, Record, World
from sim.support.validation import MAX_MAGNITUDE
lazy from sim.jit.compiler import is_jit_disabled

# The independent random streams of an episode.
SCENE_STREAM, WORLD_STREAM, BASELINE_STREAM, ARBITER_STREAM = range(4)
_MAX_AMOUNT = float(MAX_MAGNITUDE)


def create_game(rollout_state: RolloutState, scene: Record, settings: Record, rng: RngState) -> Game:
    """Return the view of `rollout_state` that a world's functions receive."""
    return Game(
        state=rollout_state.state,
        senses=rollout_state.senses,
        paid=rollout_state.paid,
        events=rollout_state.events,
        settings=settings,
        scene=scene,
        dice=rng,
        arrays=rollout_state.arrays,
    )


def do_nothing(*arguments: Any) -> int:
    """Replace an absent function, since numba also compiles calls that are never executed."""
    return 0


def fill_zeros(values: NDArray[Any]) -> None:
    for index in range(len(values)):
        values[index] = 0


def clear_step_outputs(rollout_state: RolloutState) -> None:
    fill_zeros(rollout_state.unit_rewards)
    fill_zeros(rollout_state.event_values)


class WorldFunctions(NamedTuple):
    """A world's functions, adapted to a RolloutState."""

    prepare_scenes: Callable[[RecordArray, RecordArray, RecordArray, Seed, int], None]
    reset_episode: Callable[[RolloutState, Record, Record, Seed], None]
    step_episode: Callable[[RolloutState, Record, Record], None]
    select_baseline_action: Callable[[RolloutState, Record, Record], int]


@cache
def build_world_functions(world: World, is_checked: bool, *, is_interpreted: bool) -> WorldFunctions:
    """Return the world's adapted functions.

    If `is_checked`, they validate their outputs at every step. If also `is_interpreted`, they validate each store.
    """
    prepare = world.prepare or do_nothing
    reset = world.reset
    step = world.step
    baseline = world.baseline or do_nothing
    if is_checked and (is_interpreted or is_jit_disabled()):
        prepare, reset, step, checked_baseline = wrap_world_functions(world)
        baseline = checked_baseline if is_interpreted else baseline
    sense_sizes = np.array(list(world.sense_sizes.values()))
    action_count = len(world.actions)
    is_episodic = world.episodic
    clears_state = world.clear_state
    pays_events = world.pays_events

    def check_outputs(rollout_state: RolloutState) -> None:
        is_valid = is_episodic or not rollout_state.terminated
        for sense in range(len(sense_sizes)):
            value = rollout_state.sense_values[sense]
            is_valid &= (value >= 0) & (value < sense_sizes[sense])
        for agent in range(len(rollout_state.unit_rewards)):
            is_valid &= abs(rollout_state.unit_rewards[agent]) <= _MAX_AMOUNT
        for event in range(len(rollout_state.event_values)):
            is_valid &= abs(rollout_state.event_values[event]) <= _MAX_AMOUNT
        if not is_valid:  # `diagnosis` replays the episode to find the field and its value
            raise ValueError("a sense, reward or event is out of range, or a world that is not episodic terminated")

    def prepare_scenes(
        scenes: RecordArray, settings: RecordArray, rngs: RecordArray, seed: Seed, first_episode: int
    ) -> None:
        for index in range(len(scenes)):
            rngs[0].counter = split_seed(split_seed(seed, first_episode + index), SCENE_STREAM)
            prepare(scenes[index], settings[0], rngs[0])

    def reset_episode(rollout_state: RolloutState, scene: Record, settings: Record, episode_seed: Seed) -> None:
        if clears_state:
            fill_zeros(rollout_state.state_bytes)
        fill_zeros(rollout_state.sense_values)
        rollout_state.episode_step = 0
        rollout_state.terminated = False
        rollout_state.rng.counter = split_seed(episode_seed, WORLD_STREAM)
        rollout_state.baseline_rng.counter = split_seed(episode_seed, BASELINE_STREAM)
        reset(create_game(rollout_state, scene, settings, rollout_state.rng))
        clear_step_outputs(rollout_state)
        if is_checked:
            check_outputs(rollout_state)

    def step_episode(rollout_state: RolloutState, scene: Record, settings: Record) -> None:
        if is_checked:
            rollout_state.action_history[rollout_state.episode_step] = rollout_state.action
        rollout_state.episode_step += 1
        clear_step_outputs(rollout_state)
        game = create_game(rollout_state, scene, settings, rollout_state.rng)
        terminated = step(game, int(np.int64(rollout_state.action)))
        if pays_events:
            for event in range(len(rollout_state.unit_rewards)):
                rollout_state.unit_rewards[event] = rollout_state.event_values[event]
        if is_episodic or is_checked:
            rollout_state.terminated = terminated is not None and bool(terminated)
        if is_checked:
            check_outputs(rollout_state)

    def select_baseline_action(rollout_state: RolloutState, scene: Record, settings: Record) -> int:
        action = baseline(create_game(rollout_state, scene, settings, rollout_state.baseline_rng))
        if is_checked and not (0 <= action < action_count and action == int(action)):
            raise ValueError("baseline must return an index into the world's actions")
        return action

    return WorldFunctions(
        prepare_scenes=prepare_scenes,
        reset_episode=reset_episode,
        step_episode=step_episode,
        select_baseline_action=select_baseline_action,
    )
