"""The time of API calls in a running process."""

from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np

import evolve
import sim.gym  # noqa: F401
from benchmarks.speed.inputs import sample_rewards, write_input_files
from benchmarks.timing import (
    Rows,
    measure_seconds,
)
from sim.engine.policy import Policy


def _save_and_load(policy: Policy) -> None:
    policy.save("policy.npz")
    Policy.load("policy.npz")


def measure_api() -> Rows:
    yield "in a running Python", "seconds"
    write_input_files()
    run = evolve.run(generations=10, quiet=True)
    policy = evolve.train(run)
    env = gymnasium.make("reward-evolve/House-v1")

    def step_environment() -> None:
        for _ in range(50):
            env.reset()
            for _ in range(2000):
                env.step(1)

    calls: dict[str, Callable[[], object]] = {
        "run(generations=10)": partial(evolve.run, generations=10, quiet=True),
        "score, 1 vector, 10 trials": partial(evolve.score, run, trials=10, quiet=True),
        "score, 1,000 vectors, 2 trials": partial(evolve.score, sample_rewards(1000), trials=2, quiet=True),
        **{name: partial(getattr(evolve, name), run, quiet=True) for name in ("resume", "explain", "replay")},
        **{name: partial(getattr(evolve, name), run) for name in ("plot", "report", "train")},
        "100,000 Gymnasium steps": step_environment,
        "100,000 policy.act calls": lambda: [policy.act([1] * 8) for _ in range(100_000)],
        "policy.act, a batch of 100,000": partial(policy.act, np.ones((100_000, 8), int)),
        "save and load, w-learning": partial(_save_and_load, policy),
        "save and load, single-q": partial(_save_and_load, evolve.train(run, arbiter="single-q")),
        "run(problem=..., budget=100)": partial(evolve.run, problem="problem4.py", budget=100, quiet=True),
        "run(world=gardener, generations=10)": partial(evolve.run, world="gardener.py", generations=10, quiet=True),
        "run(arbiter=..., search=..., generations=10)": partial(
            evolve.run, arbiter="regret.py", search="climb.py", generations=10, quiet=True
        ),
        "compare, 2 contenders, 2 repeats of 5 generations": partial(
            evolve.compare, "original", "revised", repeats=2, generations=5, trials=20, quiet=True
        ),
        "audit(world=gardener)": partial(evolve.audit, world="gardener.py", quiet=True),
    }
    for label, call in calls.items():
        yield label, f"{measure_seconds(call):.2f}"
