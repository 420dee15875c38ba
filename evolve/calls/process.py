"""A process that has a `Supervisor`, with a pipe from which lines are read."""

import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from importlib.util import find_spec
from pathlib import Path

from sim.support.errors import InputError
from sim.support.files import MEGABYTE

POLL_SECONDS = 0.1
MAX_LINE_BYTES = 16 * MEGABYTE
_SUPERVISOR_PATH = Path(__file__).with_name("supervisor.py")


def require_supported_system() -> None:
    if os.name != "posix" or sys.platform == "win32" or not hasattr(os, "posix_spawnp"):
        raise InputError(
            f"a problem needs Linux, macOS or another POSIX system to end its calls' processes, not {sys.platform}: "
            "on Windows, use WSL"
        )


class _LinePipe:
    """A pipe that is read in whole lines. A carriage return ends a line too, as in a progress bar."""

    def __init__(self) -> None:
        reader, self.writer = os.pipe()
        self.file = os.fdopen(reader, "rb", buffering=0)
        self.is_finished = False
        self._remainder = b""

    def read_text(self) -> bytes:
        content = self.file.read(MEGABYTE)
        self.is_finished = not content
        text = self._remainder[-MAX_LINE_BYTES:] + (content or b"\n" * bool(self._remainder))
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        self._remainder = text[end:]
        return text[:end]


class SupervisedProcess:
    """Starts `command`, whose output goes to `log_path`.

    Args:
        command: The arguments, or a function from the descriptors of a request and a response pipe to them. In the
            first case the lines come from standard output, and both streams are copied to the log by whole lines,
            so that neither splits a line of the other. In the second, the process is its own supervisor.
        working_directory: Where the process starts.
        environment: Its variables.
        log_path: The file to which its output is appended.
    """

    def __init__(
        self,
        command: Sequence[str] | Callable[[int, int], Sequence[str]],
        working_directory: str,
        environment: Mapping[str, str],
        log_path: Path,
    ) -> None:
        psutil_spec = find_spec("psutil")
        assert psutil_spec and psutil_spec.origin
        supervisor = [sys.executable, "-I", "-S", str(_SUPERVISOR_PATH), str(Path(psutil_spec.origin).parents[1])]
        request_reader, request_writer = os.pipe()
        self._responses, self._errors = _LinePipe(), _LinePipe()
        response_writer = self._responses.writer
        self._requests = os.fdopen(request_writer, "wb", buffering=0)
        self._copy_path = None if callable(command) else log_path
        self.last_error_line = ""  # of a command's standard error
        try:
            with log_path.open("ab") as log:
                self._process = subprocess.Popen(
                    command(request_reader, response_writer) if callable(command) else [*supervisor, *command],
                    stdin=subprocess.PIPE,
                    stdout=log if callable(command) else response_writer,
                    stderr=log if callable(command) else self._errors.writer,
                    cwd=working_directory,
                    env=environment,
                    pass_fds=(request_reader, response_writer) if callable(command) else (),
                    start_new_session=True,  # so that Ctrl-C is not taken for a failed call
                )
        finally:
            for descriptor in (request_reader, response_writer, self._errors.writer):
                os.close(descriptor)
        self._selector = selectors.PollSelector()
        for pipe in (self._responses, self._errors):
            self._selector.register(pipe.file, selectors.EVENT_READ, pipe)

    def _read_pipe(self, pipe: _LinePipe) -> list[bytes]:
        """Return the new lines, unless they are from standard error."""
        text = pipe.read_text()
        if pipe.is_finished:
            self._selector.unregister(pipe.file)
        if self._copy_path:
            with self._copy_path.open("ab") as log:
                log.write(text)
        if pipe is self._responses:
            return text.splitlines()
        if text.strip():
            self.last_error_line = text.strip().splitlines()[-1].decode(errors="replace")
        return []

    def write_line(self, line: bytes) -> None:
        """If the process has died, the next `read_lines` says so."""
        try:
            self._requests.write(line + b"\n")
        except BrokenPipeError:
            return

    def read_lines(self, deadline: float, is_cancelled: Callable[[], bool]) -> list[bytes]:
        """Return at least one line, or none once the process and its descendants have ended.

        Raises:
            TimeoutError: If `time.monotonic()` passes `deadline` first.
            CancelledError: If `is_cancelled` becomes true first.
        """
        while not is_cancelled():
            if time.monotonic() > deadline:
                raise TimeoutError
            if not self._selector.get_map():
                return []
            if lines := [line for key, _ in self._selector.select(POLL_SECONDS) for line in self._read_pipe(key.data)]:
                return lines
        raise CancelledError

    def close(self) -> int:
        """End the process and all that it started, and return its exit status."""
        assert self._process.stdin
        self._process.stdin.close()
        for resource in (self._requests, self._selector, self._responses.file, self._errors.file):
            resource.close()
        return self._process.wait()
