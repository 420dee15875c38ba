"""SIGKILL at random times. The tests send it a few times, and `python -m benchmarks.kills` 60 times."""

import random
import shutil
import signal
import time

from tests.evolve.stored_files import read_candidate_logs
from tests.helpers import SMALL_RUN_FLAGS, SMALL_RUN_OPTIONS, read_result_files, run_python, spawn_python

RUN_ARGUMENTS = f"-m evolve {SMALL_RUN_FLAGS} --generations 150".split()
COMPARE_ARGUMENTS = f"-m evolve compare original revised {SMALL_RUN_FLAGS} --generations 30 --repeats 2".split()
MAX_KILLS_PER_DIRECTORY = 3


def wait_until(condition, process):
    """Poll `condition`, and fail if `process` exits first."""
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def _start_or_resume(arguments, directory):
    """Return the process once it has locked `directory`."""
    lock_path = directory / ".lock"
    lock_path.unlink(missing_ok=True)
    if any(directory.glob("*.json")):
        process = spawn_python("-m", "evolve", "resume", directory, "--quiet")
    else:
        process = spawn_python(*arguments, "--out", directory)
    wait_until(lock_path.exists, process)
    return process


def _wait_for_success(process):
    _, stderr = process.communicate()
    assert process.returncode == 0, stderr


def _remove_incomplete_generation(log):
    rows = log.split(b"\n")[:-1]
    population_size = SMALL_RUN_OPTIONS["population"]
    generation_count = (len(rows) - 1) // population_size
    return b"\n".join(rows[: 1 + generation_count * population_size])


def _kill_after_delay(arguments, directory, delay_seconds):
    """Return whether the process was still running. Assert that it kept every generation that it started with."""
    earlier_logs = read_candidate_logs(directory)
    process = _start_or_resume(arguments, directory)
    time.sleep(delay_seconds)
    process.kill()
    process.communicate()
    for path, log in earlier_logs.items():
        assert path.read_bytes().startswith(_remove_incomplete_generation(log))
    return process.returncode == -signal.SIGKILL


def kill_and_resume(arguments, parent_directory, kill_count):
    """Kill a command and its resumes `kill_count` times.

    Returns the number of directories that were then completed. Each is asserted to equal an uninterrupted one.
    """
    rng = random.Random(kill_count)
    expected_directory = parent_directory / "uninterrupted"
    directory = parent_directory / "killed"
    run_python("-m", "evolve", *SMALL_RUN_FLAGS.split(), "--out", parent_directory / "warm-up")  # compiles the kernels
    process = _start_or_resume(arguments, expected_directory)
    start_time = time.monotonic()
    _wait_for_success(process)
    duration = time.monotonic() - start_time

    completed_count = 0
    while kill_count:
        for _ in range(min(kill_count, MAX_KILLS_PER_DIRECTORY)):
            kill_count -= _kill_after_delay(arguments, directory, rng.uniform(0, duration * 0.8))
        _wait_for_success(_start_or_resume(arguments, directory))
        assert read_result_files(directory) == read_result_files(expected_directory)
        completed_count += 1
        shutil.rmtree(directory)
    return completed_count
