"""The queue of a command's calls. It keeps every worker busy, and answers a finished call from the journal."""

import logging
import math
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from evolve.calls.executor import Call, CallExecutor
from evolve.calls.outages import MAX_FAILURE_COUNT, MIN_SUSPICIOUS_COUNT, Failure, FailureStreak
from evolve.calls.project_version import ProjectVersion
from evolve.core.limits import MAX_JOB_COUNT
from evolve.core.progress import Progress
from evolve.core.ranges import Value
from evolve.storage.call_journal import (
    CALLS_DIRECTORY,
    LOG_FILE,
    CallJournal,
    CallKey,
    CallRecord,
    create_call_key,
    get_call_directory,
)
from sim.support.errors import InputError, TransientError

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 1  # between two looks at the number of workers, which a cluster can change
PROBE_DIRECTORY = f"{CALLS_DIRECTORY}/probe"


@dataclass
class _Request:
    seed: int
    rewards: dict[str, Value]
    futures: list[Future[CallRecord]] = field(default_factory=list)
    is_started: bool = False
    is_probe: bool = False


def _remove_if_empty(directory: Path) -> bool:
    """Return whether the call left nothing in its directory, which is then removed."""
    if not directory.is_dir():
        return True
    if all(path.name == LOG_FILE and not path.stat().st_size for path in directory.iterdir()):
        (directory / LOG_FILE).unlink(missing_ok=True)
        directory.rmdir()
        return True
    return False


class CallPool:
    """Runs submitted calls in order, and journals each result as it arrives. It is thread-safe.

    Args:
        executor: Makes the calls.
        journal: The calls that are already finished.
        version: The version of the project that made those.
        describe_failure: Returns the reason why a call cannot be scored, or "" if it can.
        progress: Is told of each call.
        timeout: The time limit of a call in seconds.
        is_extra: Whether the calls are outside the budget of the run that owns the journal.
    """

    def __init__(
        self,
        executor: CallExecutor,
        journal: CallJournal,
        version: ProjectVersion,
        describe_failure: Callable[[CallRecord], str],
        progress: Progress,
        timeout: float | None,
        is_extra: bool,
    ) -> None:
        self._executor = executor
        self._journal = journal
        self._directory = journal.directory.resolve()
        self._version = version
        self._describe_failure = describe_failure
        self._progress = progress
        self._timeout = timeout
        self._is_extra = is_extra
        self._condition = threading.Condition()
        self._threads = ThreadPoolExecutor(MAX_JOB_COUNT + 1)
        self._queue = deque[_Request]()
        self._background_queue = deque[_Request]()
        self._requests: dict[CallKey, _Request] = {}  # queued or running
        self._seen_keys: set[CallKey] = set()
        self._worker_count = executor.count_workers()
        self._busy_indices: set[int] = set()
        self._last_failed_index = 0
        self._started_count = 0
        self._is_probing = False
        self._error: BaseException | None = None
        self._is_cancelled = threading.Event()
        self._streak = FailureStreak()
        self._repeated_keys: set[CallKey] = set()
        for key, record in journal.calls.items():
            if not (cause := describe_failure(record)):
                self._streak.add_success(record, -math.inf)
                if record.is_provisional:  # a misspelt name has been corrected
                    journal.append(replace(record, is_provisional=False))
            elif record.is_provisional:
                self._repeated_keys.add(key)
            else:
                self._streak.add_familiar_cause(cause)
        self._threads.submit(self._refresh_worker_count)

    def will_repeat(self, seed: int, rewards: dict[str, Value]) -> bool:
        """Return whether the stored result of this call is a failure in an outage."""
        return create_call_key(seed, rewards) in self._repeated_keys

    def submit(self, seed: int, rewards: dict[str, Value], is_background: bool = False) -> Future[CallRecord]:
        """Return the future record of a call. A background call starts only when a worker has no other."""
        future = Future[CallRecord]()
        key = create_call_key(seed, rewards)
        with self._condition:
            is_new = key not in self._seen_keys
            self._seen_keys.add(key)
            if self._error:
                future.set_exception(self._error)
            elif key in self._journal.calls and key not in self._repeated_keys:
                future.set_result(self._journal.calls[key])
                self._progress.skip(int(is_new))
            else:
                request = self._requests.setdefault(key, _Request(seed, rewards))
                request.futures.append(future)
                (self._background_queue if is_background else self._queue).append(request)
                self._start_calls()
        return future

    def confirm_failures(self, records: Iterable[CallRecord]) -> None:
        """Wait until the failures among `records` are known not to be an outage's. Raise InputError if they are."""
        keys = {record.key for record in records}
        streak = self._streak
        with self._condition:
            while not self._error and any(failure.record.key in keys for failure in streak.failures):
                if self._busy_indices:
                    self._condition.wait()
                elif streak.last_success is None:
                    self._stop(self._create_outage_error())
                elif streak.is_suspicious:
                    self._request_probe()
                else:
                    return
            if self._error:
                raise self._error

    def count_failures(self) -> int:
        """Return the number of calls in the journal that have no score, once all that were submitted have ended."""
        with self._condition:
            self._condition.wait_for(lambda: not self._busy_indices)
            calls = (call for key, call in self._journal.calls.items() if key not in self._repeated_keys)
            return sum(bool(self._describe_failure(call)) for call in calls if not call.is_extra)

    def require_success(self, records: Iterable[CallRecord]) -> None:
        """As `confirm_failures`, but only if no call has succeeded yet."""
        if self._streak.last_success is None:
            self.confirm_failures(records)

    def stop(self, error: BaseException) -> None:
        """Start no further call, and raise `error` in each thread that waits for one."""
        with self._condition:
            self._stop(error)

    def close(self, error: BaseException | None) -> None:
        """After an error, start no call. Running ones are paid for, so they finish unless the user interrupts."""
        try:
            with self._condition:
                if error is None:  # the background calls too, or the journal would depend on the clock
                    self._condition.wait_for(lambda: not self._busy_indices)
                self._stop(error or InputError("the calls have ended"))
                if self._busy_indices and isinstance(error, Exception):
                    logger.warning("%s. Waiting for %d running calls.", str(error).rstrip("."), len(self._busy_indices))
                if isinstance(error, Exception):
                    self._condition.wait_for(lambda: not self._busy_indices)
            if error is None:
                self._executor.close()  # before the cancellation, so that reused processes run their exit handlers
        finally:
            self._is_cancelled.set()
            self._threads.shutdown()
            self._executor.close()
        if error is None:
            self._mark_failures(self._streak.failures, is_provisional=False)
        if error is None and not self._is_extra:
            for key in self._repeated_keys:  # proposed from the failures of an outage, and not proposed again
                del self._journal.calls[key]
                shutil.rmtree(self._directory / get_call_directory(key), ignore_errors=True)

    def _refresh_worker_count(self) -> None:
        while not self._is_cancelled.wait(REFRESH_SECONDS):
            worker_count = self._executor.count_workers()
            with self._condition:
                self._worker_count = worker_count
                self._start_calls()

    def _pop_request(self) -> _Request | None:
        for queue in (self._queue, self._background_queue):
            while queue:
                request = queue.popleft()
                is_needed = request.is_probe or not all(future.cancelled() for future in request.futures)
                if is_needed and not request.is_started:
                    return request
        return None

    def _is_held(self) -> bool:
        """Return whether the first calls are failing, and their results should be awaited before any more start."""
        streak = self._streak
        is_failing = streak.last_success is None and len(streak.failures) >= MAX_FAILURE_COUNT // 2
        return is_failing and self._started_count >= MAX_FAILURE_COUNT

    def _start_calls(self) -> None:
        if self._is_held() and not self._busy_indices and len(self._streak.failures) >= MAX_FAILURE_COUNT:
            self._stop(self._create_outage_error())
        while not self._error and not self._is_held() and len(self._busy_indices) < self._worker_count:
            if (request := self._pop_request()) is None:
                break
            # A probe takes the worker that failed last, since the fault may be in its device.
            preferred_indices = [self._last_failed_index] if request.is_probe else []
            indices = (*preferred_indices, *range(len(self._busy_indices) + 1))
            index = next(index for index in indices if index not in self._busy_indices)
            request.is_started = True
            self._started_count += 1
            self._busy_indices.add(index)
            self._threads.submit(self._run_request, request, index)
        self._progress.set_running_count(len(self._busy_indices))

    def _request_probe(self) -> None:
        if not self._is_probing and (success := self._streak.last_success):
            self._is_probing = True
            self._queue.appendleft(_Request(success.seed, success.rewards, is_probe=True))
            self._start_calls()

    def _make_call(self, request: _Request, worker_index: int) -> CallRecord:
        name = (
            PROBE_DIRECTORY if request.is_probe else get_call_directory(create_call_key(request.seed, request.rewards))
        )
        directory = self._directory / name
        call = Call(
            seed=request.seed,
            rewards=request.rewards,
            directory=directory,
            worker_index=worker_index,
            timeout=self._timeout,
        )
        self._version.require_unchanged()
        start_time_ns = time.time_ns()
        record, accesses = self._executor.run(call, self._is_cancelled.is_set)
        self._version.add_accesses(accesses, start_time_ns)
        if request.is_probe:
            shutil.rmtree(directory, ignore_errors=True)
        return replace(record, directory="" if _remove_if_empty(directory) else name, is_extra=self._is_extra)

    def _run_request(self, request: _Request, worker_index: int) -> None:
        start_time = time.monotonic()
        try:
            record = self._make_call(request, worker_index)
            with self._condition:
                self._add_result(request, record, start_time, worker_index)
        except BaseException as error:
            with self._condition:
                self._stop(error)
        finally:
            with self._condition:
                self._busy_indices.remove(worker_index)
                if self._streak.is_long:
                    self._request_probe()
                self._start_calls()
                self._condition.notify_all()

    def _add_result(self, request: _Request, record: CallRecord, start_time: float, worker_index: int) -> None:
        streak = self._streak
        cause = self._describe_failure(record)
        if request.is_probe:
            self._is_probing = False
            if not cause:
                self._mark_failures(streak.add_success(record, start_time), is_provisional=False)
            elif streak.failures:
                self._stop(self._create_outage_error())
            return

        if cause:
            self._last_failed_index = worker_index
            streak.failures.append(Failure(record, cause, time.monotonic()))
        is_provisional = streak.last_success is None or len(streak.failures) >= MIN_SUSPICIOUS_COUNT
        self._journal.append(replace(record, is_provisional=bool(cause) and is_provisional))
        if not cause:
            self._mark_failures(streak.add_success(record, start_time), is_provisional=False)
        elif is_provisional:
            self._mark_failures(streak.failures, is_provisional=True)
        self._repeated_keys.discard(record.key)
        self._progress.finish_call(record.rewards, record.finite_metrics, cause)
        for future in self._requests.pop(record.key).futures:
            if not future.done() and future.set_running_or_notify_cancel():
                future.set_result(record)

    def _mark_failures(self, failures: Iterable[Failure], is_provisional: bool) -> None:
        for failure in failures:
            if self._journal.calls[failure.record.key].is_provisional != is_provisional:
                self._journal.append(replace(failure.record, is_provisional=is_provisional))

    def _create_outage_error(self) -> InputError:
        failures = self._streak.failures
        self._mark_failures(failures, is_provisional=True)
        if self._streak.last_success is None:
            record, cause, _ = failures[0]
            error = InputError(f"the problem failed in all of its first {len(failures)} calls: {cause}")
        else:
            record, cause, _ = failures[-1]
            error = TransientError(
                f"{len(failures)} calls in a row failed, and so did one that had succeeded before: {cause}. "
                "They cost no budget, and a resume repeats them"
            )
        if record.traceback:
            error.add_note(record.traceback.rstrip())
        return error

    def _stop(self, error: BaseException) -> None:
        """Fail each future that is pending, and each later one."""
        self._error = self._error or error
        for request in self._requests.values():
            for future in request.futures:
                if not future.done() and future.set_running_or_notify_cancel():
                    future.set_exception(self._error)
        self._condition.notify_all()
