"""Deep Q-learning on the vacuum world from pixels, beside the tabular learner and a random cleaner.

pip install stable-baselines3
python examples/dqn_vacuum.py [STEPS]
"""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import evolve
import sim.gym  # noqa: F401 - registers the environments

POINTS = {"dirt_cleaned": 1, "bumped": -1, "near_cat": -1}
EPISODE_COUNT = 300
EPSILON = 0.05  # both learners' probability of a random action in the test


def make_env() -> gymnasium.Env:
    return gymnasium.make("reward-evolve/Vacuum-v1", points=POINTS, render_mode="rgb_array", cell_size=5)


def make_pixel_env() -> gymnasium.Env:
    return gymnasium.wrappers.AddRenderObservation(make_env(), render_only=True)


class CellFeatureExtractor(BaseFeaturesExtractor):
    """The first layer reads one cell of the image at a time. Atari's strides would cut across the cells."""

    def __init__(self, space: gymnasium.spaces.Box) -> None:
        super().__init__(space, features_dim=32 * 6 * 8)
        layers = nn.Conv2d(3, 16, 5, stride=5), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten()
        self.layers = nn.Sequential(*layers)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(4 * (1 - images))  # so that the empty floor is near zero


def print_mean_return(name: str, env: gymnasium.Env, select_action: Callable[[Any], Any]) -> None:
    returns = np.zeros(EPISODE_COUNT)
    for episode in range(EPISODE_COUNT):
        observation, _ = env.reset(seed=10**6 + episode)
        done = False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(select_action(observation))
            returns[episode] += reward
            done = terminated or truncated
    half_width = 1.96 * returns.std(ddof=1) / EPISODE_COUNT**0.5
    print(f"{name:8} {returns.mean():6.2f} +- {half_width:.2f}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rng = np.random.default_rng(1)
    print_mean_return("random", make_env(), lambda observation: rng.integers(3))
    print_mean_return("tabular", make_env(), evolve.train([1, 1, 1], world="vacuum", seed=1).act)
    model = DQN(
        "CnnPolicy",
        make_pixel_env(),
        policy_kwargs={"features_extractor_class": CellFeatureExtractor, "net_arch": [128]},
        learning_rate=5e-4,
        buffer_size=50_000,
        gamma=0.95,
        target_update_interval=1000,
        exploration_fraction=0.4,
        exploration_final_eps=EPSILON,
        seed=1,
    ).learn(int(sys.argv[1]) if sys.argv[1:] else 200_000)
    print_mean_return("DQN", make_pixel_env(), lambda image: model.predict(image)[0])
