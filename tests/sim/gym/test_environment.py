import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import sim.gym  # noqa: F401 - registers the environments
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.support.errors import InputError
from tests.helpers import CORRIDOR_WORLD

pytestmark = pytest.mark.slow

SCORED_EVENTS = {"House": "dirt_picked", "Ant": "caught", "Vacuum": "bumped"}


def make_corridor(**options):
    return gymnasium.make("reward-evolve/World-v1", world=CORRIDOR_WORLD, **options)


def copy_by_pickle(value):
    return pickle.loads(pickle.dumps(value))


def collect_steps(env):
    steps = []
    for index in range(60):
        observation, rewards, terminated, truncated, info = env.step(index % 3)
        steps.append((*observation, *rewards, terminated, truncated, *info["events"], env.render()))
        if terminated or truncated or index == 40:
            env.reset()
    return steps


@pytest.mark.parametrize(("name", "event"), SCORED_EVENTS.items())
def test_scalar_reward_environment_passes_check_env(name, event):
    env = gymnasium.make(f"reward-evolve/{name}-v1", points={event: 2})
    check_env(env.unwrapped)
    env.reset(seed=1)
    _, reward, _, _, info = env.step(0)
    assert reward == 2 * info["events"][env.unwrapped.world.events.index(event)]


@pytest.mark.parametrize(("name", "agent_count"), [("House", 8), ("Ant", 3), ("Vacuum", 3)])
def test_vector_reward_is_in_reward_space(name, agent_count):
    env = gymnasium.make(f"reward-evolve/{name}-v1")
    env.reset(seed=1)
    reward = env.step(0)[1]
    assert reward in env.unwrapped.reward_space
    assert len(reward) == env.unwrapped.reward_dim == agent_count


@pytest.mark.parametrize(("name", "row_count", "column_count"), [("House", 12, 12), ("Ant", 10, 10), ("Vacuum", 8, 10)])
def test_both_render_modes_show_the_whole_grid(name, row_count, column_count):
    def render_first_frame(render_mode):
        env = gymnasium.make(f"reward-evolve/{name}-v1", render_mode=render_mode)
        env.reset(seed=1)
        return env.render()

    assert list(map(len, render_first_frame("ansi").splitlines())) == [column_count] * row_count
    assert render_first_frame("rgb_array").shape == (24 * row_count, 24 * column_count, 3)


def test_episode_terminates_at_a_terminal_state():
    env = make_corridor(points={"arrived": 10, "steps": -1})
    env.reset(seed=0)
    assert [env.step(1)[1:4] for _ in range(3)] == [(-1, False, False), (-1, False, False), (9, True, False)]


def test_episode_is_truncated_at_the_time_limit():
    env = make_corridor()
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(4)] == [(False, False)] * 3 + [(False, True)]
    with pytest.raises(InputError, match="call reset"):
        env.step(0)


@pytest.mark.parametrize(("action", "expected"), [(2, "from 0 to 1, not 2"), (0.5, r"an integer, not 0\.5")])
def test_invalid_action_is_rejected(action, expected):
    env = make_corridor()
    env.reset(seed=0)
    with pytest.raises(InputError, match=f"action must be {expected}"):
        env.step(action)


def test_trained_policy_reaches_the_goal():
    policy = Policy(Trial(Simulator.create(CORRIDOR_WORLD), 1), np.ones(2))
    env = make_corridor()
    observation, _ = env.reset(seed=0)
    for _ in range(3):
        observation, rewards, terminated, _, _ = env.step(policy.act(observation))
    assert terminated
    assert rewards.tolist() == [1, -1]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, copy_by_pickle])
@pytest.mark.parametrize("name", SCORED_EVENTS)
def test_copy_continues_identically(name, duplicate):
    env = duplicate(gymnasium.make(f"reward-evolve/{name}-v1", render_mode="ansi"))
    env.reset(seed=1)
    env.step(1)
    steps = collect_steps(duplicate(env))
    assert steps == collect_steps(env)
    assert len(set(steps)) > 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, copy_by_pickle])
def test_copy_keeps_the_remaining_steps(duplicate):
    env = make_corridor()
    env.reset(seed=0)
    env.step(0)
    env = duplicate(env)
    assert [env.step(0)[3] for _ in range(3)] == [False, False, True]
