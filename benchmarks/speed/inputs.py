"""The vectors and files that the speed benchmark gives to the product."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.timing import PROJECT_ROOT
from evolve.core.arrays import FloatArray
from sim.worlds.house import world as house
from tests.user_components import write_user_components

PROBLEM_SOURCE = """import math, random
from evolve import Problem

def evaluate(rewards, seed):
    error = sum(math.log10(value / 0.3) ** 2 for value in rewards.values())
    return {{"success": random.Random(seed).gauss(-error, 0.05)}}

ranges = {{f"r{{i}}": (0.01, 10) for i in range({count})}}
problem = Problem(evaluate=evaluate, rewards=ranges, points={{"success": 1}}, reuse_process=True)
"""

TAXI_SOURCE = """from sim.gym.sampled import gym_world

world = gym_world("Taxi-v4", rewards={"delivery": lambda step: step.terminated, "time": lambda step: -1})
"""

# The most agents that a world can have, each on a ring of its own.
RINGS_SOURCE = """from sim import Agent, World, below

def reset(game):
    for ring in range(32):
        game.arrays.senses[ring] = below(game.dice, 100)

def step(game, action):
    for ring in range(32):
        position = (game.arrays.senses[ring] + (action + ring) % 3 + 99) % 100
        game.arrays.senses[ring] = position
        game.arrays.paid[ring] = position == 0
        game.events.arrived += position == 0

world = World(
    name="rings",
    actions=["first", "second", "third"],
    senses={f"position{ring}": 100 for ring in range(32)},
    agents={f"ring{ring}": Agent(sees=[f"position{ring}"]) for ring in range(32)},
    events=["arrived"],
    points={"arrived": 1},
    state={},
    reset=reset,
    step=step,
)
"""


def sample_rewards(vector_count: int, reward_count: int = 8) -> FloatArray:
    return 0.01 ** np.random.default_rng(0).random((vector_count, reward_count))


def write_reward_table(path: str | Path, vector_count: int) -> None:
    """Write reward vectors for the house."""
    np.savetxt(path, sample_rewards(vector_count), "%.4f", delimiter=",", header=",".join(house.agents), comments="")


def write_input_files() -> None:
    """Write the tables, worlds, problems, arbiter and search that the commands name to the working directory."""
    for vector_count in (1, 500, 5000):
        write_reward_table(f"{vector_count}.csv", vector_count)
    for reward_count in (4, 32):
        Path(f"problem{reward_count}.py").write_text(PROBLEM_SOURCE.format(count=reward_count))
    Path("taxi.py").write_text(TAXI_SOURCE)
    Path("rings.py").write_text(RINGS_SOURCE)
    shutil.copy(PROJECT_ROOT / "examples/gardener.py", ".")
    write_user_components(Path.cwd())
