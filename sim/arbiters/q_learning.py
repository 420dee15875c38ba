"""Q-learning (Watkins 1989) for all agents at once. Q is linear in the reward, so a table at 1 serves any reward.

A step goes from state x to state y by action a.
"""

from typing import Any, Protocol

import numpy as np

from sim.arbiters.base import Phase, SharedState, declare_action_table, declare_state_table
from sim.jit.bit_ops import count_trailing_zeros
from sim.jit.vector_ops import (
    Float,
    FloatArray,
    Rows,
    compare_less,
    gather,
    gather_column,
    load_elements,
    maximum,
    scatter,
    scatter_column,
)
from sim.model.dtypes import Index, Step, TableLayout
from sim.model.rng import RandomBits, bits_to_index

# A Python literal would widen float32 arithmetic to float64.
ZERO = np.float32(0)
ONE = np.float32(1)


class QTable(Protocol):
    q: FloatArray  # (row_count, action_count)
    visit_counts: FloatArray  # (row_count, action_count)


class QLearningState(QTable, Protocol):
    v: FloatArray  # (row_count,): the maximum of Q over actions


def find_max(values: FloatArray) -> Float:
    largest: Float = values[0]
    for index in range(1, len(values)):
        largest = values[index] if values[index] > largest else largest
    return largest


def get_discount(shared_state: SharedState, step: Step, table: FloatArray) -> Float:
    """Return gamma in the dtype of `table`, or 0 if the step terminated the episode. Truncation is not terminal."""
    return table.dtype.type(0) if step.terminated else table.dtype.type(shared_state.gamma)


def update_q_values(
    arbiter_state: QTable, shared_state: SharedState, rows: Rows, action: Index, targets: Any
) -> tuple[Any, Any]:
    """Set Q(x, a) += alpha (target - Q(x, a)) in one row or several, and return the old and the new values.

    If the setting `alpha` is 0, alpha is 1 / visits.
    """
    old_q = gather_column(arbiter_state.q, rows, action)
    if shared_state.alpha == 0:
        visit_counts = gather_column(arbiter_state.visit_counts, rows, action) + ONE
        scatter_column(arbiter_state.visit_counts, rows, action, visit_counts)
        new_q = old_q + ONE / visit_counts * (targets - old_q)
    else:
        new_q = old_q + arbiter_state.q.dtype.type(shared_state.alpha) * (targets - old_q)
    scatter_column(arbiter_state.q, rows, action, new_q)
    return old_q, new_q


def update_q(arbiter_state: QLearningState, shared_state: SharedState, step: Step) -> None:
    """Update every agent's Q(x, a) towards its unit reward + gamma V(y), and then its V(x)."""
    rows = step.state_rows
    gamma = get_discount(shared_state, step, arbiter_state.q)
    targets = load_elements(step.unit_rewards) + gamma * gather(arbiter_state.v, step.next_state_rows)
    old_v = gather(arbiter_state.v, rows)
    old_q, new_q = update_q_values(arbiter_state, shared_state, rows, step.action, targets)
    scatter(arbiter_state.v, rows, maximum(old_v, new_q))

    # Only an agent whose largest Q has fallen needs to search its row.
    agent_mask = compare_less(new_q, old_q) & ~compare_less(old_q, old_v)
    while agent_mask:
        row = rows[count_trailing_zeros(agent_mask)]
        arbiter_state.v[row] = find_max(arbiter_state.q[row])
        agent_mask &= agent_mask - np.uint64(1)


def select_random_action(arbiter_state: object, shared_state: SharedState, step: Step, random_bits: RandomBits) -> int:
    return bits_to_index(random_bits, shared_state.action_count)


def declare_q_learning_fields(table_layout: TableLayout, dtype: type) -> dict[str, Any]:
    """Return the fields of a QLearningState."""
    table = declare_action_table(table_layout, dtype)
    return {"q": table, "visit_counts": table, "v": declare_state_table(table_layout, dtype)}


SHARED_Q_PHASE = Phase[QLearningState](
    length_setting="q_steps", act=select_random_action, update=update_q, reads_events=False
)
