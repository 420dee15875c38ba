"""Learning steps per second, beside morl-baselines."""

import sys
from functools import partial
from importlib.util import find_spec

import mo_gymnasium
import numpy as np
lazy from morl_baselines.single_policy.ser.mo_q_learning import MOQLearning

import evolve
from benchmarks.timing import (
    Rows,
    measure_command,
    measure_seconds,
    run_command,
)

PEER_ENVIRONMENTS = ("deep-sea-treasure-v0", "resource-gathering-v0", "fruit-tree-v0", "fishwood-v0", "four-room-v0")
PEER_STEP_COUNT = 50_000


def measure_peer() -> Rows:
    yield "learning steps/s", "MOQLearning", "a whole run of ours", "ratio"
    if not find_spec("morl_baselines"):
        print("The peer section needs morl-baselines, which is not installed.", file=sys.stderr)
        return
    for environment_id in PEER_ENVIRONMENTS:
        env = mo_gymnasium.make(environment_id)
        agent = MOQLearning(env, weights=np.ones(env.unwrapped.reward_space.shape), log=False)
        peer_rate = PEER_STEP_COUNT / measure_seconds(partial(agent.train, 0, PEER_STEP_COUNT))

        line = f"--world gym:{environment_id} --seed 1"
        run_command(f"{line} --out {environment_id}")  # also compiles the kernels
        run = evolve.Run(environment_id)
        rate = run.champion.evaluations * run.record.learning["train_steps"] / measure_command(line).seconds
        yield environment_id, f"{peer_rate:,.0f}", f"{rate:,.0f}", f"{rate / peer_rate:.0f}"
