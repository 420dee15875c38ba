"""Parallel execution, through joblib. How work is divided never changes a result."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import joblib
from joblib.parallel import ParallelBackendBase, ThreadingBackend, get_active_backend

from evolve.core.arrays import FloatArray
from evolve.core.outcome import Outcome, concatenate_outcomes
from evolve.evaluation.evaluator import PreparedTrial, TrialEvaluator
lazy from evolve.evaluation.dask import connect_to_cluster
lazy from evolve.evaluation.forking import run_forked_tasks

TASKS_PER_THREAD = 4
MAX_CANDIDATES_PER_TASK = 256
MAX_PREFETCH_COUNT = 8
MIN_REMOTE_QUEUE_LENGTH = 256  # so that a worker that joins later finds a task

type IdleCallback = Callable[[], None]


class _ThreadBackend(ThreadingBackend):  # type: ignore[misc]
    """Threads for one batch.

    joblib's own backend polls for results every 10 ms, which is a fifth of a generation. Its pool also starts a
    resource tracker process, which outlives a kill and prints warnings.
    """

    supports_retrieve_callback = False

    def __init__(self, thread_count: int) -> None:
        super().__init__()
        self._executor = ThreadPoolExecutor(thread_count)

    def submit(self, func: Callable[[], Any], callback: Callable[[], None]) -> Future[Any]:
        def run_task() -> Any:
            result = func()
            callback()  # before the future completes, or joblib would sleep until the callback had run
            return result

        return self._executor.submit(run_task)

    def retrieve_result(self, out: Future[Any], timeout: float | None = None) -> Any:
        return out.result()

    def terminate(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Executor:
    """Runs tasks on `requested_job_count` threads, or on a joblib backend in other processes."""

    requested_job_count: int
    remote_backend: ParallelBackendBase | None = None
    may_fork: bool = False  # for trials that hold the GIL. No other thread may then simulate

    @property
    def job_count(self) -> int:
        """Queried for each batch, because a cluster can grow."""
        if self.remote_backend:
            return int(self.remote_backend.effective_n_jobs(self.requested_job_count))
        return self.requested_job_count

    def run_tasks[T](self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Yield the results in order."""
        # A `Parallel` that is reused after an error can return a stale result, so each batch gets its own.
        if self.remote_backend:
            parallel = joblib.Parallel(
                self.requested_job_count,
                backend=self.remote_backend,
                batch_size=1,
                pre_dispatch=max(MIN_REMOTE_QUEUE_LENGTH, 2 * self.job_count),
                return_as="generator" if self.remote_backend.supports_return_generator else "list",
            )
        else:
            parallel = joblib.Parallel(self.job_count, backend=_ThreadBackend(self.job_count), batch_size=1)
        yield from parallel(joblib.delayed(task)() for task in tasks)

    def _choose_task_size(self, trial_count: int, candidate_count: int, batch_size: int) -> int:
        tasks_per_trial = math.ceil(self.job_count / trial_count)
        task_size = math.ceil(candidate_count / tasks_per_trial)
        if self.remote_backend:  # each remote task prepares its trial again, so there are as few as possible
            return task_size
        if tasks_per_trial > 1:  # threads share a prepared trial, and smaller tasks balance their load
            balanced_size = batch_size * math.ceil(candidate_count / (tasks_per_trial * TASKS_PER_THREAD) / batch_size)
            task_size = min(task_size, balanced_size)
        return min(task_size, MAX_CANDIDATES_PER_TASK)

    def evaluate(
        self, trials: deque[PreparedTrial], rewards: FloatArray, evaluator: TrialEvaluator, on_idle: IdleCallback | None
    ) -> Outcome:
        """Return arrays of shape (trial_count, candidate_count, ...). Empties `trials`, to free each when done."""
        trial_count = len(trials)
        task_size = self._choose_task_size(trial_count, len(rewards), evaluator.batch_size)
        tasks = (
            partial(trial.evaluate, rewards[start : start + task_size])
            for trial in (trials.popleft() for _ in range(trial_count))
            for start in range(0, len(rewards), task_size)
        )
        results: Iterable[Outcome | None]
        if self.may_fork and evaluator.prefers_processes and 1 < self.job_count < trial_count:
            results = run_forked_tasks(list(tasks), self.job_count)
        else:
            results = self.run_tasks(chain[Callable[[], Outcome | None]](tasks, [on_idle] if on_idle else []))
        outcome = concatenate_outcomes(result for result in results if result is not None)
        return outcome.map_arrays(lambda values: values.reshape(trial_count, len(rewards), values.shape[-1]))

    def prefetch_trials(self, trials: Iterator[PreparedTrial]) -> Iterator[tuple[PreparedTrial, IdleCallback | None]]:
        """Yield each trial with a callback that starts preparing a later one.

        The first thread to run out of tasks calls it, which uses the time in which the next generation is bred.
        """
        if self.remote_backend or self.job_count == 1:
            yield from zip(trials, repeat(None))
            return
        prefetch_count = min(self.job_count, MAX_PREFETCH_COUNT)
        pending_trials = deque[PreparedTrial]()
        with ThreadPoolExecutor(prefetch_count) as pool:

            def prepare_trials(count: int = 1) -> None:
                for trial in islice(trials, count):
                    pending_trials.append(trial)
                    pool.submit(trial.prepare)

            prepare_trials(prefetch_count)
            while pending_trials:
                yield pending_trials.popleft(), prepare_trials


@contextmanager
def create_executor(
    job_count: int | None = None, scheduler_address: str | None = None, may_fork: bool = False
) -> Iterator[Executor]:
    """Use the Dask cluster if one is named, else the caller's `joblib.parallel_config`, else a thread for each core."""
    if scheduler_address is not None:
        with connect_to_cluster(scheduler_address) as cluster_backend:
            yield Executor(-1, cluster_backend)
        return
    backend, _ = get_active_backend(prefer="threads")
    _, configured_job_count = get_active_backend()
    job_count = job_count or configured_job_count or -1
    if getattr(backend, "uses_threads", False):
        yield Executor(backend.effective_n_jobs(job_count), may_fork=may_fork)
    else:
        yield Executor(job_count, backend)
