"""The entry point: signals, logging and exit codes."""

import atexit
import gc
import logging
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Sequence

from evolve.api.command import is_command_line
from evolve.api.interruption import get_resume_hint
from evolve.cli.parser import parse_arguments
from sim.support.errors import InputError, TransientError
lazy from fitness import FitnessError

EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2
EXIT_TRANSIENT = 75  # EX_TEMPFAIL in sysexits.h
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_exit_lock = threading.RLock()


def _exit_on_signal(signal_number: int) -> None:
    """Exit at once: files are written so that this is safe, and a compiled loop cannot be interrupted."""
    _exit_lock.acquire()  # both the main thread and `_watch_signals` get here
    try:
        os.write(2, f"\nStopped. {get_resume_hint()}".rstrip().encode(errors="replace") + b"\n")
    finally:  # the same Ctrl-C may have ended the process that reads stderr
        os._exit(128 + signal_number)


def _replace_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def _print_error(message: str, error: BaseException) -> None:
    lines = [f"error: {message}", *getattr(error, "__notes__", [])]
    print(_replace_control_characters("\n".join(lines)), file=sys.stderr)


def execute_command(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        with is_command_line.set(True):
            output = parse_arguments(arguments)()
            sys.stdout.writelines(map(_replace_control_characters, [output] if isinstance(output, str) else output))
        print(flush=True)
    except ValueError as error:
        # Two tests, because naming FitnessError imports NumPy, which would delay the report of a bad option.
        if not (isinstance(error, InputError) or isinstance(error, FitnessError)):  # noqa: SIM101
            raise
        _print_error(" ".join(str(error).splitlines()), error)
        return EXIT_TRANSIENT if isinstance(error, TransientError) else EXIT_BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except OSError as error:
        _print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error), error)
        return EXIT_FAILURE
    except MemoryError as error:
        _print_error("out of memory: try fewer --jobs", error)
        return EXIT_FAILURE
    return 0


def _watch_signals(reader: socket.socket) -> None:
    """Handle a signal at once. The main thread, in which users' files must execute, may be in a compiled loop."""
    while True:
        if (signal_number := reader.recv(1)[0]) in STOP_SIGNALS:
            _exit_on_signal(signal_number)


def main() -> int:
    arguments = sys.argv[1:]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads busy-wait
    gc.set_threshold(100_000)  # collections during imports would take a quarter of the start-up time
    sys.setswitchinterval(0.0005)  # a worker needs the GIL between kernel calls, also while a figure is drawn
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    for package in ("evolve", "sim"):
        logging.getLogger(package).setLevel(logging.WARNING if "--quiet" in arguments else logging.INFO)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda number, _: _exit_on_signal(number))
    threading.Thread(target=_watch_signals, args=[reader], daemon=True).start()
    return execute_command(arguments)
