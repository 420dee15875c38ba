"""Sharing the workers among many runs."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import partial

from evolve.evaluation.executor import Executor
from evolve.experiment.exploit_check import ExploitCheck
from evolve.experiment.runner import RunContext, complete_run, estimate_run_cost, run_search, run_selection
from evolve.experiment.spec import RunSpec
from evolve.storage.candidate_log import Generation
from evolve.storage.files import lock_directory
from evolve.storage.run import Run, RunResult, save_run_result

MAX_REMOTE_RUN_EVALUATIONS = 200_000  # a worker holds the whole log in memory
MAX_CONCURRENT_RUN_COUNT = 256

type PendingRuns = Sequence[tuple[Run, RunSpec]]


def _execute_run_in_memory(spec: RunSpec, check_exploits: ExploitCheck) -> tuple[list[Generation], RunResult]:
    context = RunContext(executor=Executor(1), check_exploits=check_exploits)
    generations: list[Generation] = []
    loop = run_search(spec, context, logged=(), store_generation=generations.append)
    return generations, run_selection(loop, context, generations)


def _dispatch_remote_runs(pending_runs: PendingRuns, context: RunContext) -> None:
    """Give each remote worker a whole run, because one generation is too small to divide among many."""
    new_runs = [
        (run, spec)
        for run, spec in pending_runs
        if spec.generation_count * spec.population_size <= MAX_REMOTE_RUN_EVALUATIONS and not any(run.log.recover())
    ]
    results = context.executor.run_tasks(
        partial(_execute_run_in_memory, spec, context.check_exploits) for _, spec in new_runs
    )
    for number, ((run, spec), (generations, result)) in enumerate(zip(new_runs, results, strict=True), 1):
        with lock_directory(run.folder):
            run.log.create()
            for generation in generations:
                run.log.append(generation)
            save_run_result(run, result)
        context.progress.advance(estimate_run_cost(spec))
        context.progress.set_status(f"{number} of {len(pending_runs)} runs")


def _complete_runs_concurrently(pending_runs: PendingRuns, context: RunContext) -> None:
    """Run as many at once as divide the threads evenly, since concurrent runs do not wait for each other's `ask`."""
    executor = context.executor
    concurrent_run_count = 1
    if context.pool:  # each run's threads only wait, and one run's calls fill the workers that another leaves idle
        concurrent_run_count = min(len(pending_runs), MAX_CONCURRENT_RUN_COUNT) or 1
    elif not executor.remote_backend:
        concurrent_run_count = math.gcd(len(pending_runs), executor.job_count)
        executor = replace(executor, requested_job_count=executor.job_count // concurrent_run_count, may_fork=False)
    is_cancelled = threading.Event()
    callback_lock = threading.Lock()

    def handle_generation(generation: Generation) -> object:
        if is_cancelled.is_set():
            raise CancelledError
        with callback_lock:
            return context.callback(generation) if context.callback else None

    def complete_locked_run(number: int, run: Run, spec: RunSpec) -> None:
        status_prefix = f"run {number} of {len(pending_runs)}, "
        with lock_directory(run.folder):
            complete_run(
                run, spec, replace(context, executor=executor, callback=handle_generation, status_prefix=status_prefix)
            )

    pool = ThreadPoolExecutor(concurrent_run_count)
    try:
        futures = [pool.submit(complete_locked_run, number, *pending) for number, pending in enumerate(pending_runs, 1)]
        for future in as_completed(futures):
            future.result()
    except BaseException as error:
        if context.pool:
            context.pool.stop(error)
        raise
    finally:
        is_cancelled.set()
        pool.shutdown(cancel_futures=True)


def complete_runs(pending_runs: PendingRuns, context: RunContext) -> None:
    """Lock and complete each run."""
    can_stop_early = context.time_limit is not None or context.callback is not None
    if context.executor.remote_backend and not context.pool and not can_stop_early and len(pending_runs) > 1:
        _dispatch_remote_runs(pending_runs, context)
    _complete_runs_concurrently([(run, spec) for run, spec in pending_runs if not run.has_champion], context)
