"""Size-limited reads of users' files, and atomic writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy from uuid import uuid4

from sim.support.errors import InputError

MEGABYTE = 2**20
TEMPORARY_SUFFIX = ".unfinished"


def read_text(path: Path, limit: int = MEGABYTE) -> str:
    """Return the file's text, or raise InputError if it is unreadable, over `limit` bytes or not UTF-8."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MEGABYTE} MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it again with the UTF-8 encoding") from None


@contextmanager
def add_path_to_os_errors(path: Path) -> Iterator[None]:
    """Name `path` in any `OSError`, because a failed `write` does not."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_atomically(path: Path, content: bytes, is_locked: bool = True) -> None:
    """Under a lock the temporary file has a fixed name, so that the next write removes what a kill has left."""
    temporary_path = path.with_name(f".{path.name if is_locked else uuid4().hex}{TEMPORARY_SUFFIX}")
    with add_path_to_os_errors(path):
        temporary_path.unlink(missing_ok=True)
        try:
            temporary_path.write_bytes(content)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
