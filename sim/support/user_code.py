"""Referencing, loading and hashing users' Python code, and locating its errors."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from sim.support.errors import InputError, format_user_error
from sim.support.validation import require_known
lazy from sim.support.fingerprint import hash_user_code
lazy from sim.support.source_file import SourceFile

_REFERENCE_PATTERN = re.compile(r"(?P<file>.*\.py)(?::(?P<attribute>[^:/\\]*))?", re.IGNORECASE | re.DOTALL)


def is_python_reference(value: object) -> bool:
    """Return whether `value` is a string or path of the form `FILE.py` or `FILE.py:name`."""
    return isinstance(value, str | PurePath) and _REFERENCE_PATTERN.fullmatch(str(value)) is not None


def parse_python_reference(value: str | PurePath, default_attribute: str) -> tuple[Path, str]:
    """Return the file and the attribute of `FILE.py` or `FILE.py:name`, or raise InputError."""
    match = _REFERENCE_PATTERN.fullmatch(str(value))
    if match is None:
        raise InputError(f"{default_attribute} must be FILE.py or FILE.py:name, not {str(value)!r}")
    return Path(match["file"]), default_attribute if match["attribute"] is None else match["attribute"]


def locate_function(function: Any) -> str:
    """Return "FILE, line N" for the definition of `function`, or its repr if it has no Python code."""
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(function)


def call_user_function[Result](function: Callable[..., Result], *arguments: Any, file: str = "") -> Result:
    """Return `function(*arguments)`. Convert any exception to an InputError that cites the function's file and line."""
    try:
        return function(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        file = file or getattr(getattr(function, "__code__", None), "co_filename", repr(function))
        raise InputError(format_user_error(error, file)) from error


@dataclass(frozen=True, kw_only=True)
class CodeReference:
    """A picklable reference to user code: either `attribute` of the file `source`, or the object `target`."""

    source: SourceFile | None = None
    attribute: str = ""
    target: Any = None

    @classmethod
    def create(cls, value: object, default_attribute: str) -> CodeReference:
        """Return a reference to `value`. A file is read now, and executed by the first `load`.

        Args:
            value: `FILE.py`, `FILE.py:name`, a CodeReference, or the object itself.
            default_attribute: The name that `FILE.py` alone refers to.

        Raises:
            InputError: If `value` is any other string or path, or its file cannot be read.
        """
        if isinstance(value, CodeReference):
            return value
        if not isinstance(value, str | PurePath):
            return cls(target=value)
        path, attribute = parse_python_reference(value, default_attribute)
        return cls(source=SourceFile.read(path), attribute=attribute)

    def load(self) -> Any:
        """Return the referenced object.

        Raises:
            InputError: If executing the file fails, or it does not define `attribute`.
        """
        if self.source is None:
            return self.target
        namespace = vars(self.source.load_module())
        if self.attribute not in namespace:
            names = [name for name in namespace if not name.startswith("__")]
            require_known(f"name in {self.file}:", [self.attribute], names)
        return namespace[self.attribute]

    def find_declared(self, default_attribute: str, is_candidate: Callable[[Any], bool]) -> Any:
        """As `load`, but `FILE.py` alone also refers to the file's only candidate, under any name, or else to None."""
        if self.source is None or self.attribute != default_attribute:
            return self.load()
        namespace = vars(self.source.load_module())
        candidates = set(filter(is_candidate, namespace.values()))
        return namespace.get(default_attribute, candidates.pop() if len(candidates) == 1 else None)

    @property
    def name(self) -> str:
        """`basename.py:attribute`, or else the object's `__name__` or the name of its type."""
        if self.source is None:
            return str(getattr(self.target, "__name__", type(self.target).__name__))
        return f"{Path(self.source.path).name}:{self.attribute}"

    @property
    def file(self) -> str:
        """The path that tracebacks show for this code, or "" if it is unknown."""
        if self.source is None:
            return str(getattr(getattr(self.target, "__code__", None), "co_filename", ""))
        return self.source.path

    @property
    def digest(self) -> str:
        """The SHA-256 of the file's text, or of the object's code and the values that it reads."""
        return hash_user_code(self.target) if self.source is None else self.source.digest
