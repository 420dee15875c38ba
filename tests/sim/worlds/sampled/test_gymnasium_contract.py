"""Environments that use the less common parts of Gymnasium's contract, or break it."""

import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sim.arbiters import BUILTIN_ARBITERS
from sim.engine.policy import Policy, evaluate_in_source_environment
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.gym.sampled import gym_world
from sim.support.errors import InputError
from sim.worlds import load_world
from sim.worlds.sampled import sampling, source_env
from tests.helpers import SHORT_PHASES

ENV_ID = "contract-v0"
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*Overriding environment")]


class Counting(gymnasium.Env):
    """Action 1 pays 1 in the first component. The episode terminates after `horizon` steps."""

    observation_space = spaces.Discrete(8)
    action_space = spaces.Discrete(2)
    reward_space = spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, horizon=4):
        self.horizon = horizon

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.get_observation(), self.get_info()

    def step(self, action):
        self.step_count += 1
        rewards = np.array(self.get_rewards(action), float)
        return self.get_observation(), rewards, *self.get_flags(action), self.get_info()

    def get_observation(self):
        return self.step_count

    def get_rewards(self, action):
        return [action, 0]

    def get_flags(self, action):
        return self.step_count == self.horizon, False

    def get_info(self):
        return {}


class Stateless(Counting):
    def get_observation(self):
        return 0


class Masked(Counting):
    """Each step masks one of four actions at random. Action a pays a."""

    action_space = spaces.Discrete(4, start=-1)

    def get_info(self):
        self.mask = (np.arange(4) != self.np_random.integers(4)).astype(np.int8)
        return {"action_mask": self.mask}

    def get_rewards(self, action):
        assert self.mask[action + 1], "a masked action was taken"
        return [action + 1, 0]


@pytest.fixture(autouse=True)
def isolate_registration(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_STEPS_WITHOUT_DISCOVERY", 3000)
    yield
    gymnasium.registry.pop(ENV_ID, None)


def create_world(entry_point, sees=(), **options):
    gymnasium.register(ENV_ID, entry_point, **options)
    return gym_world(ENV_ID, sees)


def create_trial(world, arbiter=None, **learning):
    return Trial(Simulator.create(world, arbiter, learning=learning), 1)


def compute_scores(world, arbiter=None, **learning):
    """Return the scores in the source environment and in the model, at equal rewards."""
    trial = create_trial(world, arbiter, **learning)
    rewards = np.ones((1, len(trial.simulator.weight_names)))
    real_rates, in_model = evaluate_in_source_environment(trial, rewards)
    assert np.array_equal(in_model.rates, trial.evaluate(rewards).rates)
    return real_rates.sum(), in_model.rates.sum()


def test_real_scores_do_not_depend_on_the_batch_and_zero_rewards_act_at_random():
    trial = create_trial("gym:fishwood-v0", train_steps=2000)
    rewards = np.array([[1, 0.01], [0, 0], [0.01, 1]])
    real_rates, in_model = evaluate_in_source_environment(trial, rewards)
    assert real_rates.tolist() == [evaluate_in_source_environment(trial, row[None])[0][0].tolist() for row in rewards]
    assert np.array_equal(in_model.rates, trial.evaluate(rewards).rates)
    assert real_rates[1] == pytest.approx([10, 90], rel=0.3)  # half of 200 steps at each site


def test_reward_of_terminated_and_truncated_step_counts():
    world = create_world("mo_gymnasium.envs.fruit_tree.fruit_tree:FruitTreeEnv", max_episode_steps=6)
    assert compute_scores(world) == pytest.approx((23.73, 23.73), abs=0.005)


@pytest.mark.parametrize("horizon", [2, 1440])
def test_own_horizon_is_the_time_limit(horizon):
    class OwnHorizon(Stateless):
        def get_flags(self, action):
            return False, self.step_count == horizon

    world = create_world(OwnHorizon)
    assert world.time_limit == horizon
    assert compute_scores(world) == (horizon, horizon)


def test_early_truncation_ends_only_its_own_episode():
    class TruncatesOnActionZero(Stateless):
        def get_flags(self, action):
            return False, action == 0

    world = create_world(TruncatesOnActionZero, max_episode_steps=50)
    assert world.time_limit == 50
    assert compute_scores(world) == (50, 50)


def test_random_truncation_is_not_a_time_limit():
    class TruncatesAtRandom(Stateless):
        def get_flags(self, action):
            return False, self.np_random.random() < 0.1

    world = create_world(TruncatesAtRandom)
    assert world.time_limit == 1000
    assert compute_scores(world, real_episodes=1000, test_episodes=1000) == pytest.approx((10, 10), abs=1.5)


def test_endless_environment_is_rejected(monkeypatch):
    monkeypatch.setattr(source_env, "MAX_UNDECLARED_STEPS", 5000)
    with pytest.raises(InputError, match=r"did not end within 5,000 steps.*max_episode_steps"):
        create_world(Stateless, kwargs={"horizon": None})


def test_endless_policy_has_no_score_in_the_source_environment(monkeypatch):
    class TerminatesOnActionZero(Stateless):
        def get_flags(self, action):
            return action == 0, False

    monkeypatch.setattr(source_env, "MAX_UNDECLARED_STEPS", 5000)
    world = create_world(TerminatesOnActionZero)
    with pytest.raises(InputError, match="did not end within 5,000 steps"):
        compute_scores(world)


def test_untried_action_does_not_avoid_step_costs(monkeypatch):
    class Costly(Counting):
        """Each action leads to a new observation, and costs 1."""

        observation_space = spaces.Discrete(2**21)

        def get_observation(self):
            return self.node if self.step_count else 1

        def get_rewards(self, action):
            self.node = 2 * (self.node if self.step_count > 1 else 1) + action
            return [0, -1]

    monkeypatch.setattr(sampling, "MAX_STEPS", 200)
    assert compute_scores(create_world(Costly, kwargs={"horizon": 20})) == (-20, -20)


def test_wrapper_can_declare_reward_space():
    class StepCost(gymnasium.RewardWrapper):
        reward_space = spaces.Box(-1, 1, (2,))

        def reward(self, reward):
            return np.array([reward, -0.01])

    world = create_world(lambda: StepCost(gymnasium.make("FrozenLake-v1", is_slippery=False)))
    assert compute_scores(world) == pytest.approx((0.94, 0.94))
    assert pickle.loads(pickle.dumps(Policy(create_trial(world), np.ones(2)))).act(14) == 2


def test_columns_follow_the_order_of_the_space(run_cli):
    class Nested(Counting):
        observation_space = spaces.Dict(
            [("time", spaces.Discrete(5)), ("pair", spaces.Tuple([spaces.Discrete(9), spaces.MultiBinary(2)]))]
        )

        def get_observation(self):
            return {"pair": [7, np.array([0, 1])], "time": self.step_count}

    world = create_world(Nested, sees=[[0], [1, 3]])
    assert world.senses == {"view0": ["[0]", "[1]", "[2]", "[3]", "[4]"], "view1": ["[7, 1]"]}
    listing = run_cli(f"settings --world gym:{ENV_ID}").stdout
    assert "0  observation['time']\n  1  observation['pair'][0]\n  2  observation['pair'][1][0]\n" in listing


def test_observation_may_be_mutated_in_place():
    class SharedBuffer(Counting):
        observation_space = spaces.Box(0, 4, (1,), np.int64)
        buffer = np.zeros(1, np.int64)

        def get_observation(self):
            self.buffer[0] = self.step_count
            return self.buffer

    world = create_world(SharedBuffer)
    assert world.sense_sizes == {"observation": 5}
    assert compute_scores(world) == (4, 4)


def test_policy_returns_a_member_of_the_action_space():
    class Offset(Counting):
        action_space = spaces.Discrete(2, start=5)

    world = create_world(Offset)
    assert world.actions == ["action 5", "action 6"]
    assert Policy(create_trial(world), np.ones(2)).act(0) == 6
    assert compute_scores(world) == (24, 24)


class SharedGenerator(Counting):
    generator = np.random.default_rng(1)

    def get_rewards(self, action):
        return [self.generator.random() < 0.01, 0]


class SeededByConstructor(SharedGenerator):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng(1)


class RandomConstructor(Counting):
    def __init__(self):
        super().__init__()
        self.payoff = SharedGenerator.generator.random()

    def get_rewards(self, action):
        return [self.payoff, 0]


@pytest.mark.parametrize("env_class", [SharedGenerator, SeededByConstructor, RandomConstructor])
def test_environment_that_ignores_its_seed_is_rejected(env_class):
    with pytest.raises(InputError, match="ignores its seed"):
        create_world(env_class)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"get_rewards": lambda self, action: 1}, "reward must be 2 finite numbers"),
        ({"get_rewards": lambda self, action: [np.nan, 0]}, "reward must be 2 finite numbers"),
        ({"get_rewards": lambda self, action: [1e16, 0]}, "of magnitude up to 1e15"),
        ({"reward_space": spaces.Box(0, 1, (2, 2))}, r"reward_space must have shape \(n,\)"),
        ({"get_observation": lambda self: 0.5}, "must match observation_space"),
        ({"get_observation": lambda self: [0, 0]}, "must match observation_space"),
        ({"get_info": lambda self: {"action_mask": [0, 0]}}, "permits no action"),
        ({"get_info": lambda self: {"action_mask": [1]}}, "a 0 or 1 for each of 2 actions"),
        ({"observation_space": spaces.Box(0, 255, (480, 480, 3), np.uint8)}, "691,200 values"),
    ],
)
def test_invalid_environment_is_rejected(attributes, message):
    with pytest.raises(InputError, match=message):
        create_world(type("Invalid", (Counting,), attributes))


def test_small_images_are_rejected_before_they_exhaust_memory(monkeypatch):
    class Noise(Counting):
        observation_space = spaces.Box(0, 255, (32, 32), np.uint8)

        def get_observation(self):
            return self.np_random.integers(256, size=(32, 32))

    monkeypatch.setattr(sampling, "MAX_STORED_VALUES", 100_000)
    with pytest.raises(InputError, match="distinct observations of 1,024 values"):
        create_world(Noise)


@pytest.mark.parametrize("arbiter", BUILTIN_ARBITERS)
def test_no_arbiter_takes_a_masked_action(arbiter):
    scores = compute_scores(create_world(Masked), arbiter, **SHORT_PHASES, real_episodes=400, test_episodes=400)
    if arbiter == "random":
        assert scores[0] == pytest.approx(4 * 1.5, abs=0.4)
    elif arbiter in ("single-q", "monolithic"):
        assert scores == pytest.approx((4 * 2.75, 4 * 2.75), abs=0.5)
    else:
        assert scores[0] == pytest.approx(scores[1], abs=0.6)


def test_random_arbiter_is_uniform_over_permitted_actions():
    policy = Policy(create_trial(create_world(Masked), "random"), np.ones(0))
    counts = Counter(policy.act(0, [1, 0, 1, 1]) for _ in range(3000))
    assert counts == pytest.approx({-1: 1000, 1: 1000, 2: 1000}, abs=100)


def test_loaded_policy_obeys_masks_without_the_environment(tmp_path):
    Policy(create_trial(create_world(Masked)), np.ones(2)).save(tmp_path / "policy")
    del gymnasium.registry[ENV_ID]
    policy = Policy.load(tmp_path / "policy")
    assert [policy.act(3, mask) for mask in ([0, 1, 1, 1], [1, 1, 1, 0], [1, 0, 0, 0])] == [2, 1, -1]
    assert {policy.act(7, [0, 1, 1, 0]) for _ in range(50)} == {0, 1}


def test_mask_can_be_part_of_the_observation():
    class MaskInObservation(Counting):
        observation_space = spaces.Dict(action_mask=spaces.MultiBinary(2), time=spaces.Discrete(5))

        def get_observation(self):
            return {"action_mask": np.array([1, self.step_count % 2]), "time": self.step_count}

    assert compute_scores(create_world(MaskInObservation)) == (2, 2)


def test_each_registration_is_sampled_once():
    gymnasium.register(ENV_ID, Counting, kwargs={"horizon": 3})
    first_world = load_world(f"gym:{ENV_ID}")
    assert load_world(f"gym:{ENV_ID}") is first_world

    gymnasium.register(ENV_ID, Counting, kwargs={"horizon": 5})
    assert compute_scores(f"gym:{ENV_ID}") == (5, 5)
    gymnasium.spec(ENV_ID).kwargs["horizon"] = 6
    assert compute_scores(f"gym:{ENV_ID}") == (6, 6)
    assert compute_scores(first_world) == (3, 3)
