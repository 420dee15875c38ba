"""Tables stay accurate where a float32 update would be lost to rounding."""

import numpy as np
import pytest
from scipy.special import expit

from sim import chance
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from tests.sim.minimal_world import create_world

pytestmark = pytest.mark.slow

STEP_COUNT = 10**8
GAMMA = 0.6


def pay_at_random(game, action):
    game.paid.rare = chance(game.dice, 0.01)
    game.paid.frequent = chance(game.dice, 0.9)
    game.events.amount = 0.1


def pay_for_own_action(game, action):
    game.paid.rare = action == 0
    game.paid.frequent = action == 1 and chance(game.dice, 0.9)


RANDOM_REWARD_WORLD = create_world(pay_at_random, time_limit=1000)
OPPOSED_REWARD_WORLD = create_world(pay_for_own_action, time_limit=1000)


def train_policy(world, arbiter, rewards=(1, 1), **learning):
    return Policy(Trial(Simulator.create(world, arbiter, learning=learning), 1), np.array(rewards, float))


@pytest.mark.parametrize("alpha", [0, 1e-6])
def test_shared_q_converges_to_the_discounted_reward(alpha):
    q = train_policy(RANDOM_REWARD_WORLD, "top-q", q_steps=STEP_COUNT, alpha=alpha).get_table("q")
    assert q[0] == pytest.approx(0.01 / (1 - GAMMA), abs=5e-4)
    assert q[3] == pytest.approx(0.9 / (1 - GAMMA), abs=3e-3)


def test_single_q_counts_every_visit():
    policy = train_policy(RANDOM_REWARD_WORLD, "single-q", train_steps=STEP_COUNT)
    assert policy.get_table("visit_counts").sum() == STEP_COUNT
    assert policy.get_table("q")[0] == pytest.approx(0.91 / (1 - GAMMA), abs=3e-3)


@pytest.mark.parametrize(
    ("arbiter", "setting", "update_fraction"),
    [("w-learning", "w_steps", 1), ("w-learning-online", "train_steps", pytest.approx(0.25, abs=5e-4))],
)
def test_w_is_the_mean_loss_and_counts_every_update(arbiter, setting, update_fraction):
    step_count = 8 * 10**7
    policy = train_policy(
        OPPOSED_REWARD_WORLD,
        arbiter,
        rewards=(1, 0.25),
        gamma=0,
        temperature=0.2,
        start_temperature=0.2,
        **{setting: step_count},
    )
    assert policy.get_table("w_update_counts").sum() / step_count == update_fraction
    # The second agent expects 0.9, and receives that when the leader explores.
    assert policy.get_table("w")[3] == pytest.approx(0.25 * 0.9 * (1 - expit(-1 / 0.2)), abs=1e-3)


def test_totals_of_fractional_events_are_accurate():
    simulator = Simulator.create(RANDOM_REWARD_WORLD, learning={"test_steps": STEP_COUNT})
    assert Trial(simulator, 1).evaluate(np.ones((1, 2))).rates[0, 0] == pytest.approx(10, rel=1e-7)


def test_a_million_steps_keep_the_float32_tables_of_stored_runs():
    assert train_policy(RANDOM_REWARD_WORLD, "single-q", train_steps=10**6).get_table("q").dtype == np.float32
