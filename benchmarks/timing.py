"""Timers for the speed benchmark. Each reports the median of repeated runs."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

from sim.jit.kernel import Kernel

PROJECT_ROOT = Path(__file__).parents[1]
DEFAULT_REPEAT_COUNT = 3
MAX_RSS_UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10

# A child inherits its parent's peak memory, so a small process starts the command.
LAUNCHER_PROGRAM = """import os, subprocess, sys, time
start_time = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start_time, usage.ru_maxrss, os.waitstatus_to_exitcode(status))"""

type Rows = Iterator[Sequence[str]]
"""A table's header, and then its rows."""


class ResourceUsage(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure_seconds(function: Callable[[], object], repeat_count: int = DEFAULT_REPEAT_COUNT) -> float:
    """Return the median wall-clock time of a call."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return median(durations)


def run_command(line: str, expected_exit_code: int = 0, use_empty_cache: bool = False) -> ResourceUsage:
    """Run `python -m evolve LINE` once."""
    arguments = [sys.executable, "-c", LAUNCHER_PROGRAM, sys.executable, "-m", "evolve", *shlex.split(line)]
    environment = os.environ | {"PYTHONPATH": str(PROJECT_ROOT)}
    with TemporaryDirectory() as empty_directory:
        if use_empty_cache:
            environment["REWARD_EVOLVE_CACHE"] = empty_directory
        result = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    seconds, max_rss, exit_code = map(float, result.stdout.split())
    if exit_code != expected_exit_code:
        raise RuntimeError(f"{line!r} exited with {exit_code:g}, not {expected_exit_code}: {result.stderr}")
    return ResourceUsage(seconds=seconds, peak_megabytes=max_rss / MAX_RSS_UNITS_PER_MEGABYTE)


def measure_command(line: str, expected_exit_code: int = 0, use_empty_cache: bool = False) -> ResourceUsage:
    """Return the median time and the median peak memory of `python -m evolve LINE`."""
    usages = [run_command(line, expected_exit_code, use_empty_cache) for _ in range(DEFAULT_REPEAT_COUNT)]
    return ResourceUsage(
        seconds=median(usage.seconds for usage in usages),
        peak_megabytes=median(usage.peak_megabytes for usage in usages),
    )


@contextmanager
def record_kernel_seconds() -> Iterator[list[float]]:
    """Yield a list that receives the CPU time of each call of compiled code."""
    durations = []
    call_kernel = Kernel.__call__

    def call_timed_kernel(*arguments: Any) -> Any:
        start_time = time.thread_time()
        try:
            return call_kernel(*arguments)
        finally:
            durations.append(time.thread_time() - start_time)

    with patch.object(Kernel, "__call__", call_timed_kernel):
        yield durations
