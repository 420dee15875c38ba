"""The simulation loop. It is compiled once for each combination of a world and an arbiter's phase."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.arbiters.base import Phase, Rounds
from sim.engine.world_functions import ARBITER_STREAM, build_world_functions, do_nothing, fill_zeros
from sim.jit.bit_ops import count_trailing_zeros
from sim.jit.vector_ops import accumulate, add_products, copy_elements
from sim.model.dtypes import RecordArray, RolloutState, TableLayout
from sim.model.rng import Seed, split_seed
from sim.model.world import Record


def accumulate_events(rollout_state: RolloutState) -> None:
    rollout_state.leader_counts[rollout_state.leader] += 1
    accumulate(rollout_state.event_totals, rollout_state.event_values)


def _add_products_by_element(
    totals: NDArray[np.uint32], values: NDArray[np.int32], indices: NDArray[np.int32], factors: NDArray[np.int32]
) -> None:
    for index in range(len(totals)):
        totals[index] += values[indices[index]] * factors[index]


@cache
def build_state_indexer(
    table_layout: TableLayout, is_lockstep: bool
) -> Callable[[RolloutState, NDArray[np.uint32]], None]:
    """Return a function that writes each table's row for the current senses to `rows`."""
    # A vector load waits for the stores of its elements to complete, which only the work of other lanes can hide.
    add_term = add_products if is_lockstep else _add_products_by_element
    first_rows = table_layout.first_rows.astype(np.uint32)
    sense_indices, strides = table_layout.compute_index_terms()
    term_count = len(strides)

    def index_state(rollout_state: RolloutState, rows: NDArray[np.uint32]) -> None:
        copy_elements(rows, first_rows)
        for term in range(term_count):
            add_term(rows, rollout_state.sense_values, sense_indices[term], strides[term])

    return index_state


def _build_round_loop(rounds: Rounds) -> Callable[[RecordArray, RecordArray, Record], None]:
    run_round = rounds.run

    def run_rounds(rollout_states: RecordArray, arbiter_states: RecordArray, shared_state: Record) -> None:
        """Set the action of each running lane. Bit i of a mask is set if lane i needs another round."""
        next_mask = np.uint64(0)
        for lane in range(len(rollout_states)):
            next_mask |= np.uint64(not rollout_states[lane].is_waiting) << np.uint64(lane)
        while next_mask:
            mask = next_mask
            while mask:
                lane = count_trailing_zeros(mask)
                mask &= mask - np.uint64(1)
                rollout_state = rollout_states[lane]
                rollout_state.action, is_repeated = run_round(arbiter_states[lane], shared_state, rollout_state.step)
                next_mask ^= np.uint64(not is_repeated) << np.uint64(lane)

    return run_rounds


class RolloutArguments(NamedTuple):
    """The arguments of the loop that `build_rollout` returns."""

    rollout_states: RecordArray
    arbiter_states: RecordArray
    shared_record: RecordArray
    scenes: RecordArray
    settings_record: RecordArray
    seed: Seed
    step_limit: int
    first_step: int = 0


@cache
def build_rollout(
    table_layout: TableLayout,
    phase: Phase,
    *,
    is_checked: bool,
    counts_events: bool,
    is_lockstep: bool,
    is_interpreted: bool = False,
) -> Callable[..., None]:
    """Return the loop of `phase` in the world of `table_layout`. The compiler treats closure values as constants.

    Args:
        table_layout: The arbiter's tables.
        phase: The functions that select actions and learn.
        is_checked: Whether the world's outputs are validated at every step.
        counts_events: Whether events and leaders are accumulated.
        is_lockstep: Whether the loop accepts more than one candidate.
        is_interpreted: Whether it will run in the interpreter, where each store is validated too.
    """
    world = table_layout.world
    world_functions = build_world_functions(world, is_checked, is_interpreted=is_interpreted)
    reset_episode = world_functions.reset_episode
    step_episode = world_functions.step_episode
    select_baseline_action = world_functions.select_baseline_action
    index_state = build_state_indexer(table_layout, is_lockstep)
    has_rounds = phase.rounds is not None
    act = do_nothing if has_rounds else phase.act or do_nothing
    start_rounds = phase.rounds.start if phase.rounds else do_nothing
    run_rounds = _build_round_loop(phase.rounds) if phase.rounds else do_nothing
    update = phase.update or do_nothing
    uses_baseline = phase.act is None
    is_learning = phase.update is not None
    reads_events = counts_events or phase.reads_events
    is_episodic = world.episodic
    time_limit = world.time_limit

    def is_running(rollout_state: RolloutState) -> bool:
        return not (is_episodic and rollout_state.is_waiting)

    def update_waiting(rollout_state: RolloutState, step_limit: int) -> bool:
        """Set and return whether the lane's episode has terminated or reached `step_limit`."""
        is_at_limit = rollout_state.completed_steps + rollout_state.episode_step >= step_limit
        rollout_state.is_waiting = is_at_limit | rollout_state.terminated
        return rollout_state.is_waiting

    def run_rollout(
        rollout_states: RecordArray,
        arbiter_states: RecordArray,
        shared_record: RecordArray,
        scenes: RecordArray,
        settings_record: RecordArray,
        seed: Seed,
        step_limit: int,
        first_step: int,
    ) -> None:
        """Run one episode in each scene, or until each candidate has completed `step_limit` steps.

        Each candidate has a lane. The lanes run each stage of a step together, so that the processor overlaps their
        work and predicts the branches that they share. A lane whose episode ends early waits for the others.
        If `first_step` is not 0, there is one scene, whose episode continues from that step.
        """
        shared_state = shared_record[0]
        settings = settings_record[0]
        lanes = range(len(rollout_states) if is_lockstep else 1)
        for scene_index in range(len(scenes)):
            scene = scenes[scene_index]
            episode_seed = split_seed(seed, rollout_states[0].completed_episodes)
            arbiter_seed = split_seed(episode_seed, ARBITER_STREAM)
            running_count = 0
            for lane in lanes:
                rollout_state = rollout_states[lane]
                if first_step == 0:
                    reset_episode(rollout_state, scene, settings, episode_seed)
                    index_state(rollout_state, rollout_state.state_rows)
                running_count += not update_waiting(rollout_state, step_limit)

            for episode_step in range(first_step, time_limit):
                if running_count == 0:
                    break
                random_bits = split_seed(arbiter_seed, episode_step)
                for lane in lanes:
                    rollout_state = rollout_states[lane]
                    if is_running(rollout_state):
                        if uses_baseline:
                            rollout_state.action = select_baseline_action(rollout_state, scene, settings)
                        elif has_rounds:
                            start_rounds(arbiter_states[lane], shared_state, rollout_state.step, random_bits)
                        else:
                            rollout_state.action = act(
                                arbiter_states[lane], shared_state, rollout_state.step, random_bits
                            )
                if has_rounds:
                    run_rounds(rollout_states, arbiter_states, shared_state)
                for lane in lanes:
                    rollout_state = rollout_states[lane]
                    if is_running(rollout_state):
                        step_episode(rollout_state, scene, settings)
                        # Overwriting unused outputs lets the compiler remove the code that computes them.
                        if not reads_events:
                            fill_zeros(rollout_state.event_values)
                        if not is_learning:
                            fill_zeros(rollout_state.unit_rewards)
                for lane in lanes:
                    rollout_state = rollout_states[lane]
                    if is_running(rollout_state):
                        rows = rollout_state.next_state_rows if is_learning else rollout_state.state_rows
                        index_state(rollout_state, rows)
                        if counts_events:
                            accumulate_events(rollout_state)
                for lane in lanes:
                    rollout_state = rollout_states[lane]
                    if is_running(rollout_state):
                        if is_learning:
                            update(arbiter_states[lane], shared_state, rollout_state.step)
                            copy_elements(rollout_state.state_rows, rollout_state.next_state_rows)
                        if is_episodic:
                            running_count -= update_waiting(rollout_state, step_limit)
                if not is_episodic and update_waiting(rollout_states[0], step_limit):  # all lanes are at one step
                    break

            is_complete = True
            for lane in lanes:
                rollout_states[lane].completed_steps += rollout_states[lane].episode_step
                rollout_states[lane].completed_episodes += 1
                is_complete &= rollout_states[lane].completed_steps >= step_limit
            if is_complete:
                return

    return run_rollout
