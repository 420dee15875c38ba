"""The speed of examples/least_regret.py, as a ratio to the same rule built in: python -m benchmarks.user_arbiter

The built-in twin is the example's own code, compiled as part of `sim`: without bounds checks or checks of its results.
"""

import sys
import time
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np

from sim.arbiters import BUILTIN_ARBITERS
from sim.arbiters.boltzmann import sample_gumbel_max
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial

EXAMPLE_PATH = Path(__file__).parents[1] / "examples/least_regret.py"
BUILTIN_MODULE_NAME = "sim.arbiters.least_regret"
CANDIDATE_COUNT = 64
REPEAT_COUNT = 9


def create_builtin_trial() -> Trial:
    module = ModuleType(BUILTIN_MODULE_NAME)
    sys.modules[BUILTIN_MODULE_NAME] = module
    exec(compile(EXAMPLE_PATH.read_text(), EXAMPLE_PATH, "exec"), vars(module))
    vars(module)["sample_boltzmann"] = sample_gumbel_max  # the unchecked sampler, which the built-in arbiters call
    with patch.dict(BUILTIN_ARBITERS, {module.arbiter.name: module.arbiter}):
        return Trial(Simulator.create("house", module.arbiter.name), seed=1)


def measure_cpu_seconds(trial: Trial, rewards: np.ndarray) -> float:
    start_time = time.process_time()
    trial.evaluate(rewards)
    return time.process_time() - start_time


def main() -> None:
    rewards = np.random.default_rng(0).uniform(0.01, 1, (CANDIDATE_COUNT, 8))
    trials = {"built in": create_builtin_trial(), "user's": Trial(Simulator.create("house", EXAMPLE_PATH), seed=1)}
    np.testing.assert_array_equal(*(trial.evaluate(rewards).rates for trial in trials.values()))  # also compiles
    timings = [[measure_cpu_seconds(trial, rewards) for trial in trials.values()] for _ in range(REPEAT_COUNT)]
    step_count = CANDIDATE_COUNT * trials["built in"].simulator.learning["test_steps"]
    speeds = step_count / np.min(timings, axis=0)
    for name, speed in zip(trials, speeds, strict=True):
        print(f"{name}: {speed / 1e6:.1f} million steps per CPU second")
    print(f"ratio: {speeds[1] / speeds[0]:.0%}")


if __name__ == "__main__":
    main()
