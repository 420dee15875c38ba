"""Opening the calls of a directory: its journal, its version of the project, and the workers."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from evolve.calls.executor import CallExecutor
from evolve.calls.failures import describe_failure
from evolve.calls.pool import CallPool
from evolve.calls.program import Program
from evolve.calls.project_version import CodeChangeError, ProjectVersion
from evolve.calls.traces import TRACES_DIRECTORY
from evolve.core.progress import Progress
from evolve.storage.call_journal import CALLS_DIRECTORY, CallJournal, read_calls
from evolve.storage.run import RUN_FILE, Run
from fitness import Fitness
from sim.support.errors import InputError


def has_results(directory: Path) -> bool:
    """Return whether `directory` holds anything but failures from before the first success."""
    if calls := read_calls(directory):
        return not all(call.is_provisional for call in calls)
    # A run that was copied out of a comparison has a log, but no journal.
    return (directory / RUN_FILE).exists() and Run(directory).log.read_last_generation_number() > 0


def require_same_code(program: Program, directory: Path, stored_digest: str, is_strict: bool = False) -> None:
    """Raise CodeChangeError if the project has changed, and either `is_strict` or `directory` has results."""
    change = ProjectVersion(program, directory).find_change(stored_digest)
    if change and (is_strict or has_results(directory)):
        raise CodeChangeError(change)


@contextmanager
def open_call_pool(
    program: Program,
    directory: Path,
    *,
    stored_digest: str,
    create_executor: Callable[[Path], CallExecutor],
    fitnesses: Sequence[Fitness],
    progress: Progress,
    timeout: float | None,
    is_extra: bool,
) -> Iterator[CallPool]:
    """Make calls with the journal in the locked `directory`. `create_executor` receives the directory for traces."""
    require_same_code(program, directory, stored_digest)
    version = ProjectVersion(program, directory)
    journal = CallJournal(directory)
    if version.find_change(stored_digest):  # nothing has worked yet, and the user has corrected the code
        journal.calls.clear()
        journal.rewrite()
        shutil.rmtree(directory / CALLS_DIRECTORY, ignore_errors=True)
        version.reset()
    version.track_entry_file()
    version.save()
    trace_directory = directory.resolve() / TRACES_DIRECTORY
    trace_directory.mkdir(exist_ok=True)

    describe = partial(describe_failure, fitnesses)
    pool = CallPool(create_executor(trace_directory), journal, version, describe, progress, timeout, is_extra)
    error = None
    try:
        yield pool
    except BaseException as caught_error:
        error = caught_error
        raise
    finally:
        pool.close(error)
        version.save()
        if error is None:
            shutil.rmtree(trace_directory, ignore_errors=True)
        if error is None or isinstance(error, InputError):
            journal.rewrite()
            journal.save_failures(describe)
