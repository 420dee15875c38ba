"""Reward terms and metrics, which are info keys or functions of a transition."""

import copy
import itertools
import pickle
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import evolve
from evolve.evaluation.simulator import create_world_schema
from sim.engine.policy import evaluate_in_source_environment
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.gym.sampled import gym_world
from sim.support.errors import InputError
from sim.worlds import hash_world, load_world, resolve_world
from sim.worlds.sampled import sampling
from tests.evolve.clusters import start_cluster
from tests.helpers import read_result_files

ENV_ID = "terms-v0"
REWARDS = {"task": lambda step: step.reward, "effort": lambda step: -step.info["fuel"]}
RUN_OPTIONS = {"generations": 2, "population": 4, "trials": 2, "seed": 1, "quiet": True}
LAKE_FILE = """\
from sim.gym.sampled import gym_world

def get_hole_reward(step):
    return -(step.terminated and not step.reward)

world = gym_world("FrozenLake-v1", rewards={"goal": lambda step: step.reward, "hole": get_hole_reward})
"""


class Counter(gymnasium.Env):
    """Action 6 earns 1 and uses 3 fuel, and action 5 does neither. The observation is modified in place."""

    observation_space = spaces.Box(0, 9, (1,), int)
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, horizon=4):
        self.horizon = horizon

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = np.zeros(1, int)
        return self.observation, {}

    def step(self, action):
        self.observation += 1
        return self.observation, action - 5, self.observation[0] == self.horizon, False, {"fuel": 3 * (action - 5)}


@pytest.fixture(autouse=True)
def register_environment(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_STEPS_WITHOUT_DISCOVERY", 100)
    monkeypatch.setattr(sampling, "MIN_REPLAY_STEPS", 100)
    gymnasium.register(ENV_ID, Counter)
    yield
    del gymnasium.registry[ENV_ID]


def compute_rates(world, rewards):
    """Return the event rates in the model and in the real environment."""
    trial = Trial(Simulator.create(world), 1)
    vectors = np.array([rewards], float)
    return trial.evaluate(vectors).rates[0].tolist(), evaluate_in_source_environment(trial, vectors)[0][0].tolist()


def test_transition_describes_the_step():
    seen = set()

    def record(step):
        observations = step.observation[0], step.next_observation[0]
        seen.add((*observations, step.action, step.reward, step.terminated, step.truncated, step.info["fuel"]))
        return 0

    gym_world(ENV_ID, rewards=REWARDS, metrics={"recorded": record}, max_episode_steps=2)
    assert seen == {
        (0, 1, 5, 0, False, False, 0),
        (0, 1, 6, 1, False, False, 3),
        (1, 2, 5, 0, False, True, 0),
        (1, 2, 6, 1, False, True, 3),
    }


def test_default_fitness_is_the_environments_return():
    world = gym_world(ENV_ID, rewards=REWARDS, metrics={"fuel": "fuel"})
    assert list(world.agents) == ["task", "effort"]
    assert world.events == ["episode_return", "fuel"]
    assert world.points == {"episode_return": 1}
    assert gym_world(ENV_ID, rewards=REWARDS, metrics={"fuel": "fuel"}, points={"fuel": -2}).points == {"fuel": -2}


@pytest.mark.slow
@pytest.mark.parametrize(("rewards", "expected"), [([1, 0.1], [7, 21, 7]), ([1, 1], [0, 0, 7])])
def test_terms_train_the_agents_and_metrics_are_counted(rewards, expected):
    world = gym_world(ENV_ID, rewards=REWARDS, metrics={"fuel": "fuel", "steps": lambda step: np.True_}, horizon=7)
    assert compute_rates(world, rewards) == (expected, expected)


@pytest.mark.slow
def test_terms_and_metrics_in_a_multi_objective_environment():
    terms = {"treasure": lambda step: step.reward[0], "time": lambda step: step.reward[1], "end": lambda step: 0}
    world = gym_world("deep-sea-treasure-v0", rewards=terms, metrics={"steps": lambda step: 1})
    assert world.events == ["r0", "r1", "steps"]
    assert world.points == {"r0": 1, "r1": 1}
    for rates in compute_rates(world, [0.01, 1, 1]):
        assert rates == pytest.approx([0.7, -1, 1])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, True),
        ({"points": {"r0": 2}}, True),
        ({"metrics": {"steps": lambda step: 1}}, False),
        ({"rewards": {"time": lambda step: step.reward[1], "treasure": lambda step: step.reward[0]}}, False),
    ],
)
def test_rewards_weight_events_only_without_terms(arguments, expected):
    assert create_world_schema(gym_world("deep-sea-treasure-v0", **arguments)).rewards_weight_events is expected


def test_untried_action_has_the_worst_value_of_a_penalized_metric():
    world = gym_world(ENV_ID, rewards=REWARDS, metrics={"fuel": "fuel"}, points={"episode_return": 1, "fuel": -1})
    assert world.tables["rewards"][-1].tolist() == [0, -3, 0, 3]


def test_exception_in_a_term_names_the_term_and_its_line():
    def divide(step):
        return 1 / step.reward

    line_number = divide.__code__.co_firstlineno + 1
    with pytest.raises(InputError, match=rf"rewards\['ratio'\].*test_terms.py, line {line_number}: ZeroDivisionError"):
        gym_world(ENV_ID, rewards=REWARDS | {"ratio": divide})


@pytest.mark.parametrize("value", [float("nan"), -np.inf, 1e300, None, "1", np.ones(2), 1j])
def test_value_that_is_not_a_finite_number_names_the_term(value):
    with pytest.raises(InputError, match=rf"metrics\['invalid'\] must be .* not {re.escape(repr(value))}"):
        gym_world(ENV_ID, rewards=REWARDS, metrics={"invalid": lambda step: value})


def test_stateful_term_is_rejected():
    counter = itertools.count()
    with pytest.raises(InputError, match="must depend only on its Transition"):
        gym_world(ENV_ID, rewards=REWARDS | {"calls": lambda step: next(counter) == 0})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"metrics": {"used": "feul"}}, r"metrics\['used'\]: info has no key 'feul'.*only \['fuel'\]"),
        ({"rewards": {"only": "fuel"}}, "number of terms in rewards must be a whole number from 2 to 32, not 1"),
        ({"rewards": ["fuel", "time"]}, "rewards must be a dict"),
        ({"rewards": REWARDS | {"time": -1}}, "not 'time' to -1"),
        ({"metrics": {"Task": "fuel"}}, "'task' would be the name of two columns"),
        ({"metrics": {"episode_return": "fuel"}}, "'episode_return' would be the name of two columns"),
        ({"metrics": {"fuel used": "fuel"}}, "not an identifier"),
        ({"points": {"task": 1}}, "unknown event 'task'"),
        ({"points": {"episode_return": np.nan}}, r"points\['episode_return'\] must be a number"),
        ({"horizn": 3}, "unexpected keyword argument 'horizn'"),
        ({"render_mode": "human"}, "render_mode='human' cannot be passed"),
    ],
)
def test_invalid_argument_is_rejected(arguments, expected):
    with pytest.raises(InputError, match=expected):
        gym_world(ENV_ID, **{"rewards": REWARDS} | arguments)


def test_error_without_terms_shows_a_valid_world_file(run_cli):
    result = run_cli("--world gym:FrozenLake-v1")
    assert result.exit_code != 0
    Path("lake.py").write_text("\n".join(re.findall(r"`(.*?)`", result.stderr)))
    assert list(load_world(resolve_world("lake.py")).agents) == ["task", "time"]


def test_hash_includes_a_change_that_the_sample_does_not_show():
    def compute_hash(limit):
        world = gym_world(ENV_ID, rewards=REWARDS, metrics={"excess": lambda step: step.reward > limit})
        return hash_world(resolve_world(world))

    assert compute_hash(10) == compute_hash(10)
    assert compute_hash(10) != compute_hash(11)


@pytest.mark.slow
def test_resume_rejects_an_edited_term(working_directory, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_STEPS_WITHOUT_DISCOVERY", 3000)  # enough to sample the goal
    Path("lake.py").write_text(LAKE_FILE)
    evolve.run(world="lake.py", out="run", **RUN_OPTIONS)
    assert evolve.resume("run", world="lake.py", generations=3, quiet=True).champion.generations == 3
    Path("lake.py").write_text(LAKE_FILE.replace("return -(", "return +("))
    with pytest.raises(InputError, match="does not give the event rates"):
        evolve.resume("run", world="lake.py", generations=4, quiet=True)


@pytest.mark.slow
def test_policy_with_lambda_terms_can_be_copied_pickled_and_saved(tmp_path):
    policy = evolve.train([1, 0.1], world=gym_world(ENV_ID, rewards=REWARDS), seed=1)
    policy.save(tmp_path / "policy.npz")
    unpickled = pickle.loads(pickle.dumps(policy))
    for duplicate in (copy.deepcopy(policy), unpickled, evolve.Policy.load(tmp_path / "policy.npz")):
        assert [duplicate.act([count]) for count in range(4)] == [6, 6, 6, 6]
    assert unpickled.world.source_environment.evaluate_policy(unpickled.select_source_action, 1, 1).tolist() == [4]


@pytest.mark.slow
def test_cluster_results_equal_local_results(working_directory, tmp_path_factory):
    world = gym_world("FrozenLake-v1", rewards={"goal": lambda step: step.reward, "time": lambda step: -0.01})
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers(1)
        evolve.run(world=world, out="remote", scheduler=cluster.address, **RUN_OPTIONS)
    evolve.run(world=world, out="local", **RUN_OPTIONS)
    assert read_result_files("remote") == read_result_files("local") != {}
