"""Steps per second in the house, as a ratio to another revision: python -m benchmarks.revision REVISION ARBITER ...

Both revisions score a small and a large table through the command line, in turn. The difference in CPU time leaves
out start-up and the work that a trial's candidates share.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed.inputs import write_reward_table
from benchmarks.timing import DEFAULT_REPEAT_COUNT, PROJECT_ROOT
from sim.engine.simulator import Simulator

TIMED_STEP_COUNT = 50_000_000
TRIAL_COUNT = 2


def measure_cpu_seconds(project: Path, table: Path, arbiter: str) -> float:
    options = ["--rewards", str(table), "--arbiter", arbiter, f"--trials={TRIAL_COUNT}", "--seed=1", "--jobs=1"]
    before = os.times()
    subprocess.run([sys.executable, "-m", "evolve", "score", *options], cwd=project, check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def print_ratio(projects: list[Path], arbiter: str, directory: Path) -> None:
    simulator = Simulator.create("house", arbiter)
    if simulator.arbiter.weights != "agents":
        raise SystemExit(f"arbiter {arbiter!r} takes no table of rewards, so it cannot be timed by this method")
    vector_step_count = simulator.estimate_step_count(TRIAL_COUNT, 1) - simulator.estimate_step_count(TRIAL_COUNT, 0)
    vector_count = TIMED_STEP_COUNT // vector_step_count
    small_table = directory / "small.csv"
    large_table = directory / "large.csv"
    write_reward_table(small_table, 1)
    write_reward_table(large_table, 1 + vector_count)

    def measure_speed(project: Path) -> float:
        small, large = (measure_cpu_seconds(project, table, arbiter) for table in (small_table, large_table))
        return vector_count * vector_step_count / (large - small) / 1e6

    for project in projects:
        measure_cpu_seconds(project, small_table, arbiter)  # fills the compile cache
    speeds = [[measure_speed(project) for project in projects] for _ in range(DEFAULT_REPEAT_COUNT)]
    rounds = ", ".join(f"{current:.1f} / {other:.1f}" for other, current in speeds)
    print(f"{arbiter}: {median(current / other for other, current in speeds):.2f} (million steps/s: {rounds})")


def main() -> None:
    revision, *arbiters = sys.argv[1:]
    with TemporaryDirectory() as directory:
        archive = subprocess.check_output(["git", "archive", revision], cwd=PROJECT_ROOT)
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
        for arbiter in arbiters:
            print_ratio([Path(directory), PROJECT_ROOT], arbiter, Path(directory))


if __name__ == "__main__":
    main()
