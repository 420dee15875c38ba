"""The resources that commands share: workers, a progress display and an output directory."""

import logging
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from evolve.api.command import is_command_line
from evolve.auditing.run_check import check_champion
from evolve.core.defaults import MAX_DEFAULT_WORKER_COUNT
from evolve.core.progress import show_progress
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.executor import Executor, create_executor
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.runner import RunContext
from evolve.storage.call_journal import CALLS_DIRECTORY, FAILURES_FILE
from evolve.storage.files import create_output_directory, lock_directory
from evolve.storage.run import Run
from fitness import Fitness
from sim.support.errors import InputError
lazy from evolve.calls.cluster import ClusterExecutor
lazy from evolve.calls.executor import CallExecutor, LocalExecutor
lazy from evolve.calls.opening import open_call_pool, require_same_code
lazy from evolve.evaluation.dask import DaskBackend
lazy from evolve.evaluation.problem import ProblemEvaluator

logger = logging.getLogger(__name__)

type Options = Mapping[str, Any]


def _find_cluster(executor: Executor) -> DaskBackend | None:
    client = getattr(executor.remote_backend, "client", None)
    return DaskBackend(client) if client else None


def open_executor(options: Options) -> AbstractContextManager[Executor]:
    if "devices" in options and "scheduler" in options:
        raise InputError(
            "devices are this machine's: on a cluster, start each worker with its own CUDA_VISIBLE_DEVICES"
        )
    may_fork = is_command_line.get() and sys.platform == "linux"  # a caller's process may have threads of its own
    return create_executor(options.get("jobs"), options.get("scheduler"), may_fork)


def count_call_workers(options: Options, executor: Executor) -> int:
    """Return the number of a problem's calls that run at once. An adaptive cluster may have no worker yet."""
    if cluster := _find_cluster(executor):
        return cluster.count_threads() or MAX_DEFAULT_WORKER_COUNT
    if "jobs" not in options and "devices" in options:
        return len(options["devices"])
    is_requested = "jobs" in options or joblib.parallel.get_active_backend()[1] is not None
    return executor.job_count if is_requested else min(executor.job_count, MAX_DEFAULT_WORKER_COUNT)


@contextmanager
def open_run_context(
    options: Options,
    executor: Executor,
    evaluator: Evaluator,
    *,
    directory: Path,
    stored_digest: str | None,
    fitnesses: Sequence[Fitness],
    total_cost: int,
    is_extra: bool = False,
) -> Iterator[RunContext]:
    """Show progress and, for a problem, start the workers.

    Args:
        options: The execution options.
        executor: Where simulations run, and whether there is a cluster.
        evaluator: What is evaluated.
        directory: The locked directory of a problem's journal.
        stored_digest: The hash of the problem in that directory's record.
        fitnesses: The functions under which a call must have a score.
        total_cost: The estimated cost of all the work.
        is_extra: Whether the calls are outside the budget of the run that owns the journal.
    """
    with show_progress(total_cost, options.get("quiet", False)) as progress:
        if not evaluator.is_expensive:
            yield RunContext(executor=executor, progress=progress, check_exploits=check_champion)
            return
        assert isinstance(evaluator, ProblemEvaluator)
        program = evaluator.program

        def create_call_executor(trace_directory: Path) -> CallExecutor:
            if cluster := _find_cluster(executor):
                return ClusterExecutor(program, cluster, trace_directory)
            return LocalExecutor(
                program, count_call_workers(options, executor), options.get("devices", ()), trace_directory
            )

        with open_call_pool(
            program,
            directory,
            stored_digest=stored_digest or program.digest,
            create_executor=create_call_executor,
            fitnesses=fitnesses,
            progress=progress,
            timeout=evaluator.record.timeout,
            is_extra=is_extra,
        ) as pool:
            yield RunContext(executor=executor, pool=pool, progress=progress, check_exploits=check_champion)


@contextmanager
def _open_scratch_journal() -> Iterator[Path]:
    """Yield a directory for calls that belong to no run. It is kept under runs/ if one printed, saved or failed."""
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        try:
            yield directory
        finally:
            if any(directory.glob(f"{CALLS_DIRECTORY}/*")) or (directory / FAILURES_FILE).exists():
                destination = create_output_directory("calls")
                for path in directory.glob("[!.]*"):
                    shutil.move(path, destination)
                logger.info("The calls' logs and files are in %s", destination)


def _open_journal(stack: ExitStack, spec: EvaluationSpec, run: Run | None) -> tuple[Path, Run | None]:
    """Return the directory of the journal that `spec` can use, and `run` if that is the run's."""
    evaluator = spec.evaluator
    assert isinstance(evaluator, ProblemEvaluator)
    if run and run.world.agents == evaluator.record.agents:
        try:
            require_same_code(evaluator.program, run.journal_directory, run.world.sha256 or "", is_strict=True)
            stack.enter_context(lock_directory(run.journal_directory))
            return run.journal_directory, run
        except (InputError, OSError) as error:
            logger.warning("The calls of %s are not used or extended: %s.", run.folder, error)
    return stack.enter_context(_open_scratch_journal()), None


@contextmanager
def open_batch_evaluator(
    options: Options, spec: EvaluationSpec, total_cost: int, run: Run | None = None
) -> Iterator[tuple[BatchEvaluator, EvaluationSpec]]:
    """Yield the means to evaluate outside a run, and `spec` with the scores of the calls of `run`, which it extends."""
    with ExitStack() as stack:
        directory = Path()
        if spec.evaluator.is_expensive:
            directory, run = _open_journal(stack, spec, run)
            spec = spec.with_earlier_scores(*map(spec.compute_scores, run.list_measurements() if run else ()))
        executor = stack.enter_context(open_executor(options))
        context = stack.enter_context(
            open_run_context(
                options,
                executor,
                spec.evaluator,
                directory=directory,
                stored_digest=run.world.sha256 if run else None,
                fitnesses=[spec.fitness],
                total_cost=total_cost,
                is_extra=True,
            )
        )
        yield context.create_batch_evaluator(spec.seed), spec


def select_output_directory(out: str | Path | None, label: str) -> Path:
    """Return `out`, or else create a directory under runs/."""
    return create_output_directory(label) if out is None else Path(out)
