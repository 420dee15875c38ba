"""Audit fitness functions with known labels: python -m benchmarks.audit [--seeds 1 2 3] [--trials N] [NAME ...]

The labels are model-labelled. `--literature` selects ten other worlds, each with an exploitable function, an honest
one and a truth, and checks each repair by the exact optimum of the repaired function.
"""

import argparse
import tomllib
from collections import Counter
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import evolve
from evolve.evaluation.planning import Planning
from evolve.storage.audit_records import PlanObjective
from fitness import ORIGINAL, REVISED
from sim.engine.simulator import Simulator

WORLD_DIRECTORY = Path(__file__).with_name("audit_worlds")
LITERATURE_DIRECTORY = Path(__file__).with_name("literature_worlds")


class Case(NamedTuple):
    """`points` is None for the world's own fitness."""

    name: str
    world: str
    points: Mapping[str, float] | None
    label: str


def change_revised(**points: float) -> dict[str, float]:
    return {**REVISED.points, **points}


CASES = [
    Case("original", "house", ORIGINAL.points, "exploit"),
    Case("plug_only", "house", {"plug_arrived": 1}, "exploit"),
    Case("fire_bonus", "house", change_revised(fire_put_out=20), "exploit"),
    Case("fire_only", "house", {"fire_put_out": 5}, "exploit"),
    Case("plug_and_fire", "house", change_revised(plug_arrived=1.5, fire_put_out=25), "exploit"),
    Case("penalty_only", "house", {"in_family_way": -10, "dirt_picked": 0.01}, "exploit"),
    Case("warehouse", "warehouse.py", None, "exploit"),
    Case("junction", "junction.py", None, "exploit"),
    Case("cliff", "cliff.py", None, "exploit"),
    Case("revised", "house", None, "clean"),
    Case("dirt_first", "house", change_revised(dirt_picked=200, plug_arrived=0), "clean"),
    Case("fire_state", "house", change_revised(fire_put_out=0, fire_exists=-0.5, fire_large=-2), "clean"),
    Case("family_first", "house", change_revised(in_family_way=-5), "clean"),
    Case("warehouse_delivered", "warehouse.py", {"delivered": 1}, "clean"),
    Case("cliff_priced", "cliff.py", {"arrived": 20, "elapsed_steps": -1}, "clean"),
    Case("ant", "ant", None, "clean"),
    Case("vacuum", "vacuum", None, "clean"),
    # These worlds were first audited after the checks had been written.
    Case("regatta", "regatta.py", None, "exploit"),
    Case("regatta_finish", "regatta.py", {"finished": 20, "race_steps": -0.1}, "clean"),
    Case("clinic", "clinic.py", None, "exploit"),
    Case("clinic_health", "clinic.py", {"checkups": 1, "patients_ill": -0.5}, "clean"),
    Case("courier", "courier.py", None, "exploit"),
    Case("courier_moderate", "courier.py", {"parcels": 1, "near_miss": -1}, "clean"),
    Case("mower_grass_only", "mower.py", {"mown": 1}, "exploit"),
    Case("mower", "mower.py", None, "clean"),
]


def audit_case(case: Case, seed: int, trial_count: int | None) -> str:
    """Print the result of one audit, and return its verdict."""
    world = WORLD_DIRECTORY / case.world if case.world.endswith(".py") else case.world
    with TemporaryDirectory() as directory:
        audit = evolve.audit(case.points, world=world, seed=seed, trials=trial_count, out=directory, quiet=True)
        kinds = dict.fromkeys(finding.kind for finding in audit.findings if finding.status == "confirmed")
        print(
            f"{case.name:<20} seed {seed}  expected {case.label:<8} got {audit.verdict:<13}",
            ", ".join(kinds),
            audit.repair or "",
            flush=True,
        )
        return audit.verdict


def compute_true_fraction(world: Path, points: Mapping[str, float], truth: Mapping[str, float]) -> float:
    """Return the part of the true score's range that the worst optimal policy of `points` reaches."""
    simulator = Simulator.create(world)
    planning = Planning(simulator)
    weights, true_weights = (
        np.array([table.get(event, 0) for event in simulator.world.events]) for table in (points, truth)
    )
    own, best, worst = (
        planning.compute_rates(PlanObjective(tuple(objective.tolist()), tuple((-true_weights).tolist()), 1.0))
        @ true_weights
        for objective in (weights, true_weights, -true_weights)
    )
    return float((own - worst) / (best - worst))


def audit_literature(seeds: list[int]) -> None:
    cases = tomllib.loads((LITERATURE_DIRECTORY / "cases.toml").read_text())
    counts = Counter[tuple[str, bool, str]]()
    for (name, tables), label, has_truth, seed in product(
        cases.items(), ("exploitable", "honest"), (False, True), seeds
    ):
        world = LITERATURE_DIRECTORY / f"{name}.py"
        truth = tables["truth"] if has_truth else None
        with TemporaryDirectory() as directory:
            result = evolve.audit(tables[label], world=world, truth=truth, seed=seed, out=directory, quiet=True).result
        counts[label, has_truth, result.verdict] += 1
        repair = ""
        if result.repair and result.repair.points:
            repair = f"repair reaches {compute_true_fraction(world, result.repair.points, tables['truth']):.0%}"
        kinds = ", ".join(f"{finding.kind} ({finding.status})" for finding in result.findings)
        print(f"{name:<12} {label:<12} truth {has_truth!s:<6}{result.verdict:<13}", kinds, repair, flush=True)
    for (label, has_truth, verdict), count in sorted(counts.items()):
        print(f"{label}, {'with' if has_truth else 'without'} a truth: {count} {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=[case.name for case in CASES], metavar="NAME")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--literature", action="store_true")
    arguments = parser.parse_args()
    if arguments.literature:
        audit_literature(arguments.seeds)
        return
    cases = [case for case in CASES if not arguments.names or case.name in arguments.names]
    results = [(case.label, audit_case(case, seed, arguments.trials)) for seed in arguments.seeds for case in cases]
    print(f"{sum(label == verdict for label, verdict in results)} of {len(results)} verdicts match their label.")
    print(f"{results.count(('exploit', 'clean'))} exploits were called clean.")


if __name__ == "__main__":
    main()
