"""An existing Dask cluster as a joblib backend. Unlike joblib's own, it reports lost tasks and missing workers."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from joblib.parallel import ParallelBackendBase
lazy from distributed import Client, KilledWorker

from evolve.version import VERSION
from sim.support.errors import InputError, TransientError

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 3
WORKER_TIMEOUT_SECONDS = 600  # an adaptive cluster starts its workers only once tasks are queued
# An expression, because a worker without this package could not unpickle one of its functions.
VERSION_EXPRESSION = "__import__('evolve.version').version.VERSION"


class ClusterError(TransientError):
    """The cluster cannot do the work."""


def _require_same_version(client_version: str, worker_version: object, worker_name: str) -> None:
    if worker_version != client_version:
        installed = f"reward-evolve {worker_version}" if isinstance(worker_version, str) else "no reward-evolve"
        raise ClusterError(
            f"{worker_name} has {installed}, and this machine has {client_version}: install the same on both"
        )


def _run_on_worker(client_version: str, task: Callable[[], Any]) -> Any:
    _require_same_version(client_version, VERSION, "a worker")  # workers can join at any time
    return task()


class DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    supports_return_generator = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def count_threads(self) -> int:
        return int(sum(self.client.nthreads().values()))

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Return at least 2, or joblib would run the tasks in this process."""
        return max(2, self.count_threads())

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        future = self.client.submit(_run_on_worker, VERSION, func, pure=False)
        future.add_done_callback(callback)
        return future

    def _wait_for_task(self, future: Any, is_cancelled: Callable[[], bool]) -> None:
        """Wait on an event, because `Future.result(timeout)` also raises a task's own `TimeoutError`."""
        is_done = threading.Event()
        future.add_done_callback(lambda _: is_done.set())
        idle_seconds = 0
        while not is_done.wait(1):
            if is_cancelled():
                future.cancel()
                return
            idle_seconds = 0 if self.client.nthreads() else idle_seconds + 1
            if idle_seconds == 1:
                logger.warning("The cluster has no workers. Waiting up to %d seconds for one.", WORKER_TIMEOUT_SECONDS)
            if idle_seconds > WORKER_TIMEOUT_SECONDS:
                raise ClusterError("the cluster has no workers: start some with `dask worker`")

    def retrieve_result(self, out: Any, timeout: float | None = None) -> Any:
        return self._retrieve_result(out, is_cancelled=bool)

    def run_task[T](self, task: Callable[[], T], is_cancelled: Callable[[], bool]) -> T:
        result: T = self._retrieve_result(self.submit(task, callback=lambda _: None), is_cancelled)
        return result

    def _retrieve_result(self, out: Any, is_cancelled: Callable[[], bool]) -> Any:
        try:
            self._wait_for_task(out, is_cancelled)
            return out.result()
        except (KilledWorker, CancelledError, OSError) as error:
            if out.status == "error" and not isinstance(error, KilledWorker):
                raise  # the task's own exception
            raise ClusterError(f"the cluster lost a task: {' '.join(str(error).split())}") from None


@contextmanager
def _silence_logger(name: str) -> Iterator[None]:
    silenced_logger = logging.getLogger(name)
    level = silenced_logger.level
    silenced_logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        silenced_logger.setLevel(level)


@contextmanager
def connect_to_cluster(address: str) -> Iterator[DaskBackend]:
    try:
        client_class: Any = Client  # imports Dask, which sets its logger's level
    except ModuleNotFoundError:
        raise InputError("--scheduler needs Dask: install this package with its [cluster] extra") from None
    with _silence_logger("distributed"):
        try:
            client = client_class(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            for worker_address, version in client.run(eval, VERSION_EXPRESSION, on_error="return").items():
                _require_same_version(VERSION, version, f"worker {worker_address}")
            yield DaskBackend(client)
