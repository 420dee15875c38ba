"""Appends each file that this process reads, writes or runs to the trace that REWARD_EVOLVE_TRACE names.

A problem's command may start any Python from 3.8 on, so this module uses no newer feature and imports no library.
An entry of the trace is `r|w SIZE MTIME_NS PATH`, and ends with a null byte.
"""

from __future__ import annotations

import os
import sys

TRACE_VARIABLE = "REWARD_EVOLVE_TRACE"
# Other arguments of a command may be its outputs.
SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".sbatch", ".jl", ".js", ".lua", ".m", ".r", ".R")
CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin", ".xml")

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_recorded_entries: set[bytes] = set()


def is_library_file(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) or "/site-packages/" in path or "/dist-packages/" in path


def list_input_arguments(arguments: list[str], directory: str) -> list[str]:
    """Return the paths of the programs, scripts and configuration files among `arguments`, which may be shell code."""
    words = [word.strip("'\";") for argument in arguments for word in argument.replace("=", " ").split()]
    paths = [os.path.abspath(os.path.join(directory, word)) for word in dict.fromkeys(arguments + words)]
    return [
        path
        for path in filter(os.path.isfile, paths)
        if path.endswith(SCRIPT_SUFFIXES + CONFIG_SUFFIXES) or os.access(path, os.X_OK)
    ]


def encode_entry(path: str, is_write: bool) -> bytes:
    if is_write:
        return b"w 0 0 %s\0" % os.fsencode(path)
    status = os.stat(path)
    return b"r %d %d %s\0" % (status.st_size, status.st_mtime_ns, os.fsencode(path))


def _record_access(trace_path: str, file: str | bytes | int, is_write: bool) -> None:
    if isinstance(file, int):
        return
    path = os.path.abspath(os.fsdecode(file))
    directory, name = os.path.split(path)
    if os.path.basename(directory) == "__pycache__":
        if is_write:
            return
        path = os.path.join(os.path.dirname(directory), name.partition(".")[0] + ".py")
    if (
        path in (trace_path, os.environ.get("REWARD_EVOLVE_PROGRAM"))
        or is_library_file(path)
        or not (is_write or os.path.isfile(path))
    ):
        return
    entry = encode_entry(path, is_write)
    if entry not in _recorded_entries:
        _recorded_entries.add(entry)
        with open(trace_path, "ab", buffering=0) as trace:
            trace.write(entry)


def _list_accesses(event: str, arguments: tuple) -> list[tuple[str | bytes | int, bool]]:  # type: ignore[type-arg]
    if event == "open":
        return [(arguments[0], bool(arguments[2] & _WRITE_FLAGS))]
    if event == "cpython.run_file":
        return [(arguments[0], False)]
    if event == "os.rename":
        return [(path, True) for path, descriptor in zip(arguments[:2], arguments[2:]) if descriptor == -1]
    if event == "os.remove":
        return [(arguments[0], True)] if arguments[1] == -1 else []
    command = arguments[:1] if event == "os.system" else arguments[1]
    words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
    directory = arguments[2] if event == "subprocess.Popen" and arguments[2] else "."
    return [(path, False) for path in list_input_arguments(list(map(os.fsdecode, words)), os.fsdecode(directory))]


def _install_hook(trace_path: str) -> None:
    events = {"open", "cpython.run_file", "os.rename", "os.remove"}
    events |= {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}

    def handle_event(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event in events:
            try:
                for file, is_write in _list_accesses(event, arguments):
                    _record_access(trace_path, file, is_write)
            except Exception:  # the call must not fail for its trace, as when a cluster node lacks that directory
                pass

    sys.addaudithook(handle_event)


def _import_hidden_module() -> None:
    """Leave `sys.path` as it would be without this directory, and run any `sitecustomize` that this one hides."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this_module


if __name__ == "sitecustomize":
    _import_hidden_module()
    if TRACE_VARIABLE in os.environ:
        _install_hook(os.environ[TRACE_VARIABLE])
