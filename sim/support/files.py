"""Size-limited reads of users' files."""

from pathlib import Path

from sim.support.errors import InputError

MEGABYTE = 2**20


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
