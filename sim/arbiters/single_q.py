"""One Q-learner over the whole state, with epsilon-greedy exploration."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sim.arbiters.base import Arbiter, ArbiterState, Phase, SharedState, declare_state_table
from sim.arbiters.q_learning import ZERO, QTable, find_max, get_discount, update_q_values
from sim.jit.bit_ops import mark_unlikely, select_branchless
from sim.jit.vector_ops import FloatArray
from sim.model.dtypes import RecordArray, Step, TableLayout
from sim.model.rng import RandomBits, bits_to_float, bits_to_index

ANNEALING_FRACTION = 0.5  # of the training, over which epsilon falls from 1 to its setting


class SingleQState(ArbiterState, QTable, Protocol):
    """The rewards, and one Q table.

    A training visits few of the combinations of all senses, so `q` and `visit_counts` hold rows in the order of their
    first update. The memory after them is never touched. Index 0 is the row of every state without an update.
    """

    row_indices: NDArray[np.uint32]  # (row_count,): each state's index in the tables
    last_row_index: int


def get_q_row(arbiter_state: SingleQState, row: np.uint32) -> FloatArray:
    q_row: FloatArray = arbiter_state.q[arbiter_state.row_indices[row]]
    return q_row


def allocate_row(arbiter_state: SingleQState, row: np.uint32) -> np.uint32:
    """Return the index at which `row` can be updated. New rows are too frequent and irregular for a branch."""
    is_new = arbiter_state.row_indices[row] == 0
    arbiter_state.last_row_index += is_new
    index = np.uint32(select_branchless(is_new, arbiter_state.last_row_index, arbiter_state.row_indices[row]))
    arbiter_state.row_indices[row] = index
    initial_q = arbiter_state.q[0, 0]
    if mark_unlikely(initial_q != 0) and is_new:  # untouched memory is already 0
        for action in range(arbiter_state.q.shape[1]):
            arbiter_state.q[index, action] = initial_q
    return index


def sample_epsilon_greedy(q: FloatArray, epsilon: float, random_bits: RandomBits) -> int:
    """Return a random action with probability `epsilon`, and otherwise a greedy one."""
    random_action = bits_to_index(random_bits, len(q))
    best_action = random_action  # so that ties do not always go to the first action
    best_value = q[random_action]
    for action in range(len(q)):
        value = q[action]
        best_action = select_branchless(value > best_value, action, best_action)
        best_value = value if value > best_value else best_value
    return select_branchless(bits_to_float(random_bits) < epsilon, random_action, best_action)


def get_epsilon_greedy_probabilities(q: NDArray[Any], learning: Mapping[str, float]) -> NDArray[np.float64]:
    """Return the distribution of `sample_epsilon_greedy`. A greedy random action stays, and others go to the first."""
    is_greedy = q == q.max()
    greedy_probabilities = is_greedy / len(q)
    greedy_probabilities[is_greedy.argmax()] += 1 - is_greedy.mean()
    return np.asarray(learning["epsilon"] / len(q) + (1 - learning["epsilon"]) * greedy_probabilities)


def select_annealed_action(
    arbiter_state: SingleQState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> int:
    """Act with an epsilon that falls linearly from 1 to its setting."""
    elapsed_steps = step.completed_steps + step.episode_step
    remaining_fraction = max(0.0, 1 - elapsed_steps / (ANNEALING_FRACTION * shared_state.train_steps))
    epsilon = shared_state.epsilon + remaining_fraction * (1 - shared_state.epsilon)
    return sample_epsilon_greedy(get_q_row(arbiter_state, step.state_rows[0]), epsilon, random_bits)


def select_test_action(
    arbiter_state: SingleQState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> int:
    return sample_epsilon_greedy(get_q_row(arbiter_state, step.state_rows[0]), shared_state.epsilon, random_bits)


def update_from_amounts(
    arbiter_state: SingleQState, shared_state: SharedState, step: Step, amounts: NDArray[Any]
) -> None:
    """Update Q(x, a) towards dot(rewards, amounts) + gamma max_b Q(y, b)."""
    reward = ZERO
    for index in range(len(amounts)):
        reward += arbiter_state.rewards[index] * np.float32(amounts[index])
    gamma = get_discount(shared_state, step, arbiter_state.q)
    target = reward + gamma * find_max(get_q_row(arbiter_state, step.next_state_rows[0]))
    update_q_values(arbiter_state, shared_state, allocate_row(arbiter_state, step.state_rows[0]), step.action, target)


def update_from_rewards(arbiter_state: SingleQState, shared_state: SharedState, step: Step) -> None:
    update_from_amounts(arbiter_state, shared_state, step, step.unit_rewards)


def update_from_events(arbiter_state: SingleQState, shared_state: SharedState, step: Step) -> None:
    update_from_amounts(arbiter_state, shared_state, step, step.event_values)


def declare_single_q_fields(table_layout: TableLayout, dtype: type) -> dict[str, Any]:
    table = (dtype, (1 + table_layout.row_count, table_layout.action_count))
    return {
        "last_row_index": np.uint32,
        "row_indices": declare_state_table(table_layout, np.uint32),
        "q": table,
        "visit_counts": table,
    }


def initialize_q(
    arbiter_states: RecordArray, table_layout: TableLayout, learning: Mapping[str, float], rng: np.random.Generator
) -> None:
    arbiter_states["q"][:, 0] = np.float32(learning["optimism"])  # the same initial value in a table of either dtype


SINGLE_Q = Arbiter[SingleQState](
    name="single-q",
    summary="one Q-learner over the whole state, paid the weighted sum of the rewards",
    training=Phase(act=select_annealed_action, update=update_from_rewards, reads_events=False),
    act=select_test_action,
    allows_negative_rewards=True,
    whole_state=True,
    has_sparse_tables=True,
    declare_fields=declare_single_q_fields,
    initialize=initialize_q,
    get_action_probabilities=get_epsilon_greedy_probabilities,
)

MONOLITHIC = replace(
    SINGLE_Q,
    name="monolithic",
    summary="one Q-learner over the whole state, paid the fitness function's points",
    training=Phase(act=select_annealed_action, update=update_from_events),
    weights="events",
)
