"""Tune the shaping terms with which Stable-Baselines3's PPO learns MountainCar in 16,384 steps.

pip install -e '.[examples]'
python -m evolve --problem examples/mountain_car.py --budget 96 --trials 16 --seed 1
"""

import math
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from evolve import Problem

TRAINING_STEPS = 16_384
TRAINING_ENV_COUNT = 16
TEST_EPISODES = 10
MAX_SPEED = 0.07
MAX_EPISODE_STEPS = 200
OBSERVATION_CENTRE = np.float32([-0.5, 0])
OBSERVATION_SCALE = np.float32([0.5, 0.02])


class ShapedReward(gymnasium.Wrapper):
    """Adds weighted shaping terms to the task's own reward of -1 for each step."""

    def __init__(self, env: gymnasium.Env, rewards: dict[str, float]) -> None:
        super().__init__(env)
        self.rewards = rewards

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        position, velocity = self.unwrapped.state
        terms = {
            "speed": abs(velocity) / MAX_SPEED,
            "height": math.sin(3 * position),
            "rightward": velocity / MAX_SPEED,
            "goal": terminated,
        }
        reward += sum(self.rewards[name] * value for name, value in terms.items())
        return observation, reward, terminated, truncated, info


def create_env() -> gymnasium.Env:
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("MountainCar-v0"),
        lambda observation: (observation - OBSERVATION_CENTRE) / OBSERVATION_SCALE,
        gymnasium.spaces.Box(-4, 4, (2,)),
    )


def evaluate(rewards: dict[str, float], seed: int) -> dict[str, float]:
    """Train on the shaped reward, and test on the task's own."""
    torch.set_num_threads(1)
    training_env = make_vec_env(lambda: ShapedReward(create_env(), rewards), TRAINING_ENV_COUNT)
    model = PPO(
        "MlpPolicy",
        VecNormalize(training_env, norm_obs=False),
        n_steps=64,
        batch_size=256,
        n_epochs=4,
        learning_rate=3e-3,
        gamma=0.98,
        policy_kwargs={"net_arch": [32]},
        seed=seed,
        device="cpu",
    ).learn(TRAINING_STEPS)
    # Training environment i has the seed `seed + i`, so the test's start after them.
    test_env = make_vec_env(create_env, TEST_EPISODES, seed=seed + TRAINING_ENV_COUNT)
    returns, lengths = evaluate_policy(model, test_env, TEST_EPISODES, return_episode_rewards=True)
    return {"return": float(np.mean(returns)), "success": float(np.mean(np.less(lengths, MAX_EPISODE_STEPS)))}


problem = Problem(
    evaluate=evaluate,
    rewards={"speed": (-10, 10), "height": (-3, 3), "rightward": (-3, 3), "goal": (-100, 100)},
    points={"return": 1},
    baseline={"speed": 0, "height": 0, "rightward": 0, "goal": 0},
)
