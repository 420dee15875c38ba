"""What every arbiter guarantees. The built-in ones are also run as users' arbiters, with all checks."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from sim.arbiters import BUILTIN_ARBITERS
from sim.engine.checks import check_world
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.worlds import resolve_world
from tests.helpers import PROJECT_ROOT, TUG_WORLD

pytestmark = pytest.mark.slow

WORLD = resolve_world(TUG_WORLD)
ARBITERS = {name: replace(arbiter, name=f"my-{name}") for name, arbiter in BUILTIN_ARBITERS.items()}
ARBITERS["least-regret"] = PROJECT_ROOT / "examples/least_regret.py"
STOCHASTIC_LEARNING = {"temperature": 1, "epsilon": 0.5}


def create_trial(arbiter, **learning):
    return Trial(Simulator.create(WORLD, arbiter, learning=learning), seed=1)


def create_rewards(trial):
    return np.array([[1, 0.25], [0.25, 1], [40, 10]])[:, : len(trial.simulator.weight_names)]


@pytest.mark.parametrize("name", BUILTIN_ARBITERS)
def test_builtin_arbiter_gives_the_same_results_as_a_users_arbiter(name):
    trial = create_trial(name)
    rewards = create_rewards(trial)
    np.testing.assert_equal(create_trial(ARBITERS[name]).evaluate(rewards), trial.evaluate(rewards))


@pytest.mark.parametrize("name", ARBITERS)
def test_result_depends_only_on_the_seed_and_the_ratios_of_rewards(name):
    trial = create_trial(ARBITERS[name])
    check_world(trial.simulator)
    rewards = create_rewards(trial)
    rates = trial.evaluate(rewards).rates
    assert rates[0].tolist() == rates[2].tolist()
    assert pickle.loads(pickle.dumps(trial)).evaluate(rewards[1:2]).rates[0].tolist() == rates[1].tolist()
    if trial.simulator.weight_names:
        assert rates[0, 0] > 90
        assert rates[1, 1] > 90


@pytest.mark.parametrize("name", ARBITERS)
def test_policy_and_its_copies_continue_alike(name):
    trial = create_trial(ARBITERS[name], **STOCHASTIC_LEARNING)
    policy = Policy(trial, np.ones(len(trial.simulator.weight_names)))
    policy.act([0])
    duplicates = [copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))]
    expected = [policy.act([0]) for _ in range(40)]
    assert set(expected) == {0, 1}
    for duplicate in duplicates:
        assert duplicate.act(np.zeros((40, 1), int)).tolist() == expected


@pytest.mark.parametrize(
    "name", [name for name, arbiter in BUILTIN_ARBITERS.items() if arbiter.get_action_probabilities]
)
def test_declared_action_probabilities_are_those_of_the_policy(name):
    trial = create_trial(name, **STOCHASTIC_LEARNING)
    policy = Policy(trial, np.array([1.0, 0]))
    expected = trial.simulator.arbiter.get_action_probabilities(policy.get_table("q")[0], trial.simulator.learning)
    assert np.bincount(policy.act([[0]] * 2000)) / 2000 == pytest.approx(expected, abs=0.03)
