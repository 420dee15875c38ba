"""Dithering, which events do not count, measured from a trace of a policy's steps."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from evolve.core.statistics import Estimate, estimate_mean
from sim.engine.policy import Policy
from sim.engine.tracing import trace_steps
from sim.support.user_code import call_user_function

TRACE_STEP_COUNT = 1000


def measure_step_back_fraction(policy: Policy) -> float:
    """Return the fraction of steps that return to the previous position. The world must declare `position`."""
    get_position = policy.world.position
    assert get_position
    positions: list[object] = []
    is_step_back = []
    for snapshot in islice(trace_steps(policy), TRACE_STEP_COUNT + 1):
        position = np.asarray(call_user_function(get_position, snapshot.game)).tolist()
        if snapshot.episode_step:
            is_step_back.append(len(positions) > 1 and positions[-2] == position != positions[-1])
        else:
            positions.clear()
        positions.append(position)
    return float(np.mean(is_step_back))


def estimate_step_back_fraction(policies: Iterable[Policy]) -> Estimate:
    return estimate_mean(np.array([measure_step_back_fraction(policy) for policy in policies]))
