"""Least regret: prefer the action whose largest loss to any agent is smallest.

python -m evolve --arbiter examples/least_regret.py
"""

import numpy as np

from sim import Arbiter, Setting, sample_boltzmann


def select_action(arbiter_state, shared_state, step, random_bits):
    for action in range(shared_state.action_count):
        largest_loss = np.float32(0)
        for agent in range(len(step.state_rows)):
            loss = arbiter_state.rewards[agent] * shared_state.regret[action, step.state_rows[agent]]
            largest_loss = max(largest_loss, loss)
        arbiter_state.action_values[action] = -largest_loss
    return sample_boltzmann(arbiter_state.action_values, shared_state.regret_temperature, random_bits)


def declare_fields(table_layout, dtype):
    return {"action_values": (np.float32, table_layout.action_count)}


arbiter = Arbiter(
    name="least-regret",
    act=select_action,
    shares_q=True,
    settings={"regret_temperature": Setting(0.012, 0, 10, "the Boltzmann temperature on the largest loss")},
    declare_fields=declare_fields,
)
