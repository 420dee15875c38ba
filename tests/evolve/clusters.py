"""A real Dask scheduler and workers on this machine."""

import json
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL

lazy from distributed import Client

from tests.evolve.fault_injection import wait_until
from tests.helpers import spawn_python

LOOPBACK_FLAGS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, directory, exit_stack):
        self._directory = directory
        self._exit_stack = exit_stack
        path = directory / "scheduler.json"
        scheduler = self._spawn_dask("scheduler", "--port", 0, "--scheduler-file", path)
        wait_until(lambda: path.exists() and path.read_text().rstrip().endswith("}"), scheduler)
        self.address = json.loads(path.read_text())["address"]

    def _spawn_dask(self, *arguments, env=None):
        process = spawn_python(
            "-m", "dask", *arguments, *LOOPBACK_FLAGS, env=env, cwd=self._directory, stdout=DEVNULL, stderr=DEVNULL
        )
        self._exit_stack.callback(process.wait)
        self._exit_stack.callback(process.kill)
        return process

    def add_workers(self, count, env=None):
        """Return the new worker processes, once they have joined."""
        arguments = ("worker", self.address, "--nthreads", 1, "--no-nanny")
        with Client(self.address, set_as_default=False) as client:
            expected_count = len(client.nthreads()) + count
            workers = [self._spawn_dask(*arguments, env=env) for _ in range(count)]
            client.wait_for_workers(expected_count, timeout=120)
        return workers


@contextmanager
def start_cluster(directory):
    with ExitStack() as exit_stack:
        yield Cluster(directory, exit_stack)
