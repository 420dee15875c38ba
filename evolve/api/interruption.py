"""Telling the user how to resume, whatever interrupts the work."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from evolve.inputs.config import is_toml_file
from evolve.options import ALL_OPTIONS
from sim.support.errors import InputError
from sim.support.user_code import is_python_reference
lazy from evolve.calls.project_version import CodeChangeError
lazy from evolve.inputs.user_components import list_choices
lazy from evolve.reporting.command import list_continuation_arguments
lazy from evolve.storage.records import RunRecord

_active_resume_commands: list[str] = []


def _format_resume_hint(command: str) -> str:
    return f"All finished work is saved. To continue: {command}"


def get_resume_hint() -> str:
    """Return the hint for the work in progress, or an empty string if there is none."""
    return "".join(map(_format_resume_hint, _active_resume_commands[:1]))


def _list_worker_arguments(options: Mapping[str, Any]) -> list[str]:
    """Without these, the trainings would resume on other devices."""
    values = {name: options[name] for name in ("devices", "jobs", "scheduler") if name in options}
    return [f"--{name}={','.join(value) if name == 'devices' else value}" for name, value in values.items()]


def _format_resume_command(directory: Path, options: Mapping[str, object], operands: Iterable[object]) -> str:
    """Name the same Python files again, since a stored result never executes code by itself."""
    arguments = [
        "python",
        "-m",
        "evolve",
        "resume",
        f"./{directory}" if str(directory).startswith("-") else str(directory),
    ]
    choices = [("--fitness", operand) for operand in operands]
    for name, option in ALL_OPTIONS.items():
        choices += [
            (f"--{option.code_keyword}", choice) for choice in list_choices(options, name) if option.code_keyword
        ]
    # A problem's tables of points are named too, so that a corrected misspelling is read.
    names_tables = "problem" in options and "settings" not in options
    for flag, choice in dict.fromkeys(
        (flag, str(choice)) for flag, choice in choices if isinstance(choice, str | PurePath)
    ):
        if is_python_reference(choice) or (is_toml_file(choice) and (flag == "--problem" or names_tables)):
            arguments += [flag, choice]
    return shlex.join([*arguments, *(_list_worker_arguments(options) if "problem" in options else [])])


@contextmanager
def add_resume_hint(directory: Path, options: Mapping[str, object], operands: Iterable[object] = ()) -> Iterator[None]:
    """Add the command that resumes `directory` to any exception, and make it available to the signal handler."""
    command = _format_resume_command(directory, options, operands)
    _active_resume_commands.append(command)
    try:
        yield
    except BaseException as error:
        error.add_note(_format_resume_hint(command))
        raise
    finally:
        _active_resume_commands.remove(command)


@contextmanager
def add_history_hint(directory: Path, record: RunRecord, options: Mapping[str, object]) -> Iterator[None]:
    """If the problem has changed, add the command for a new run that the calls in `directory` guide."""
    try:
        yield
    except InputError as error:
        if isinstance(error, CodeChangeError):
            problem = options.get("problem")
            source = str(problem) if isinstance(problem, str | PurePath) else record.world.source
            arguments = [*list_continuation_arguments(record, source, directory), *_list_worker_arguments(options)]
            command = shlex.join(["python", "-m", "evolve", *arguments])
            error.add_note(f"Restore it, or begin a new run that the stored calls guide: {command}")
        raise
