"""Champions in Gymnasium's toy-text environments, beside the optimal returns: python -m benchmarks.scalar_rewards"""

from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np

import evolve
from evolve.reporting.table import Table
from sim.gym.sampled import gym_world

ENVIRONMENTS: dict[str, dict[str, Any]] = {
    "Taxi-v4": {
        "rewards": {"delivery": lambda step: step.terminated, "time": lambda step: -1},
    },
    "FrozenLake-v1": {
        "rewards": {
            "goal": lambda step: step.reward,
            "hole": lambda step: -(step.terminated and not step.reward),
            "time": lambda step: -0.01,
        },
    },
    "CliffWalking-v1": {
        "rewards": {
            "goal": lambda step: step.terminated,
            "cliff": lambda step: -(step.reward == -100),
            "time": lambda step: -1,
        },
        "max_episode_steps": 200,
    },
}


def compute_optimal_return(name: str, horizon: int) -> float:
    """Return the highest expected return of any policy, by backward induction on the exact transition table."""
    env: Any = gymnasium.make(name).unwrapped
    values = np.zeros(env.observation_space.n)
    for _ in range(horizon):
        values = np.array(
            [
                max(
                    sum(
                        probability * (reward + (0 if terminated else values[next_state]))
                        for probability, next_state, reward, terminated in outcomes
                    )
                    for outcomes in env.P[state].values()
                )
                for state in range(len(values))
            ]
        )
    return float(env.initial_state_distrib @ values)


def measure_environment(name: str) -> list[str]:
    world = gym_world(name, **ENVIRONMENTS[name])
    with TemporaryDirectory() as directory:
        champion = evolve.run(world=world, seed=1, out=directory, quiet=True).champion
    assert champion.in_model
    scores = [
        champion.in_model.mean,
        champion.beside["equal rewards"].score,
        champion.beside["random"].score,
        compute_optimal_return(name, world.time_limit),
    ]
    return [name, str(champion.estimate), *(f"{score:.2f}" for score in scores)]


if __name__ == "__main__":
    header = ["", "real return", "in the model", "equal rewards", "random", "optimal"]
    print(Table(title="Default options", header=header, rows=[measure_environment(name) for name in ENVIRONMENTS]))
