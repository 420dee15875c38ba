"""W-learning (Humphrys 1996, section 3). W(x) is an agent's mean loss in state x when another agent leads.

The agent with the highest W(x) leads. An agent has reward r, and a step takes it from state x to state y.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from sim.arbiters.base import Arbiter, ArbiterState, Phase, SharedState, declare_state_table
from sim.arbiters.boltzmann import get_boltzmann_probabilities, sample_from_cdf, sample_gumbel_max
from sim.arbiters.q_learning import ONE, QLearningState, declare_q_learning_fields, get_discount, update_q
from sim.jit.bit_ops import mark_unlikely
from sim.jit.vector_ops import FloatArray, argmax, gather, load_vector, replace_element, scatter, store_vector
from sim.model.dtypes import RecordArray, Step, TableLayout
from sim.model.rng import RandomBits, bits_to_float, bits_to_index
from sim.model.settings import Setting


class WState(ArbiterState, Protocol):
    current_w: FloatArray  # (agent_count,): each agent's W(x) in this step
    predicted_returns: FloatArray  # (agent_count,): what each agent expects if it leads, at a reward of 1
    w: FloatArray  # (row_count,)
    w_update_counts: FloatArray  # (row_count,)


class OnlineWState(WState, QLearningState, Protocol):
    """A candidate's own Q and W."""


class OnlineSharedState(SharedState, Protocol):
    random_fraction: float


def select_leader(arbiter_state: WState, step: Step) -> int:
    """Make the first agent with the highest W(x) the leader, and return its row."""
    current_w = gather(arbiter_state.w, step.state_rows)
    store_vector(arbiter_state.current_w, current_w)
    step.leader = argmax(current_w)
    return int(step.state_rows[step.leader])


def update_w_values(arbiter_state: WState, shared_state: SharedState, step: Step, next_values: FloatArray) -> None:
    """For all agents but the leader, set W(x) += (loss - W(x)) / (the number of updates of x).

    The loss is r (predicted return - unit reward - gamma V(y)), and `next_values` is each agent's V(y).
    """
    gamma = get_discount(shared_state, step, arbiter_state.w)
    predicted_returns = load_vector(arbiter_state.predicted_returns)
    unit_losses = predicted_returns - load_vector(step.unit_rewards) - gamma * next_values
    losses = load_vector(arbiter_state.rewards) * unit_losses

    w = load_vector(arbiter_state.current_w)
    counts = gather(arbiter_state.w_update_counts, step.state_rows)
    leader = step.leader
    scatter(arbiter_state.w_update_counts, step.state_rows, replace_element(counts + ONE, leader, counts))
    scatter(arbiter_state.w, step.state_rows, replace_element(w + (losses - w) / (counts + ONE), leader, w))


def select_action_by_w(arbiter_state: WState, shared_state: SharedState, step: Step, random_bits: RandomBits) -> int:
    """Sample the leader's action from the shared Q."""
    return sample_from_cdf(shared_state, select_leader(arbiter_state, step), random_bits)


def update_w(arbiter_state: WState, shared_state: SharedState, step: Step) -> None:
    """Update W from the shared Q. An agent's predicted return is V(x), which is the previous step's V(y)."""
    if mark_unlikely(step.episode_step == 1):
        store_vector(arbiter_state.predicted_returns, gather(shared_state.v, step.state_rows))
    next_values = gather(shared_state.v, step.next_state_rows)
    update_w_values(arbiter_state, shared_state, step, next_values)
    store_vector(arbiter_state.predicted_returns, next_values)


def select_training_action(
    arbiter_state: OnlineWState, shared_state: OnlineSharedState, step: Step, random_bits: RandomBits
) -> int:
    """Explore with no leader, or sample the leader's action at a temperature that falls linearly.

    The probability of exploring is 1 for the first `random_fraction` of the training, and then falls linearly to 0.
    """
    remaining_fraction = 1 - (step.completed_steps + step.episode_step) / shared_state.train_steps
    if bits_to_float(random_bits) * (1 - shared_state.random_fraction) < remaining_fraction:
        step.leader = len(step.state_rows)
        return bits_to_index(random_bits, shared_state.action_count)
    temperature_range = shared_state.start_temperature - shared_state.temperature
    temperature = np.float32(shared_state.temperature + remaining_fraction * temperature_range)
    return sample_gumbel_max(arbiter_state.q[select_leader(arbiter_state, step)], temperature, random_bits)


def select_test_action(
    arbiter_state: OnlineWState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> int:
    """Sample the leader's action from the candidate's own Q, at the final temperature."""
    row = select_leader(arbiter_state, step)
    return sample_gumbel_max(arbiter_state.q[row], np.float32(shared_state.temperature), random_bits)


def update_q_and_w(arbiter_state: OnlineWState, shared_state: SharedState, step: Step) -> None:
    """Update W if the step had a leader, with V(x) as the predicted return, and then Q."""
    if step.leader < len(step.state_rows):
        store_vector(arbiter_state.predicted_returns, gather(arbiter_state.v, step.state_rows))
        update_w_values(arbiter_state, shared_state, step, gather(arbiter_state.v, step.next_state_rows))
    update_q(arbiter_state, shared_state, step)


def declare_w_fields(table_layout: TableLayout, dtype: type) -> dict[str, Any]:
    """Return the fields of a WState."""
    return {
        "current_w": (dtype, (table_layout.table_count,)),
        "predicted_returns": (dtype, (table_layout.table_count,)),
        "w": declare_state_table(table_layout, dtype),
        "w_update_counts": declare_state_table(table_layout, dtype),
    }


def declare_online_fields(table_layout: TableLayout, dtype: type) -> dict[str, Any]:
    """Return the fields of an OnlineWState."""
    return declare_w_fields(table_layout, dtype) | declare_q_learning_fields(table_layout, dtype)


def initialize_w(
    arbiter_states: RecordArray, table_layout: TableLayout, learning: Mapping[str, float], rng: np.random.Generator
) -> None:
    """Sample each W(x) uniformly from (-0.01 r, 0). Disable the agents whose r is 0."""
    row_rewards = np.repeat(arbiter_states["rewards"], table_layout.sizes, axis=1)
    arbiter_states["w"] = row_rewards * rng.uniform(-0.01, 0, table_layout.row_count)
    # The lowest W never leads, and an infinite count makes its step size 0, so the rollout needs no test.
    is_disabled = row_rewards == 0
    arbiter_states["w"][is_disabled] = np.finfo(arbiter_states["w"].dtype).min
    arbiter_states["w_update_counts"][is_disabled] = np.inf


W_LEARNING = Arbiter[WState](
    name="w-learning",
    summary="the agent that has lost most by not being obeyed leads",
    training=Phase(
        length_setting="w_steps", act=select_action_by_w, update=update_w, reads_events=False, has_learning_curve=False
    ),
    act=select_action_by_w,
    shares_q=True,
    declare_fields=declare_w_fields,
    initialize=initialize_w,
    get_action_probabilities=get_boltzmann_probabilities,
)

W_LEARNING_ONLINE = Arbiter[OnlineWState](
    name="w-learning-online",
    summary="W-learning, with Q and W learnt together for each candidate",
    training=Phase(act=select_training_action, update=update_q_and_w, reads_events=False),
    act=select_test_action,
    settings={"random_fraction": Setting(0.5, 0, 1, "the fraction of the training in which every action is random")},
    declare_fields=declare_online_fields,
    initialize=initialize_w,
    get_action_probabilities=get_boltzmann_probabilities,
    version=2,
)
