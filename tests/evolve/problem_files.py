"""A cheap `Problem` in a file. It records each call, and files in its directory make it misbehave."""

import textwrap
from pathlib import Path

import psutil

import evolve

PROBLEM_SOURCE = """
import math, os, random, time
from pathlib import Path
from evolve import Problem

DIRECTORY = Path({directory!r})

def evaluate(rewards, seed):
    print("training with seed", seed)
    (DIRECTORY / f"{{os.getpid()}}.pid").touch()
    calls_path = DIRECTORY / "finished.txt"
    limits = [int(path.stem) for path in DIRECTORY.glob("*.limit")]  # a file that it read would be part of the project
    if limits and len(calls_path.read_text().splitlines()) >= max(limits):
        (DIRECTORY / "blocked").touch()
        time.sleep(600)
    progress, energy = rewards["progress"], rewards["energy"]
    noise = random.Random(f"{{seed}} {{rewards}}").gauss(0, 0.02)
    success = 1 - math.log10(progress / 0.3) ** 2 - (energy + 0.3) ** 2 + noise
    {fault}
    with calls_path.open("a") as file:
        file.write(f"{{seed}} {{progress}} {{energy}}\\n")
    return {{"success": success, "energy": 40 * (1 + energy)}}

problem = Problem(
    evaluate=evaluate,
    rewards={{"progress": (0.01, 10), "energy": (-1, 0)}},
    points={{"success": 1}},
    baseline={{"progress": 1, "energy": 0}},
)
"""


def write_problem(fault="pass"):
    """Write tune.py, with the statement `fault` in line 19 of it."""
    Path("tune.py").write_text(PROBLEM_SOURCE.format(directory=str(Path.cwd()), fault=fault))
    Path("finished.txt").touch()
    return "tune.py"


def read_finished_calls():
    return Path("finished.txt").read_text().splitlines()


def create_problem(evaluate, rewards=None, **fields):
    """Return a cheap problem with the metric `success`, by default of one reward `a`."""
    defaults = {"points": {"success": 1}, "reuse_process": True}
    return evolve.Problem(evaluate=evaluate, rewards=rewards or {"a": (0.01, 1)}, **defaults | fields)


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))


def declare_problem(**fields):
    """Return the last lines of a problem's file, whose function is `evaluate`."""
    fields = {"rewards": {"a": (0.01, 1)}, "points": {"success": 1}, "baseline": {"a": 0.5}} | fields
    arguments = ", ".join(f"{name}={value!r}" for name, value in fields.items())
    return f"\nfrom evolve import Problem\nproblem = Problem(evaluate=evaluate, {arguments})\n"


def write_tune_file(source, path="tune.py", **fields):
    write_files({path: textwrap.dedent(source) + declare_problem(**fields)})
    return path


def list_live_workers():
    """Return the ids of the processes that have made a call and are still running."""
    process_ids = [int(path.stem) for path in Path().glob("*.pid")]
    running = {process.pid for process in psutil.process_iter(["status"]) if process.info["status"] != "zombie"}
    return [process_id for process_id in process_ids if process_id in running]
