import os
import subprocess
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[1]
TUG_WORLD = PROJECT_ROOT / "tests/worlds/tug.py"
CORRIDOR_WORLD = PROJECT_ROOT / "tests/worlds/corridor.py"
REFERENCE_REWARDS = [0.6, 0.4, 0.3, 0.02, 0.1, 0.2, 0.3, 0.8]

SHORT_PHASES = {"q_steps": 6000, "w_steps": 2000, "train_steps": 4000, "test_steps": 2000}
SHORT_PHASE_SETTINGS = {f"learning.{name}": step_count for name, step_count in SHORT_PHASES.items()}
SHORT_PHASE_FLAGS = "--set " + " ".join(f"{name}={step_count}" for name, step_count in SHORT_PHASE_SETTINGS.items())
SMALL_RUN_OPTIONS = {
    "generations": 4,
    "population": 8,
    "trials": 4,
    "seed": 1,
    "settings": SHORT_PHASE_SETTINGS,
    "quiet": True,
}
SMALL_RUN_FLAGS = f"--generations 4 --population 8 --trials 4 --seed 1 --quiet {SHORT_PHASE_FLAGS}"


def spawn_python(*arguments, env=None, **popen_options):
    environment = {**os.environ, "PYTHONPATH": str(PROJECT_ROOT), **(env or {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **pipes | popen_options)


def run_python(*arguments, **popen_options):
    process = spawn_python(*arguments, **popen_options)
    stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def read_result_files(directory):
    """Return the bytes of every table and record in `directory`, by relative path."""
    paths = (path for path in Path(directory).rglob("*") if path.suffix in (".csv", ".json", ".jsonl"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
