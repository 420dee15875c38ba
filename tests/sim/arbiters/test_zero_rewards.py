"""A reward of 0 disables its agent, even when the other agents' V and W are negative."""

import numpy as np
import pytest

from sim.arbiters import BUILTIN_ARBITERS
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.worlds import resolve_world
from tests.helpers import PROJECT_ROOT

pytestmark = pytest.mark.slow

TOLL_WORLD = resolve_world(PROJECT_ROOT / "tests/worlds/toll.py")
WEIGHTED_ARBITERS = [name for name, arbiter in BUILTIN_ARBITERS.items() if arbiter.weights == "agents"]


def create_trial(arbiter, **settings):
    return Trial(Simulator.create(TOLL_WORLD, arbiter, settings), seed=1)


@pytest.mark.parametrize("arbiter", WEIGHTED_ARBITERS)
def test_agent_with_zero_reward_never_leads_and_has_no_influence(arbiter):
    rewards = np.array([[0, 1, 0.25], [0, 0, 1]])  # a sole leader keeps its negative initial W
    outcome = create_trial(arbiter, bystander_pay=50).evaluate(rewards)
    assert not outcome.shares[rewards == 0].any()
    assert outcome.rates[0, :2].sum() > 90
    assert outcome.rates[1, 1] > 90
    np.testing.assert_array_equal(create_trial(arbiter, bystander_pay=-50).evaluate(rewards).rates, outcome.rates)


@pytest.mark.parametrize("arbiter", WEIGHTED_ARBITERS)
def test_all_zero_rewards_act_at_random(arbiter):
    trial = create_trial(arbiter)
    outcome = trial.evaluate(np.array([[0.0, 1, 0], [0, 0, 0]]))
    assert outcome.rates[0, 0] > 90
    assert outcome.rates[1] == pytest.approx([100 / 3] * 3, abs=7)
    assert not outcome.shares[1].any()
    policy = Policy(trial, np.zeros(3))
    assert {(policy.act([0]), policy.leader) for _ in range(50)} == {(0, None), (1, None), (2, None)}


def test_only_arbiters_that_learn_from_weighted_rewards_allow_negative_ones():
    allowing = [name for name, arbiter in BUILTIN_ARBITERS.items() if arbiter.allows_negative_rewards]
    assert allowing == ["single-q", "monolithic"]
    assert create_trial("single-q").evaluate(np.array([[0.0, -1, -1]])).rates[0, 2] > 90
