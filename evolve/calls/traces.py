"""Reading the traces that `startup/sitecustomize.py` writes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TRACES_DIRECTORY = ".traces"

type Signature = tuple[int, int]
"""The size of a file, and the time of its last change in nanoseconds."""


class FileAccess(NamedTuple):
    path: str
    signature: Signature | None  # when it was read; None for a write


def read_signature(path: str) -> Signature | None:
    """Return None if the file does not exist."""
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_size, status.st_mtime_ns
    return None


def read_trace(path: Path, offset: int = 0) -> tuple[list[FileAccess], int]:
    """Return the complete entries after `offset`, and the offset of their end."""
    content = b""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        content = file.read()
    *entries, remainder = content.split(b"\0")
    accesses = []
    for entry in entries:
        with suppress(ValueError):  # a full disk can cut an entry short
            mode, size, time, name = entry.split(b" ", 3)
            accesses.append(FileAccess(os.fsdecode(name), (int(size), int(time)) if mode == b"r" else None))
    return accesses, offset + len(content) - len(remainder)
