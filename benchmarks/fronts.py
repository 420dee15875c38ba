"""Compare champions in MO-Gymnasium's environments with the known Pareto fronts: python -m benchmarks.fronts"""

from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import evolve
from evolve.reporting.table import Table
from evolve.storage.records import Champion
from sim.arbiters import BUILTIN_ARBITERS
from sim.worlds.sampled.source_env import create_factory

ARBITER_ENVIRONMENT = "deep-sea-treasure-v0"
TIME_POINTS = (1, 2, 0.2)  # of r1, which is that environment's time penalty
ENVIRONMENTS = ("resource-gathering-v0", "fruit-tree-v0", "fishwood-v0", "breakable-bottles-v0", "four-room-v0")


def find_champion(environment_id: str, **options: Any) -> Champion:
    with TemporaryDirectory() as directory:
        return evolve.run(world=f"gym:{environment_id}", seed=1, out=directory, quiet=True, **options).champion


def format_best_front_score(environment_id: str, r1_points: float = 1) -> str:
    with create_factory(environment_id)() as env:
        if not hasattr(env.unwrapped, "pareto_front"):
            return "none given"
        front = np.array(env.unwrapped.pareto_front(gamma=1.0))
    front[:, 1] *= r1_points
    return f"{front.sum(axis=1).max():.2f}"


def compare_arbiters() -> Table:
    rows = [["best on the front", *(format_best_front_score(ARBITER_ENVIRONMENT, points) for points in TIME_POINTS)]]
    for name, arbiter in BUILTIN_ARBITERS.items():
        if arbiter.weights == "agents":
            champions = [
                find_champion(ARBITER_ENVIRONMENT, arbiter=name, settings={"points.r1": points})
                for points in TIME_POINTS
            ]
            rows.append([name, *(f"{champion.score:.2f}" for champion in champions)])
    return Table(title=ARBITER_ENVIRONMENT, header=["", *(f"r1 = {points}" for points in TIME_POINTS)], rows=rows)


def compare_environments() -> Table:
    rows = []
    for environment_id in ENVIRONMENTS:
        champion = find_champion(environment_id)
        rows.append(
            [
                environment_id,
                str(champion.estimate),
                f"{champion.in_model.mean:.2f}",
                f"{champion.beside['random'].score:.2f}",
                format_best_front_score(environment_id),
            ]
        )
    header = ["", "real score", "in the model", "random", "best on the front"]
    return Table(title="One point for each component", header=header, rows=rows)


if __name__ == "__main__":
    print(compare_arbiters(), compare_environments(), sep="\n\n")
