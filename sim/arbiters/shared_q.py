"""Arbiters that use only the shared Q tables, and so need no training for a candidate.

Agent i has reward r_i, and is in state x_i. Q and V are at a reward of 1.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sim.arbiters.base import Arbiter, ArbiterState, Rounds, SharedState
from sim.arbiters.boltzmann import get_boltzmann_probabilities, sample_from_cdf, sample_gumbel_max
from sim.arbiters.q_learning import ZERO
from sim.jit.bit_ops import select_branchless
from sim.jit.vector_ops import Float, argmax, gather, load_vector, reduce_max, replace_element
from sim.model.dtypes import FieldTypes, RecordArray, Step, TableLayout
from sim.model.rng import RandomBits, bits_to_index, mix_bits


class TopQState(ArbiterState, Protocol):
    offsets: NDArray[np.float32]  # (agent_count,): -inf for an agent whose reward is 0, and otherwise 0


class NegotiatedState(ArbiterState, Protocol):
    enabled_agents: NDArray[np.uint32]  # (agent_count,): starts with the agents whose reward is not 0
    enabled_count: int
    bid: Float  # the loss with which the leader won this step's last round
    round_bits: RandomBits


class GreatestMassState(ArbiterState, Protocol):
    action_values: NDArray[np.float32]  # (action_count,): a buffer, so that a step allocates nothing


def select_top_q_action(
    arbiter_state: TopQState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> int:
    """Sample the action of the agent with the highest r_i V(x_i)."""
    values = load_vector(arbiter_state.rewards) * gather(shared_state.v, step.state_rows)
    step.leader = argmax(values + load_vector(arbiter_state.offsets))
    return sample_from_cdf(shared_state, step.state_rows[step.leader], random_bits)


def start_negotiation(
    arbiter_state: NegotiatedState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> None:
    """Give the lead to a random agent."""
    step.leader = arbiter_state.enabled_agents[bits_to_index(random_bits, arbiter_state.enabled_count)]
    arbiter_state.bid = ZERO
    arbiter_state.round_bits = random_bits


def run_negotiation_round(arbiter_state: NegotiatedState, shared_state: SharedState, step: Step) -> tuple[int, bool]:
    """Sample the leader's action a, and return it with whether the leader was outbid.

    The lead passes to the agent with the largest loss r_i (V(x_i) - Q(x_i, a)), if that exceeds the last bid.
    """
    leader = step.leader
    action = sample_from_cdf(shared_state, step.state_rows[leader], arbiter_state.round_bits)
    regrets = gather(shared_state.regret[action], step.state_rows)
    losses = replace_element(load_vector(arbiter_state.rewards) * regrets, leader, ZERO)
    is_outbid = bool(reduce_max(losses) > arbiter_state.bid)
    step.leader = select_branchless(is_outbid, argmax(losses), leader)
    arbiter_state.bid = reduce_max(losses)
    arbiter_state.round_bits = mix_bits(arbiter_state.round_bits)
    return action, is_outbid


def select_negotiated_action(
    arbiter_state: NegotiatedState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> int:
    """Return the action of the first leader that is not outbid."""
    start_negotiation(arbiter_state, shared_state, step, random_bits)
    while True:
        action, is_outbid = run_negotiation_round(arbiter_state, shared_state, step)
        if not is_outbid:
            return action


def select_greatest_mass_action(
    arbiter_state: GreatestMassState, shared_state: SharedState, step: Step, random_bits: RandomBits
) -> int:
    """Sample from the Boltzmann distribution of the sum over agents of r_i Q(x_i, a)."""
    for action in range(len(arbiter_state.action_values)):
        total = ZERO
        for agent in range(len(step.state_rows)):
            total += arbiter_state.rewards[agent] * shared_state.q[step.state_rows[agent], action]
        arbiter_state.action_values[action] = total
    return sample_gumbel_max(arbiter_state.action_values, np.float32(shared_state.temperature), random_bits)


def declare_top_q_fields(table_layout: TableLayout, dtype: type) -> FieldTypes:
    return {"offsets": (np.float32, (table_layout.table_count,))}


def initialize_offsets(
    arbiter_states: RecordArray, table_layout: TableLayout, learning: Mapping[str, float], rng: np.random.Generator
) -> None:
    arbiter_states["offsets"][arbiter_states["rewards"] == 0] = -np.inf


def declare_negotiated_fields(table_layout: TableLayout, dtype: type) -> FieldTypes:
    return {
        "enabled_agents": (np.uint32, (table_layout.table_count,)),
        "enabled_count": np.uint32,
        "bid": np.float32,
        "round_bits": np.uint64,
    }


def initialize_enabled_agents(
    arbiter_states: RecordArray, table_layout: TableLayout, learning: Mapping[str, float], rng: np.random.Generator
) -> None:
    arbiter_states["enabled_agents"] = np.argsort(arbiter_states["rewards"] == 0, axis=1, stable=True)
    arbiter_states["enabled_count"] = np.count_nonzero(arbiter_states["rewards"], axis=1)


def declare_greatest_mass_fields(table_layout: TableLayout, dtype: type) -> FieldTypes:
    return {"action_values": (np.float32, (table_layout.action_count,))}


TOP_Q = Arbiter[TopQState](
    name="top-q",
    summary="the agent with the highest expected return leads",
    act=select_top_q_action,
    shares_q=True,
    declare_fields=declare_top_q_fields,
    initialize=initialize_offsets,
    get_action_probabilities=get_boltzmann_probabilities,
)

NEGOTIATED = Arbiter[NegotiatedState](
    name="negotiated",
    summary="agents outbid each other with what they would lose",
    act=select_negotiated_action,
    rounds=Rounds(start=start_negotiation, run=run_negotiation_round),
    shares_q=True,
    declare_fields=declare_negotiated_fields,
    initialize=initialize_enabled_agents,
    get_action_probabilities=get_boltzmann_probabilities,
)

GREATEST_MASS = Arbiter[GreatestMassState](
    name="greatest-mass",
    summary="the action with the highest reward-weighted sum of Q",
    act=select_greatest_mass_action,
    shares_q=True,
    declare_fields=declare_greatest_mass_fields,
)
