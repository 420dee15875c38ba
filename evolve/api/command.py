"""What makes a function of the API public: documented options, and errors that name its keywords."""

import re
import textwrap
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import wraps

from evolve.options import ALL_OPTIONS, Option, get_declared_options
from sim.support.errors import InputError

is_command_line = ContextVar("is_command_line", default=False)

FITNESS_ERROR_ENTRY = "\n    FitnessError: If a fitness function raises, or returns anything but a finite number."
_FLAG = re.compile(r"(?<= )(?P<flag>--[a-z-]+)(?: (?P<file>\S+\.(?:py|toml)(?::\w+)?))?")
_KEYWORDS_BY_FLAG = {option.format_flag(keyword): keyword for keyword, option in ALL_OPTIONS.items()}


def _format_keyword(match: re.Match[str]) -> str:
    keyword = _KEYWORDS_BY_FLAG.get(match["flag"])
    if keyword is None:
        return match[0]
    return f"{keyword}={match['file']!r}" if match["file"] else f"`{keyword}`"


def replace_flags(message: str) -> str:
    """Return `message` with keywords in place of flags. Its later lines quote other programs, and stay as they are."""
    first_line, *other_lines = message.split("\n")
    return "\n".join([_FLAG.sub(_format_keyword, first_line), *other_lines])


def _describe_options(options: Mapping[str, Option]) -> str:
    entries = (
        textwrap.fill(f"{name}: {replace_flags(option.help)}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name, option in options.items()
    )
    return "\n".join(["Keyword Args:", *entries])


def declare_command[**P, R](options_type: type, example: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator for the function that takes `options_type` as keywords. `example` is a call of it."""
    declared_options = get_declared_options(options_type)

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            try:
                return function(*arguments, **keywords)
            except InputError as error:
                if not is_command_line.get() and len(error.args) == 1:
                    error.args = (replace_flags(str(error)),)
                raise

        text = (function.__doc__ or "").rstrip() + FITNESS_ERROR_ENTRY * ("fitness" in declared_options)
        call.__doc__ = f"{text}\n\n{_describe_options(declared_options)}\n\nExample:\n    {example}\n"
        return call

    return decorate
