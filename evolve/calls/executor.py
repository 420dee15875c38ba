"""The interface of whatever makes calls, and its implementation on this machine."""

import json
import math
import os
import pickle
import shutil
import signal
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

from evolve.calls.messages import convert_metrics
from evolve.calls.process import SupervisedProcess
from evolve.calls.program import Program
from evolve.calls.startup.sitecustomize import TRACE_VARIABLE, list_input_arguments
from evolve.calls.traces import FileAccess, read_signature, read_trace
from evolve.core.ranges import Value
from evolve.import_path import PROGRAM_VARIABLE
from evolve.storage.call_journal import LOG_FILE, CallRecord
from sim.support.errors import InputError

MIN_IMPORT_TIMEOUT_SECONDS = 120
EXIT_TIMEOUT_SECONDS = 30  # for a call's process to run its exit handlers
LOG_TAIL_BYTES = 4000
# One thread unless the user asks for more, so that results do not depend on the number of jobs.
THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_WORKER_SCRIPT = (
    f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r}); import evolve.calls.worker; del sys.path[0]; "
    "sys.modules['evolve.calls.worker'].serve_requests()"
)


@dataclass(frozen=True, kw_only=True)
class Call:
    seed: int
    rewards: dict[str, Value]
    directory: Path  # absolute
    worker_index: int
    timeout: float | None


class CallResult(NamedTuple):
    record: CallRecord
    accesses: list[FileAccess]


class CallExecutor(Protocol):
    """Makes calls in other processes. Each running call occupies a thread of the caller."""

    def count_workers(self) -> int:
        """Return the number of calls that should run at once."""

    def run(self, call: Call, is_cancelled: Callable[[], bool]) -> CallResult:
        """Return the call's result or its failure. Raise CancelledError once `is_cancelled` is true."""

    def close(self) -> None:
        """End the processes that wait for another call."""


def _create_failure(error: str, error_type: str, log_path: Path, last_line: str = "") -> dict[str, Any]:
    """Return the response of a process that gave none. It quotes `last_line`, or else the log's last line."""
    with log_path.open("rb") as log:
        log.seek(max(0, log_path.stat().st_size - LOG_TAIL_BYTES))
        tail = log.read().decode(errors="replace")
    lines = [] if error_type == "timeout" else list(filter(str.strip, tail.splitlines()))
    last_lines = [last_line[-LOG_TAIL_BYTES:]] if last_line else lines[-1:]
    return {"error": ": ".join([error, *last_lines]), "error_type": error_type, "traceback": tail}


def _describe_exit(status: int) -> str:
    is_signal = status - 128 in signal.Signals
    return f"was ended by {signal.Signals(status - 128).name}" if is_signal else f"exited with status {status}"


def _parse_json_object(line: bytes) -> dict[str, Any] | None:
    if line.lstrip().startswith(b"{"):
        with suppress(ValueError, RecursionError):
            content: dict[str, Any] = json.loads(line.decode(errors="replace"))
            return content
    return None


class _Worker:
    """Makes the calls of one worker index in turn, each in a new process unless the program reuses it."""

    def __init__(self, program: Program, environment: Mapping[str, str], trace_directory: Path) -> None:
        self._program = program
        self._trace_path = trace_directory / uuid.uuid4().hex
        self._trace_offset = 0
        self._environment = {**environment, TRACE_VARIABLE: str(self._trace_path)}
        self._process: SupervisedProcess | None = None
        self._responses = deque[dict[str, Any]]()
        self._is_loaded = False  # whether the process that waits for a request has loaded the problem
        self._is_cancelled: Callable[[], bool] = bool

    def _start_process(self, command: Any, log_path: Path) -> SupervisedProcess:
        self._process = SupervisedProcess(command, self._program.working_directory, self._environment, log_path)
        return self._process

    def _read_message(self, timeout: float | None) -> dict[str, Any]:
        assert self._process
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        if not self._responses:
            self._responses.extend(map(json.loads, self._process.read_lines(deadline, self._is_cancelled)))
        return self._responses.popleft() if self._responses else {"exit_status": self.close()}

    def _read_response(self, timeout: float | None, log_path: Path) -> dict[str, Any]:
        response = self._read_message(timeout)
        if "exit_status" not in response:
            return response
        self.close()  # the next child could otherwise take a request that this one left unread
        return _create_failure(f"the call's process {_describe_exit(response['exit_status'])}", "crash", log_path)

    def send_request(self, request: Mapping[str, Any], timeout: float | None, log_path: Path) -> dict[str, Any]:
        """Return the declaration or the error, if the process has to load the problem first."""
        if not self._process:
            arguments = [sys.executable, "-P", "-c", _WORKER_SCRIPT]
            self._start_process(lambda *pipes: [*arguments, *map(str, pipes), self._program.attribute], log_path)
        assert self._process
        self._process.write_line(json.dumps({**request, "log": str(log_path)}).encode())
        if self._is_loaded:
            return {}
        self._is_loaded = True
        # Imports do not count towards a call's own timeout.
        return self._read_response(None if timeout is None else max(timeout, MIN_IMPORT_TIMEOUT_SECONDS), log_path)

    def _call_function(self, call: Call, log_path: Path) -> dict[str, Any]:
        is_last = not self._program.reuse_process
        request = {"seed": call.seed, "rewards": call.rewards, "worker_index": call.worker_index, "is_last": is_last}
        response = self.send_request(request | {"directory": str(call.directory)}, call.timeout, log_path)
        if "error" in response:
            self.close()
            return response
        response = self._read_response(call.timeout, log_path)
        if is_last and self._is_loaded:
            self._wait_for_exit()
        return response

    def _wait_for_exit(self) -> None:
        """Let the process exit as a script would, which flushes its files and runs its exit handlers."""
        try:
            self._read_message(EXIT_TIMEOUT_SECONDS)
            self._is_loaded = False
        except TimeoutError:
            self.close()

    def _run_command(self, call: Call, log_path: Path, accesses: list[FileAccess]) -> dict[str, Any]:
        fields: dict[str, Value] = {
            "seed": call.seed,
            "output_directory": str(call.directory),
            "worker_index": call.worker_index,
        }
        command = self._program.format_command({**call.rewards, **fields})
        input_paths = list_input_arguments(command, self._program.working_directory)
        accesses += [FileAccess(path, read_signature(path)) for path in input_paths]
        process = self._start_process(command, log_path)
        deadline = time.monotonic() + (math.inf if call.timeout is None else call.timeout)
        metrics = None
        while lines := process.read_lines(deadline, self._is_cancelled):
            metrics = next((item for item in map(_parse_json_object, reversed(lines)) if item is not None), metrics)
        if status := self.close():
            return _create_failure(
                f"the command {_describe_exit(status)}", f"exit status {status}", log_path, process.last_error_line
            )
        if metrics is None:
            error = 'the command printed no JSON object, such as {"success": 0.9}, on a line of standard output'
            return _create_failure(error, "no metrics", log_path)
        return {"metrics": convert_metrics(metrics)}

    def run(self, call: Call, is_cancelled: Callable[[], bool]) -> CallResult:
        self._is_cancelled = is_cancelled
        log_path = call.directory / LOG_FILE
        accesses: list[FileAccess] = []
        try:
            if self._program.command:
                response = self._run_command(call, log_path, accesses)
            else:
                response = self._call_function(call, log_path)
        except TimeoutError:
            self.close()
            response = _create_failure(
                f"the call exceeded the timeout of {call.timeout:g} seconds", "timeout", log_path
            )
        except BaseException:
            self.close()
            raise
        traced_accesses, self._trace_offset = read_trace(self._trace_path, self._trace_offset)
        texts = {key: self.clean_text(response.get(key, "")) for key in ("error", "error_type", "traceback")}
        record = CallRecord(
            seed=call.seed,
            rewards=call.rewards,
            metrics=response.get("metrics", {}),
            error=" ".join(texts["error"].split()),
            error_type=texts["error_type"],
            traceback=texts["traceback"],
        )
        return CallResult(record, accesses + traced_accesses)

    def clean_text(self, text: str) -> str:
        """JSON cannot hold the lone surrogates that a file name in a message may have."""
        return text.replace(self._program.layout.path, self._program.display_path).encode(errors="replace").decode()

    def finish(self) -> None:
        """End a reused process with its exit handlers, unless the command was interrupted."""
        if self._process and self._is_loaded:
            self._process.write_line(b"{}")
            with suppress(CancelledError):
                self._wait_for_exit()
        self.close()

    def close(self) -> int:
        process, self._process = self._process, None
        self._is_loaded = False
        self._responses.clear()
        return process.close() if process else 0


class LocalExecutor:
    """Makes calls on this machine. Worker i sees only the device at index i of `devices`, which wraps around."""

    def __init__(self, program: Program, job_count: int, devices: Sequence[str], trace_directory: Path) -> None:
        self._program = program
        self._job_count = job_count
        self._devices = devices
        self._trace_directory = trace_directory
        self._workers: dict[int, _Worker] = {}
        self._program_directory = TemporaryDirectory(prefix="reward-evolve-")
        program_path = Path(self._program_directory.name, "program.pickle")
        program_path.write_bytes(pickle.dumps((program.layout, program.snapshot)))
        python_path = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
        self._environment = (
            dict.fromkeys(THREAD_COUNT_VARIABLES, "1")
            | {"PYTHONHASHSEED": "0"}  # so that the order of a set does not differ between calls
            | os.environ
            | {"PYTHONUNBUFFERED": "1", "PYTHONPATH": os.pathsep.join(filter(None, python_path))}
            | {"PWD": program.working_directory, PROGRAM_VARIABLE: str(program_path)}
        )

    def count_workers(self) -> int:
        return self._job_count

    def get_worker(self, index: int) -> _Worker:
        if index not in self._workers:
            devices = {"CUDA_VISIBLE_DEVICES": self._devices[index % len(self._devices)]} if self._devices else {}
            self._workers[index] = _Worker(self._program, self._environment | devices, self._trace_directory)
        return self._workers[index]

    def run(self, call: Call, is_cancelled: Callable[[], bool]) -> CallResult:
        if call.directory.exists():  # an interrupted attempt's checkpoint must not reach this one
            shutil.rmtree(call.directory)
        call.directory.mkdir(parents=True)
        return self.get_worker(call.worker_index).run(call, is_cancelled)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.finish()
        self._program_directory.cleanup()


def read_declaration(program: Program) -> dict[str, Any]:
    """Execute a problem's file in another process, and return the fields of its `Problem`.

    This process then imports none of the user's libraries, and the file cannot change its signal handlers or its state.
    """
    with TemporaryDirectory() as directory, closing(LocalExecutor(program, 1, (), Path(directory))) as executor:
        log_path = Path(directory, LOG_FILE)
        worker = executor.get_worker(0)
        try:
            response = worker.send_request({}, None, log_path)
        finally:
            worker.close()
        if "error" in response:
            error = InputError(worker.clean_text(response["error"]))
            if response["error_type"] == "SystemExit":  # such as argparse's, whose cause is in the output
                error.add_note(log_path.read_text(errors="replace")[-LOG_TAIL_BYTES:].rstrip())
            raise error
    declaration: dict[str, Any] = response["declaration"]
    return declaration
