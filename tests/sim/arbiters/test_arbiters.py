"""Each arbiter in a world whose solution is known."""

import numpy as np
import pytest

from sim.arbiters import BUILTIN_ARBITERS
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from tests.helpers import CORRIDOR_WORLD, TUG_WORLD, run_python

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:overflow")]


@pytest.mark.parametrize("arbiter", [name for name, arbiter in BUILTIN_ARBITERS.items() if arbiter.weights == "agents"])
def test_arbiter_selects_agent_with_larger_weighted_reward(arbiter):
    trial = Trial(Simulator.create(TUG_WORLD, arbiter, {"right_pay": 2}), 1)
    favours_left, favours_right, rescaled = trial.evaluate(np.array([[1, 0.25], [1, 1], [40, 10]])).rates
    assert favours_left[0] > 90
    assert favours_right[1] > 90
    assert rescaled.tolist() == favours_left.tolist()


def test_w_is_the_reward_that_an_agent_loses_when_it_does_not_lead():
    policy = Policy(Trial(Simulator.create(TUG_WORLD), 1), np.array([1, 0.25]))
    assert policy.get_table("w") == pytest.approx([1, 0.25], abs=1e-4)
    assert policy.act([0]) == 0
    assert policy.leader == "left"


def test_q_bootstraps_after_truncation_but_not_after_termination():
    policy = Policy(Trial(Simulator.create(CORRIDOR_WORLD), 1), np.ones(2))
    goal_q, hurry_q = np.split(policy.get_table("q"), 2)
    assert goal_q.tolist() == [[0.125, 0.25], [0.25, 0.5], [0.5, 1]]
    assert hurry_q.tolist() == [[-1.875, -1.75], [-1.75, -1.5], [-1.5, -1]]
    assert policy.trial.run_test(policy.arbiter_states).rates.tolist() == [[1, 3]]


def test_help_lists_every_builtin_arbiter():
    help_text = run_python("-m", "evolve", "score", "--help", env={"COLUMNS": "1000"}).stdout
    assert ", ".join(BUILTIN_ARBITERS) in help_text
