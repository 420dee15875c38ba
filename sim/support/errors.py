"""Exception types. The command line prints an InputError as one line, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
lazy import traceback


class InputError(ValueError):
    """An option, setting, file or reward is invalid."""


class TransientError(InputError):
    """The same command may succeed later: a directory is locked, or the workers or the trainings are down."""


class WorldError(InputError):
    """A world violates the contract in docs/worlds.md."""


class ArbiterError(InputError):
    """An arbiter violates the contract in docs/arbiters.md."""


class CodeRequiredError(InputError):
    """A stored result used Python code, and the user has not named it or its version is no longer available."""

    @classmethod
    def create(cls, option_name: str, source: str) -> CodeRequiredError:
        return cls(f"this run's {option_name} is Python code: if you trust it, name it with --{option_name} {source}")


class RenderError(Exception):
    """An environment cannot render in a mode that it declares."""


class CompileError(Exception):
    """Compilation failed. `__cause__` is the compiler's exception."""


def format_user_error(error: BaseException, file: str) -> str:
    """Return `error` as one line, located at the innermost frame of its traceback that is in `file`."""
    if isinstance(error, SyntaxError):
        return f"{error.filename or file}, line {error.lineno}: {error.msg}"
    line_numbers = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    location = f"{file}, line {line_numbers[-1]}" if line_numbers else file
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return f"{location}: {cause}"


@contextmanager
def prefix_errors(subject: object, error_type: type[InputError] = InputError) -> Iterator[None]:
    """Start the message of any InputError with `subject`, such as the file that is being read."""
    try:
        yield
    except InputError as error:
        raise error_type(f"{subject}: {error}") from None
