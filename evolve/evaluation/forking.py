"""Running tasks that hold the GIL in forked processes, which start with this one's world and compiled kernels."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

_inherited_tasks: list[Callable[[], Any]] = []


def _start_worker(tasks: Sequence[Callable[[], Any]]) -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)  # or the inherited lock of the run's directory would outlive a kill

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _inherited_tasks.extend(tasks)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_inherited_task(index: int) -> Any:
    return _inherited_tasks[index]()


def run_forked_tasks[T](tasks: Sequence[Callable[[], T]], process_count: int) -> list[T]:
    """Return the results in order. No other thread may simulate, since a child would inherit its locks."""
    first_result = tasks[0]()  # loads the kernels
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # of those other threads
        ProcessPoolExecutor(process_count, multiprocessing.get_context("fork"), _start_worker, (tasks,)) as pool,
    ):
        return [first_result, *pool.map(_run_inherited_task, range(1, len(tasks)))]
