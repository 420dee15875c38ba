from dataclasses import replace

import numpy as np
import pytest

from sim.engine.q_cache import MAX_CACHE_BYTES, get_or_learn_q
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.worlds.ant import world as ant
from tests.helpers import SHORT_PHASES


def is_reused(first, second, second_seed=1, size=1):
    """Return whether the simulator `second` receives the Q that `first` learned for seed 1."""
    q = get_or_learn_q(first, 1, lambda: np.zeros(size, np.float32))
    return get_or_learn_q(second, second_seed, lambda: np.zeros(size, np.float32)) is q


def test_q_is_shared_between_arbiters_and_temperatures():
    world = replace(ant)
    assert is_reused(Simulator.create(world), Simulator.create(world, "top-q", learning={"temperature": 1}))


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {"size": 5}},
        {"learning": {"gamma": 0.1}},
        {"learning": {"alpha": 0.1}},
        {"learning": {"q_steps": 1}},
    ],
)
def test_q_is_learned_again_for_other_settings(change):
    world = replace(ant)
    assert not is_reused(Simulator.create(world), Simulator.create(world, **change))


def test_q_is_learned_again_for_another_seed_or_world():
    simulator = Simulator.create(replace(ant))
    assert not is_reused(simulator, simulator, second_seed=2)
    assert not is_reused(simulator, Simulator.create(replace(ant)))


def test_q_is_learned_again_after_a_table_of_the_world_changes():
    world = replace(ant, tables={"prices": np.zeros(2)})
    q = get_or_learn_q(Simulator.create(world), 1, lambda: np.zeros(1, np.float32))
    world.tables["prices"][0] = 1
    assert get_or_learn_q(Simulator.create(world), 1, q.copy) is not q


def test_q_larger_than_the_cache_is_not_stored():
    simulator = Simulator.create(replace(ant))
    assert not is_reused(simulator, simulator, size=MAX_CACHE_BYTES // 4)


@pytest.mark.slow
def test_reused_q_gives_the_same_result():
    simulator = Simulator.create("ant", learning=SHORT_PHASES)
    rewards = np.array([[1, 0.5, 0.2]])
    Trial(simulator.with_arbiter("top-q"), 7, reuses_q=True).prepare()
    np.testing.assert_equal(Trial(simulator, 7, reuses_q=True).evaluate(rewards), Trial(simulator, 7).evaluate(rewards))
