"""A policy's Q and W tables as data frames, in the paper's notation and in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolve.core.arrays import FloatArray
from sim.engine.policy import Policy
from sim.support.errors import InputError
from sim.support.user_code import call_user_function, locate_function
from sim.support.validation import require_known

WHOLE_STATE_TABLE_NAME = "all"


def _get_table_names(policy: Policy) -> list[str]:
    return [WHOLE_STATE_TABLE_NAME] if policy.trial.simulator.arbiter.whole_state else list(policy.world.agents)


def _get_reward_scale(policy: Policy) -> float:
    return float(np.abs(policy.rewards).max()) if len(policy.rewards) else 1.0


def _get_q_scales(policy: Policy) -> FloatArray:
    """Return the factor that converts each table's stored Q to the units of the rewards."""
    simulator = policy.trial.simulator
    if simulator.arbiter.weights == "agents" and not simulator.arbiter.whole_state:
        return policy.rewards
    return np.full(simulator.table_layout.table_count, _get_reward_scale(policy))


def _describe_states(policy: Policy, rows: NDArray[np.intp]) -> pd.DataFrame:
    """Return the agent and the state of each of `rows` in the stacked tables."""
    layout = policy.trial.simulator.table_layout
    frames = []
    for index, name in enumerate(_get_table_names(policy)):
        offsets = rows - layout.first_rows[index]
        offsets = offsets[(offsets >= 0) & (offsets < layout.sizes[index])]
        shape = layout.shapes[index]
        states = np.transpose(np.unravel_index(offsets, shape)).tolist() if shape else [[]] * len(offsets)
        columns = {
            "agent": name,
            "state": [f"({','.join(map(str, state))})" for state in states],
            "words": [
                "; ".join(map(policy.world.describe_sense, layout.senses[index], state, strict=True))
                for state in states
            ],
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def create_w_table(policy: Policy) -> pd.DataFrame | None:
    """Return W in descending order. A state with no updates still has its random initial value."""
    w = policy.get_table("w")
    update_counts = policy.get_table("w_update_counts")
    if w is None or update_counts is None:
        return None
    rows = np.flatnonzero(np.isfinite(update_counts))  # an agent whose reward is 0 has no W
    table = _describe_states(policy, rows)
    table = table.assign(W=w[rows] * np.float64(_get_reward_scale(policy)), updates=update_counts[rows].astype(int))
    table.insert(0, "notation", "W" + table["agent"].map(policy.world.symbols) + table["state"])
    return table.sort_values("W", ascending=False, kind="stable", ignore_index=True)


def create_q_table(policy: Policy) -> pd.DataFrame | None:
    """Return Q with a column for each action. A whole-state table omits the states that were never updated."""
    q = policy.get_table("q")
    if q is None:
        return None
    simulator = policy.trial.simulator
    rows = np.arange(len(q))
    if simulator.arbiter.whole_state:
        rows = np.flatnonzero((q != q.dtype.type(simulator.learning["optimism"])).any(axis=1))
    table_indices = np.searchsorted(simulator.table_layout.first_rows, rows, "right") - 1
    values = q[rows] * _get_q_scales(policy)[table_indices, None].astype(q.dtype)
    columns = [f"Q {action}" for action in policy.world.actions]
    return pd.concat([_describe_states(policy, rows), pd.DataFrame(values, columns=columns)], axis=1)


def create_action_table(policy: Policy, agent: str, state: Sequence[int]) -> pd.DataFrame:
    """Return Q for each action in one state of one agent, and its probability if that agent leads.

    The probabilities are NaN if the arbiter declares none.
    """
    simulator = policy.trial.simulator
    stacked_q = policy.get_table("q")
    if stacked_q is None:
        raise InputError(f"arbiter {simulator.arbiter_name} has no Q table")
    table_names = _get_table_names(policy)
    require_known("agent", [agent], table_names)
    index = table_names.index(agent)
    layout = simulator.table_layout
    try:
        q = stacked_q[layout.first_rows[index] + np.ravel_multi_index(tuple(state), layout.shapes[index])]
    except ValueError, TypeError:
        sense_sizes = zip(layout.senses[index], layout.shapes[index], strict=True)
        ranges = ", ".join(f"{sense} 0-{size - 1}" for sense, size in sense_sizes)
        raise InputError(f"a state of {agent} must be an integer for each of {ranges}, not {state}") from None

    probabilities = np.full(len(q), np.nan)
    if get_probabilities := simulator.arbiter.get_action_probabilities:
        probabilities = call_user_function(get_probabilities, q.copy(), frozendict(simulator.learning))
        if np.shape(probabilities) != q.shape or not np.isclose(np.sum(probabilities), 1):
            raise InputError(
                f"{locate_function(get_probabilities)}: get_action_probabilities must return {len(q)} numbers whose "
                f"sum is 1, not {probabilities!r}"
            )
    scaled_q = q * _get_q_scales(policy)[index]
    return pd.DataFrame({"action": policy.world.actions, "Q": scaled_q, "unit Q": q, "probability": probabilities})
