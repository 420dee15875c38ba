"""Ends all the descendants of a child when it exits, or when standard input closes.

As a script it runs a command: python -I -S supervisor.py PSUTIL_PARENT_DIRECTORY COMMAND...

Standard input closes however the run ends, `kill -9` included. No thread of the call could be relied on for this.
"""

import ctypes
import os
import select
import signal
import sys
import time

GRACE_SECONDS = 2  # between SIGTERM, on which `srun` cancels its job, and SIGKILL
POLL_SECONDS = 0.01
PR_SET_CHILD_SUBREAPER = 36
EXIT_NOT_FOUND = 127
HANDLED_SIGNALS = (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def _reap_children(exit_codes: dict[int, int]) -> bool:
    """Add the children that have exited to `exit_codes`, and return whether any is still running."""
    try:
        while (result := os.waitpid(-1, os.WNOHANG))[0]:
            exit_codes[result[0]] = os.waitstatus_to_exitcode(result[1])
    except ChildProcessError:
        return False
    return True


def _signal_descendants(group_id: int, signal_number: int, exit_codes: dict[int, int]) -> None:
    targets = [-group_id]
    if _reap_children(exit_codes):
        import psutil

        targets += [process.pid for process in psutil.Process().children(recursive=True)]
    for target in targets:
        try:  # noqa: SIM105
            os.kill(target, signal_number)
        except ProcessLookupError, PermissionError:
            pass


def _end_descendants(group_id: int, exit_codes: dict[int, int]) -> None:
    _signal_descendants(group_id, signal.SIGTERM, exit_codes)
    deadline = time.monotonic() + GRACE_SECONDS
    while _reap_children(exit_codes) and time.monotonic() < deadline + GRACE_SECONDS:
        time.sleep(POLL_SECONDS)
        if time.monotonic() > deadline:
            _signal_descendants(group_id, signal.SIGKILL, exit_codes)
    _signal_descendants(group_id, signal.SIGKILL, exit_codes)


class Supervisor:
    """Makes this process the one that ends its children's descendants."""

    def __init__(self) -> None:
        if sys.platform == "linux":  # orphans then stay descendants, even in a session of their own
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._signal_reader, self._signal_writer = os.pipe()
        os.set_blocking(self._signal_writer, False)
        signal.set_wakeup_fd(self._signal_writer)
        self._handlers = {number: signal.signal(number, lambda *_: None) for number in HANDLED_SIGNALS}
        self.is_stopped = False

    def wait_for_child(self, child_id: int) -> int:
        """Return the exit status, as a shell would, of a child that leads its own process group."""
        exit_codes: dict[int, int] = {}
        while child_id not in exit_codes and not self.is_stopped:
            readable, _, _ = select.select([sys.stdin, self._signal_reader], [], [])
            self.is_stopped = sys.stdin in readable or set(os.read(self._signal_reader, 4096)) != {signal.SIGCHLD}
            _reap_children(exit_codes)
        _end_descendants(child_id, exit_codes)
        exit_code = exit_codes.get(child_id, -signal.SIGKILL)
        return exit_code if exit_code >= 0 else 128 - exit_code

    def detach_fork(self) -> None:
        """Give a forked child the state of a new interpreter, and a process group of its own."""
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        null_descriptor = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null_descriptor, 0)
        for descriptor in (null_descriptor, self._signal_reader, self._signal_writer):
            os.close(descriptor)


def supervise_command(command: list[str]) -> int:
    supervisor = Supervisor()
    try:
        child_id = os.posix_spawnp(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return EXIT_NOT_FOUND
    return supervisor.wait_for_child(child_id)


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    sys.exit(supervise_command(sys.argv[2:]))
