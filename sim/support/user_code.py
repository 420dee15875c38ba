"""Referencing, loading and hashing users' Python code, and locating its errors."""

import ast
import builtins
import hashlib
import linecache
import re
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from sim.support.errors import InputError
from sim.support.files import read_text
from sim.support.validation import require_known
lazy from sim.support.fingerprint import hash_user_code

_REFERENCE_PATTERN = re.compile(r"(?P<file>.*\.py)(?::(?P<attribute>[^:/\\]*))?", re.IGNORECASE | re.DOTALL)
_execution_lock = threading.RLock()


def is_python_reference(value: object) -> bool:
    """Return whether `value` is a string or path of the form `FILE.py` or `FILE.py:name`."""
    return isinstance(value, str | PurePath) and _REFERENCE_PATTERN.fullmatch(str(value)) is not None


def format_user_error(error: BaseException, file: str) -> str:
    """Return `error` as one line, located at the innermost frame of its traceback that is in `file`."""
    if isinstance(error, SyntaxError):
        return f"{file}, line {error.lineno}: {error.msg}"
    line_numbers = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    location = f"{file}, line {line_numbers[-1]}" if line_numbers else file
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return f"{location}: {cause}"


def locate_function(function: Any) -> str:
    """Return "FILE, line N" for the definition of `function`, or its repr if it has no Python code."""
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(function)


def call_user_function[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`. Convert any exception to an InputError that cites the function's file and line."""
    try:
        return function(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", repr(function))
        raise InputError(format_user_error(error, file)) from error


def _find_imported_modules(text: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError, ValueError:  # reported when the file is executed
        return set()
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return names | {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module}


@dataclass(frozen=True, kw_only=True)
class SourceFile:
    """The text of a Python file and of the sibling files that it imports, so that a remote worker can execute it."""

    path: str
    text: str
    local_imports: tuple[SourceFile, ...]
    load_id: str  # distinguishes two reads of one text, since the data files that it opens may have changed

    @classmethod
    def read(cls, path: Path, importers: tuple[Path, ...] = (), load_id: str | None = None) -> SourceFile:
        """Read `path` and, recursively, its local imports other than `importers`."""
        load_id = load_id or uuid.uuid4().hex
        text = read_text(path).replace("\r\n", "\n")
        import_chain = (*importers, path)
        module_names = sorted(_find_imported_modules(text) - {"sim", "evolve"})
        siblings = [path.with_name(f"{name}.py") for name in module_names]
        local_imports = tuple(
            cls.read(sibling, import_chain, load_id)
            for sibling in siblings
            if sibling.is_file() and sibling not in import_chain
        )
        return cls(path=str(path), text=text, local_imports=local_imports, load_id=load_id)

    @property
    def digest(self) -> str:
        """The SHA-256 of the text and of the local imports' digests."""
        parts = [self.text, *(source.digest for source in self.local_imports)]
        return hashlib.sha256("".join(parts).encode()).hexdigest()

    def load_module(self) -> ModuleType:
        """Return the executed module. Each `read` is executed once in a process, whichever thread asks."""
        with _execution_lock:
            return _execute_source(self)


@cache
def _execute_source(source: SourceFile) -> ModuleType:
    """Execute the stored text, since an import could return an earlier version of the file."""
    module = ModuleType(f"user_code_{source.digest[:16]}")
    local_imports = {Path(sibling.path).stem: sibling for sibling in source.local_imports}

    def import_module(name: str, *args: Any, **kwargs: Any) -> ModuleType:
        return local_imports[name].load_module() if name in local_imports else __import__(name, *args, **kwargs)

    vars(module).update(__file__=source.path, __builtins__=vars(builtins) | {"__import__": import_module})
    sys.modules[module.__name__] = module
    linecache.cache[source.path] = (len(source.text), None, source.text.splitlines(keepends=True), source.path)
    try:
        exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise InputError(format_user_error(error, source.path)) from error
    return module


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
        match = _REFERENCE_PATTERN.fullmatch(str(value))
        if match is None:
            raise InputError(f"{default_attribute} must be FILE.py or FILE.py:name, not {str(value)!r}")
        attribute = default_attribute if match["attribute"] is None else match["attribute"]
        return cls(source=SourceFile.read(Path(match["file"])), attribute=attribute)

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
