"""Tune the shaping terms with which Stable-Baselines3's PPO learns MountainCar in 16,384 steps.

pip install -e '.[examples]'
python -m evolve --problem examples/mountain_car.py --budget 96 --trials 16 --seed 1
"""

import math

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from evolve import Problem
from sim.gym.reward_terms import RewardTerms, Transition, average_totals

TRAINING_STEPS = 16_384
TRAINING_ENV_COUNT = 16
TEST_EPISODES = 10
MAX_SPEED = 0.07
OBSERVATION_CENTRE = np.float32([-0.5, 0])
OBSERVATION_SCALE = np.float32([0.5, 0.02])


def read_state(step: Transition) -> np.ndarray:
    """Return the car's position and velocity after the step."""
    return step.next_observation * OBSERVATION_SCALE + OBSERVATION_CENTRE


TERMS = {
    "task": lambda step: step.reward,  # -1 for each step
    "speed": lambda step: abs(read_state(step)[1]) / MAX_SPEED,
    "height": lambda step: math.sin(3 * read_state(step)[0]),
    "rightward": lambda step: read_state(step)[1] / MAX_SPEED,
    "goal": lambda step: step.terminated,
}


def create_env() -> gymnasium.Env:
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("MountainCar-v0"),
        lambda observation: (observation - OBSERVATION_CENTRE) / OBSERVATION_SCALE,
        gymnasium.spaces.Box(-4, 4, (2,)),
    )


def evaluate(rewards: dict[str, float], seed: int) -> dict[str, float]:
    """Train on the shaped reward, and test on the task's own."""
    torch.set_num_threads(1)
    training_env = make_vec_env(lambda: RewardTerms(create_env(), TERMS, rewards), TRAINING_ENV_COUNT)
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
    test_env = RewardTerms(create_env(), TERMS, rewards)
    for episode in range(TEST_EPISODES):
        # Training environment i has the seed `seed + i`, so the test's start after them.
        observation, _ = test_env.reset(seed=seed + TRAINING_ENV_COUNT + episode)
        terminated = truncated = False
        while not (terminated or truncated):
            action, _ = model.predict(observation, deterministic=True)
            observation, _, terminated, truncated, _ = test_env.step(action)
    totals = average_totals(test_env.episode_totals)
    return {"return": totals["task_total"], "success": totals["goal_total"], **totals}


problem = Problem(
    evaluate=evaluate,
    rewards={"task": (1, 1), "speed": (-10, 10), "height": (-3, 3), "rightward": (-3, 3), "goal": (-100, 100)},
    points={"return": 1},
    baseline={"task": 1, "speed": 0, "height": 0, "rightward": 0, "goal": 0},
    terms={name: f"{name}_total" for name in TERMS},
)
