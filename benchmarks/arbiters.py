"""Every arbiter in every built-in world, with evolved rewards: python -m benchmarks.arbiters [WORLD ...]

With the argument `online`, it runs the default search under w-learning-online on five seeds instead.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import evolve
from evolve.reporting.table import Table
from sim.arbiters import get_arbiters, resolve_arbiter
from sim.engine.simulator import Simulator
from sim.worlds import BUILTIN_WORLDS, load_world

LEAST_REGRET_PATH = Path(__file__).parents[1] / "examples/least_regret.py"
SHARED_Q_BUDGET = {"generations": 40, "population": 32}
OWN_Q_BUDGET = {"generations": 15, "population": 16}
COMMON_OPTIONS: dict[str, Any] = {"trials": 50, "seed": 1, "quiet": True}
ONLINE_SEEDS = range(1, 6)


def evolve_champion(**options: Any) -> Any:
    with TemporaryDirectory() as output_directory:
        return evolve.run(**options, out=output_directory).champion


def measure_arbiter(world: str, choice: str | Path) -> list[str]:
    """Return the arbiter's name, its champion's held-out score, and the score of equal rewards on the same trials."""
    simulator = Simulator.create(world, resolve_arbiter(choice))
    options = {"world": world, "arbiter": choice, **COMMON_OPTIONS}
    if simulator.arbiter.weights != "agents":
        row = evolve.score(**options).iloc[0]
        return [simulator.arbiter_name, f"{row.score:.2f} [{row.ci95_low:.2f}, {row.ci95_high:.2f}]", ""]
    champion = evolve_champion(**options, **(SHARED_Q_BUDGET if simulator.arbiter.shares_q else OWN_Q_BUDGET))
    return [simulator.arbiter_name, f"{champion.estimate:.2f}", f"{champion.beside['equal rewards'].estimate:.2f}"]


def create_world_table(world: str) -> Table:
    choices: list[str | Path] = [*get_arbiters(load_world(world)), LEAST_REGRET_PATH]
    rows = [measure_arbiter(world, choice) for choice in choices]
    return Table(title=world, header=["arbiter", "score", "equal rewards"], rows=rows)


def measure_online_run(seed: int) -> list[str]:
    return [str(seed), f"{evolve_champion(arbiter='w-learning-online', seed=seed, quiet=True).estimate:.2f}"]


def create_online_table() -> Table:
    rows = [measure_online_run(seed) for seed in ONLINE_SEEDS]
    return Table(title="w-learning-online at its defaults", header=["seed", "score"], rows=rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or BUILTIN_WORLDS:
        print(create_online_table() if name == "online" else create_world_table(name), end="\n\n", flush=True)
