"""The cost of a call, and how busy the workers are, in real processes and real time."""

import sys
from pathlib import Path

import evolve
from benchmarks.timing import Rows, measure_command, run_command

MEDIAN_CALL_SECONDS = 4
CALLS_PER_WORKER = 20

PROBLEM_SOURCE = """import math, random, time
from evolve import Problem

def evaluate(rewards, seed):
    rng = random.Random(f"{{seed}} {{rewards}}")
    seconds = {median_seconds} * rng.lognormvariate(0, 0.6)
    time.sleep(seconds)
    error = sum(math.log10(value / 0.3) ** 2 for value in rewards.values())
    return {{"success": rng.gauss(-error, 0.05), "seconds": seconds}}

ranges = dict.fromkeys("abcd", (0.01, 10))
problem = Problem(
    evaluate=evaluate, rewards=ranges, points={{"success": 1}}, baseline={baseline}, reuse_process={reuse_process}
)
"""


def _write_problem(median_seconds: float, has_baseline: bool = False, reuse_process: bool = False) -> None:
    baseline = dict.fromkeys("abcd", 1) if has_baseline else None
    source = PROBLEM_SOURCE.format(median_seconds=median_seconds, baseline=baseline, reuse_process=reuse_process)
    Path("tune.py").write_text(source)


def measure_overhead() -> Rows:
    """The difference between two numbers of empty calls leaves out the command's start-up."""
    yield "an empty call", "ms"
    Path("train.py").write_text("""print('{"success": 1}')""")
    command = f'command = "{sys.executable} train.py {{a}} {{seed}}"'
    Path("tune.toml").write_text(f"{command}\n[rewards]\na = [1, 2]\n[points]\nsuccess = 1")
    for label, arguments, reuse_process in (
        ("in a new process", "--problem tune.py --rewards 1,1,1,1", False),
        ("in a reused process", "--problem tune.py --rewards 1,1,1,1", True),
        ("as a command that starts Python", "--problem tune.toml --rewards 1", False),
    ):
        _write_problem(0, reuse_process=reuse_process)
        few, many = (
            measure_command(f"score {arguments} --jobs 1 --quiet --trials {count}").seconds for count in (2, 102)
        )
        yield label, f"{10 * (many - few):.1f}"


def measure_utilisation() -> Rows:
    """The time inside `evaluate`, over the workers times the wall time of the whole command."""
    yield "workers", "baseline", "calls", "seconds", "utilisation"
    for worker_count in (8, 32):
        for has_baseline in (True, False):
            _write_problem(MEDIAN_CALL_SECONDS, has_baseline)
            directory = f"run-{worker_count}-{has_baseline}"
            budget = CALLS_PER_WORKER * worker_count
            usage = run_command(
                f"--problem tune.py --budget {budget} --jobs {worker_count} --seed 1 --quiet --out {directory}"
            )
            calls = evolve.Run(directory).calls
            utilisation = calls["seconds"].sum() / worker_count / usage.seconds
            yield str(worker_count), str(has_baseline), str(len(calls)), f"{usage.seconds:.0f}", f"{utilisation:.0%}"
