"""Telling the user how to resume, whatever interrupts the work."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sim.support.user_code import is_python_reference

_active_resume_commands: list[str] = []


def _format_resume_hint(command: str) -> str:
    return f"All finished work is saved. To continue: {command}"


def get_resume_hint() -> str:
    """Return the hint for the work in progress, or an empty string if there is none."""
    return "".join(map(_format_resume_hint, _active_resume_commands[:1]))


def _format_resume_command(directory: Path, options: Mapping[str, object], contenders: Iterable[object]) -> str:
    """Name the same Python files again, since a stored result never executes code by itself."""
    arguments = [
        "python",
        "-m",
        "evolve",
        "resume",
        f"./{directory}" if str(directory).startswith("-") else str(directory),
    ]
    flags = {"world": "--world", "problem": "--problem", "fitness": "--fitness", "objectives": "--fitness"}
    flags |= {"arbiter": "--arbiter", "arbiters": "--arbiter", "search": "--search", "searches": "--search"}
    choices = [("--fitness", contender) for contender in contenders]
    for keyword, flag in flags.items():
        value = options.get(keyword)
        choices += [(flag, choice) for choice in (value if isinstance(value, list) else [value])]
    for pair in dict.fromkeys((flag, str(choice)) for flag, choice in choices if is_python_reference(choice)):
        arguments += pair
    return shlex.join(arguments)


@contextmanager
def add_resume_hint(
    directory: Path, options: Mapping[str, object], contenders: Iterable[object] = ()
) -> Iterator[None]:
    """Add the command that resumes `directory` to any exception, and make it available to the signal handler."""
    command = _format_resume_command(directory, options, contenders)
    _active_resume_commands.append(command)
    try:
        yield
    except BaseException as error:
        error.add_note(_format_resume_hint(command))
        raise
    finally:
        _active_resume_commands.remove(command)
