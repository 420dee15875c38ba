"""What a call runs: a problem's file, the snapshot of a `Problem` object, or a command."""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evolve.calls.digests import hash_file, hash_object
from evolve.core.ranges import Value, format_value
from sim.support.importing import ImportLayout
from sim.support.source_file import relocate_layout, relocate_path
from sim.support.source_tree import find_import_layout
lazy from evolve.calls.pickling import create_snapshot, find_script_path

COMMAND_FIELDS = ("seed", "output_directory", "worker_index")
# Hydra's `${name}` is no field, and `{{` and `}}` are literal braces.
_FIELD_PATTERN = re.compile(r"\{\{|\}\}|\$\{[^{}]*\}|\{(\w[\w ./-]*)\}")


@dataclass(frozen=True, kw_only=True)
class Program:
    """The code of a problem.

    Attributes:
        layout: The problem's file or the user's script, and the directories to import from.
        display_path: The file as the user named it, for messages.
        digest: A hash of the file's code, of the object or of the command.
        working_directory: The absolute directory in which a call starts.
        project_directory: The absolute directory to which the paths of the project's files are relative.
        attribute: For a file, the name of its `Problem`.
        snapshot: For an object, what `pickling.py` has saved.
        evaluate: For an object, its function. It stays in this process.
        command: For a command, its arguments, which have fields such as `{seed}`.
        reuse_process: Whether a process makes many calls.
    """

    layout: ImportLayout
    display_path: str
    digest: str
    working_directory: str
    project_directory: str
    attribute: str = ""
    snapshot: bytes = field(default=b"", repr=False)
    evaluate: Callable[..., Any] | None = None
    command: tuple[str, ...] = ()
    reuse_process: bool = False

    def relocate(self, directory: Path) -> Program:
        """Return the program in a copy of the project's files under `directory`."""
        return replace(
            self,
            layout=relocate_layout(self.layout, directory),
            working_directory=relocate_path(self.working_directory, directory),
        )

    def format_command(self, values: Mapping[str, Value]) -> list[str]:
        """Return the arguments with their fields replaced. A value never splits or joins arguments."""

        def replace_field(match: re.Match[str]) -> str:
            return format_value(values[match[1]]) if match[1] else {"{{": "{", "}}": "}"}.get(match[0], match[0])

        return [_FIELD_PATTERN.sub(replace_field, argument) for argument in self.command]


def list_command_fields(command: tuple[str, ...]) -> list[str]:
    return [name for argument in command for name in _FIELD_PATTERN.findall(argument) if name]


def combine_digest(file_digest: str, attribute: str) -> str:
    return hashlib.sha256(f"{file_digest} {attribute}".encode()).hexdigest()


def create_file_program(path: Path, attribute: str) -> Program:
    layout = find_import_layout(path)
    return Program(
        layout=layout,
        display_path=str(path),
        digest=combine_digest(hash_file(path), attribute),
        working_directory=str(Path.cwd()),
        project_directory=layout.roots[0],
        attribute=attribute,
    )


def create_object_program(evaluate: Callable[..., Any]) -> Program:
    path = find_script_path() or Path("<notebook>").absolute()
    return Program(
        layout=ImportLayout(str(path), "__main__", tuple(map(os.path.abspath, sys.path))),
        display_path=path.name,
        digest=hash_object(evaluate),
        working_directory=str(Path.cwd()),
        project_directory=str(path.parent.resolve()),
        snapshot=create_snapshot(evaluate),
        evaluate=evaluate,
    )


def create_command_program(path: Path, command: tuple[str, ...]) -> Program:
    """The command starts in the directory of its file, to which all paths in such a file are relative."""
    directory = str(path.resolve().parent)
    return Program(
        layout=ImportLayout(str(path.resolve()), "", (directory,)),
        display_path=str(path),
        digest=hashlib.sha256(shlex.join(command).encode()).hexdigest(),
        working_directory=directory,
        project_directory=directory,
        command=command,
    )
