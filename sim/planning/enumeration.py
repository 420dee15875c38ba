"""The model of a compiled world: a breadth-first search that runs `step` for every outcome of its random draws."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.engine.simulator import Simulator
from sim.engine.world_functions import build_world_functions, clear_step_outputs, create_game, do_nothing, fill_zeros
from sim.jit.kernel import get_kernel
from sim.model.dtypes import RecordArray, build_rollout_dtype, build_scene_buffer_dtype
from sim.model.rng import split_seed
from sim.model.scripted_rng import SCRIPTED_RNG_DTYPE, advance_script
from sim.model.world import World
from sim.planning.model import MAX_STATE_COUNT, Model, PlanningLimitError
from sim.planning.state_table import EMPTY_SLOT, StateTable, find_slot, load_key, store_key
from sim.support.errors import CompileError

MAX_KEY_BYTES = 1024
MAX_TRANSITION_COUNT = 30_000_000
MAX_AMOUNT_COUNT = 50_000_000
MAX_SIMULATED_STEPS = 300_000_000
MAX_OUTCOME_COUNT = 1024  # of one step. A step with more, or with a call of `uniform`, is sampled
SAMPLE_COUNT = 256
START_FACTOR = 64  # multiplies those two counts for `reset`

# Indices into `Tables.counts`.
STATE_COUNT, TRANSITION_COUNT, STEP_COUNT, SAMPLED_ROW_COUNT = range(4)
COMPLETE, NEEDS_SAMPLING, TOO_MANY_STATES, TOO_MANY_TRANSITIONS = range(4)


class Tables(NamedTuple):
    """Row 0 is the start of an episode, and row `1 + pair` is a step."""

    keys: NDArray[np.uint8]
    slots: NDArray[np.int32]
    counts: NDArray[np.int64]
    offsets: NDArray[np.int64]
    next_states: NDArray[np.int32]
    probabilities: NDArray[np.float64]
    amounts: NDArray[np.float64]
    max_amounts: NDArray[np.float64]
    last_transitions: NDArray[np.int64]  # for each state, the latest transition into it


def _add_amount(tables: Tables, row: int, column: int, amount: float, probability: float) -> None:
    tables.amounts[row, column] += probability * amount
    tables.max_amounts[column] = max(tables.max_amounts[column], abs(amount))


def _record_outcome(tables: Tables, row: int, rollout_state: Any, scene: Any, probability: float) -> int:
    event_count = len(rollout_state.event_values)
    for event in range(event_count):
        _add_amount(tables, row, event, float(rollout_state.event_values[event]), probability)
    for agent in range(len(rollout_state.unit_rewards)):
        _add_amount(tables, row, event_count + agent, float(rollout_state.unit_rewards[agent]), probability)
    _add_amount(tables, row, tables.amounts.shape[1] - 1, 1.0, probability)
    if rollout_state.terminated:
        return COMPLETE

    counts = tables.counts
    slot = find_slot(tables.keys, tables.slots, rollout_state, scene)
    if tables.slots[slot] == EMPTY_SLOT:
        if counts[STATE_COUNT] == len(tables.last_transitions):
            return TOO_MANY_STATES
        store_key(tables.keys, counts[STATE_COUNT], rollout_state, scene)
        tables.slots[slot] = counts[STATE_COUNT]
        counts[STATE_COUNT] += 1
    state = tables.slots[slot]
    transition = tables.last_transitions[state]
    if not tables.offsets[row] <= transition < counts[TRANSITION_COUNT] or tables.next_states[transition] != state:
        transition = counts[TRANSITION_COUNT]
        if transition == len(tables.next_states):
            return TOO_MANY_TRANSITIONS
        counts[TRANSITION_COUNT] += 1
        tables.last_transitions[state] = transition
        tables.next_states[transition] = state
        tables.probabilities[transition] = 0
    tables.probabilities[transition] += probability
    return COMPLETE


@cache
def _build_search(world: World, is_checked: bool) -> Callable[..., int]:
    step_episode = build_world_functions(world, is_checked, is_interpreted=False).step_episode
    prepare = world.prepare or do_nothing
    reset = world.reset
    action_count = len(world.actions)
    time_limit = world.time_limit

    def simulate_row(tables: Tables, row: int, rollout_state: Any, scene: Any, settings: Any) -> None:
        rollout_state.episode_step = 0
        rollout_state.terminated = False
        if row:
            load_key(tables.keys, (row - 1) // action_count, rollout_state, scene)
            rollout_state.action = (row - 1) % action_count
            step_episode(rollout_state, scene.named, settings)
        else:
            fill_zeros(scene.data_bytes)
            fill_zeros(rollout_state.state_bytes)
            fill_zeros(rollout_state.sense_values)
            prepare(scene.named, settings, rollout_state.rng)
            reset(create_game(rollout_state, scene.named, settings, rollout_state.rng))
            clear_step_outputs(rollout_state)

    def expand_row(tables: Tables, row: int, rollout_state: Any, scene: Any, settings: Any, is_sampled: bool) -> int:
        dice = rollout_state.rng
        factor = 1 if row else START_FACTOR
        dice.sample_count = factor * SAMPLE_COUNT * is_sampled
        dice.script_length = 0
        tables.counts[TRANSITION_COUNT] = tables.offsets[row]
        for column in range(tables.amounts.shape[1]):
            tables.amounts[row, column] = 0
        for outcome in range(factor * MAX_OUTCOME_COUNT):
            seed = split_seed(np.uint64(0), outcome)  # the same in every row, so that noise favours no action
            dice.counter = seed
            dice.draw_count = 0
            dice.sample_index = outcome
            dice.probability = 1 / dice.sample_count if is_sampled else 1.0
            simulate_row(tables, row, rollout_state, scene, settings)
            tables.counts[STEP_COUNT] += 1
            if dice.counter != seed and not is_sampled:
                break
            status = _record_outcome(tables, row, rollout_state, scene, dice.probability)
            has_next = outcome + 1 < dice.sample_count if is_sampled else advance_script(dice)
            if status != COMPLETE or not has_next:
                return status
        return NEEDS_SAMPLING

    def search_states(
        tables: Tables, rollout_states: RecordArray, scenes: RecordArray, settings_record: RecordArray
    ) -> int:
        counts = tables.counts
        row = 0
        for _ in range(time_limit + 1):  # a state that is first reached at the time limit is never acted in
            end_row = 1 + counts[STATE_COUNT] * action_count
            while row < end_row:
                status = NEEDS_SAMPLING
                for attempt in range(2):
                    if status == NEEDS_SAMPLING:
                        counts[SAMPLED_ROW_COUNT] += attempt
                        status = expand_row(tables, row, rollout_states[0], scenes[0], settings_record[0], attempt > 0)
                if status != COMPLETE or counts[STEP_COUNT] > MAX_SIMULATED_STEPS:
                    return max(status, TOO_MANY_STATES) if status else TOO_MANY_TRANSITIONS
                if row == 0 and counts[SAMPLED_ROW_COUNT] and 2 * counts[STATE_COUNT] > START_FACTOR * SAMPLE_COUNT:
                    return TOO_MANY_STATES  # most of the start states are missing
                row += 1
                tables.offsets[row] = counts[TRANSITION_COUNT]
        return COMPLETE

    return search_states


def enumerate_world(simulator: Simulator) -> tuple[Model, StateTable]:
    """Return the model of the simulator's world, and the index of each of its states.

    Raises:
        PlanningLimitError: If the model would be too large, or `step` fails in a reachable state.
    """
    world = simulator.world
    rollout_states = np.zeros(1, build_rollout_dtype(world, 1, SCRIPTED_RNG_DTYPE))
    scenes = np.zeros(1, build_scene_buffer_dtype(world))
    key_size = scenes.itemsize + rollout_states["state_bytes"].nbytes + rollout_states["sense_values"].nbytes
    if key_size > MAX_KEY_BYTES:
        raise PlanningLimitError(f"a state has {key_size:,} bytes, and the planner's limit is {MAX_KEY_BYTES:,}")

    action_count = len(world.actions)
    column_count = len(world.events) + len(world.agents) + 1
    capacity = min(MAX_STATE_COUNT, MAX_AMOUNT_COUNT // (action_count * column_count))
    state_table = StateTable.create(capacity, key_size)
    tables = Tables(
        *state_table,
        counts=np.zeros(4, np.int64),
        offsets=np.zeros(capacity * action_count + 2, np.int64),
        next_states=np.zeros(MAX_TRANSITION_COUNT, np.int32),
        probabilities=np.zeros(MAX_TRANSITION_COUNT),
        amounts=np.zeros((capacity * action_count + 1, column_count)),
        max_amounts=np.zeros(column_count),
        last_transitions=np.zeros(capacity, np.int64),
    )
    kernel = get_kernel(_build_search(world, simulator.is_checked), simulator.settings_record.dtype)
    try:
        status = kernel(tables, rollout_states, scenes, simulator.settings_record)
    except (ArithmeticError, LookupError, ValueError, AssertionError, CompileError) as error:
        raise PlanningLimitError(f"the enumeration of the world's states raised {type(error).__name__}") from error
    if status == TOO_MANY_STATES:
        raise PlanningLimitError(f"the world's reachable states exceed the planner's limit of {capacity:,}")
    if status == TOO_MANY_TRANSITIONS:
        raise PlanningLimitError("the world's steps have more random outcomes than the planner's limit")

    state_count = int(tables.counts[STATE_COUNT])
    end_row = 1 + state_count * action_count
    starts = slice(tables.offsets[1])
    model = Model(
        action_count=action_count,
        time_limit=world.time_limit,
        offsets=np.maximum.accumulate(tables.offsets[1 : end_row + 1]),
        next_states=tables.next_states[: tables.counts[TRANSITION_COUNT]],
        probabilities=tables.probabilities[: tables.counts[TRANSITION_COUNT]],
        amounts=tables.amounts[1:end_row],
        max_amounts=tables.max_amounts,
        start_probabilities=np.bincount(tables.next_states[starts], tables.probabilities[starts], state_count),
        is_exact=not tables.counts[SAMPLED_ROW_COUNT],
    )
    return model, state_table
