from itertools import islice

import numpy as np
import pytest

from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.tracing import compute_learning_curve, trace_steps
from sim.engine.trial import Trial
from tests.helpers import CORRIDOR_WORLD, REFERENCE_REWARDS, SHORT_PHASES


def test_trace_shows_the_steps_that_were_scored():
    trial = Trial(Simulator.create(learning=SHORT_PHASES | {"test_steps": 100}), 1)
    policy = Policy(trial, np.array(REFERENCE_REWARDS))
    *_, last_snapshot = islice(trace_steps(policy), 101)
    assert last_snapshot.event_totals.tolist() == trial.run_test(policy.arbiter_states).rates[0].tolist()


@pytest.mark.slow
def test_trace_starts_a_new_episode_after_termination():
    policy = Policy(Trial(Simulator.create(CORRIDOR_WORLD), 1), np.ones(2))
    snapshots = list(islice(trace_steps(policy), 6))
    assert [snapshot.episode_step for snapshot in snapshots] == [0, 1, 2, 3, 0, 1]
    assert [snapshot.senses for snapshot in snapshots] == [[0], [1], [2], [2], [0], [1]]


@pytest.mark.slow
def test_learning_curve_rises_from_a_negative_to_a_positive_return():
    rates = compute_learning_curve(Trial(Simulator.create("vacuum"), 1), np.ones(3), bin_count=10)
    returns = rates @ [1, -1, -1, 0, 0]
    assert returns.shape == (10,)
    assert returns[0] < 0
    assert returns[-1] > 5
