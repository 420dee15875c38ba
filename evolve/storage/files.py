"""File operations that leave every finished file intact after an interruption or a full disk."""

import csv
import io
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath

from filelock import FileLock, Timeout

from sim.support.errors import InputError, TransientError
from sim.support.files import TEMPORARY_SUFFIX, write_atomically

DEFAULT_PARENT_DIRECTORY = Path("runs")
LOCK_FILE = ".lock"


def _escape_formula(cell: object) -> object:
    return re.sub(r"^(?=\s*[=+\-@])", "'", cell) if isinstance(cell, str) else cell


def unescape_formula(cell: str) -> str:
    return re.sub(r"^'(?=\s*[=+\-@])", "", cell)


def encode_csv(header: Iterable[object], rows: Iterable[Iterable[object]]) -> bytes:
    """Return a CSV in which no spreadsheet can interpret text as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_escape_formula, row) for row in (header, *rows))
    return text.getvalue().encode()


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write a column for each key that any row has."""
    columns = dict.fromkeys(key for row in rows for key in row)
    write_atomically(path, encode_csv(columns, (map(row.get, columns) for row in rows)))


def slugify(text: str) -> str:
    """Convert `text` to part of a file name."""
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")[:60]


def describe_path(path: str | PurePath) -> str:
    """Return `path` from the working directory or, if it is absolute and lies elsewhere, its name alone."""
    if not Path(path).is_absolute():
        return os.path.normpath(path)
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else Path(path).name


def create_output_directory(label: str) -> Path:
    """Create a directory with a unique name under runs/."""
    name = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{slugify(label)}"
    for attempt in count(1):
        directory = DEFAULT_PARENT_DIRECTORY / (name if attempt == 1 else f"{name}-{attempt}")
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            break
    return directory


def require_unused_directory(directory: Path) -> None:
    if not directory.exists():
        return
    if directory.is_dir() and all(
        path.name == LOCK_FILE or path.suffix == TEMPORARY_SUFFIX for path in directory.iterdir()
    ):
        return
    raise InputError(f"{directory} is already in use: give --out a new or empty directory, or resume it")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`. The operating system releases the lock if the process dies."""
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(directory / LOCK_FILE, timeout=0))
        except Timeout:
            raise TransientError(f"{directory} is being written by another process") from None
        yield
