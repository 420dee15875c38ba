"""Hashes of a project's files and objects that ignore comments, layout and the order of sets."""

import ast
import hashlib
import re
import sys
from collections.abc import Mapping
from functools import cached_property, partial
from inspect import CO_HAS_DOCSTRING
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from evolve.calls.startup.sitecustomize import is_library_file
from sim.support.files import MEGABYTE
from sim.support.fingerprint import find_referenced_values
from sim.support.source_tree import OWN_DIRECTORIES

# The run stores these fields of a `Problem`, and they do not affect a call.
DECLARATION_KEYWORDS = ("rewards", "points", "baseline", "terms", "name")
COMMENTED_SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin", ".sh", ".bash")
# The first group is what may hold a `#`: a quoted string, or a line that an interpreter or a scheduler reads.
_COMMENT_PATTERN = re.compile(
    rb"""("(?:\\.|[^"\\\n])*"|'[^'\n]*'|^\#(?:!|SBATCH|\ ?@package).*)|(?:^|[ \t]+)\#.*""", re.M
)
_OWN_PREFIXES = tuple(f"{directory}/" for directory in OWN_DIRECTORIES)


def is_installed_file(path: str) -> bool:
    """Return whether `path` belongs to Python, to a library or to reward-evolve."""
    return is_library_file(path) or path.startswith((*_OWN_PREFIXES, f"{sys.prefix}/bin/", "<frozen"))


class _CodeNormalizer(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)  # a docstring

    def visit_Set(self, node: ast.Set) -> ast.AST:
        self.generic_visit(node)
        node.elts.sort(key=ast.unparse)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(node.func, "id", getattr(node.func, "attr", "")) == "Problem" and any(
            keyword.arg == "evaluate" for keyword in node.keywords
        ):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg not in DECLARATION_KEYWORDS]
        return self.generic_visit(node)


def _normalize_content(content: bytes, suffix: str) -> bytes:
    if suffix in COMMENTED_SUFFIXES:
        lines = _COMMENT_PATTERN.sub(lambda match: match[1] or b"", content).splitlines()
        return b"\n".join(filter(None, map(bytes.rstrip, lines)))
    try:
        return ast.unparse(_CodeNormalizer().visit(ast.parse(content))).encode(errors="replace")
    except SyntaxError, ValueError, RecursionError:
        return content


def hash_file(path: Path) -> str:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix in (".py", *COMMENTED_SUFFIXES) and path.stat().st_size <= MEGABYTE:
            return hashlib.sha256(_normalize_content(file.read(), suffix)).hexdigest()
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_installed_class(value: type) -> bool:
    module = sys.modules.get(value.__module__)
    is_builtin = value.__module__.partition(".")[0] in sys.stdlib_module_names
    return value.__module__ != "__main__" and (is_builtin or is_installed_file(getattr(module, "__file__", "") or ""))


def _split_class(value: type) -> tuple[str, list[Any]]:
    if _is_installed_class(value):
        return f"{value.__module__}.{value.__qualname__}", []
    # Python adds attributes of its own, such as the first line's number.
    members = [
        (name, member)
        for name, member in vars(value).items()
        if not name.startswith(("__", "_abc")) or isinstance(member, FunctionType)
    ]
    return value.__qualname__, [value.__bases__, members]


def _split_instance(value: Any) -> tuple[str, list[Any]]:
    if not _is_installed_class(type(value)) or type(value).__name__ in ("Namespace", "SimpleNamespace"):
        return "", [type(value), object.__getstate__(value)]
    if hasattr(value, "__wrapped__"):
        return "", [value.__wrapped__]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}", []
    return re.sub(r"0x[0-9A-Fa-f]{6,}", "", repr(value)), []


def _split_value(value: Any) -> tuple[str, list[Any]]:
    """Return the text that identifies `value`, and the values that it refers to."""
    match value:
        case str() | bytes() | int() | float() | None:
            return repr(value), []
        case FunctionType() if is_installed_file(value.__code__.co_filename):
            return value.__qualname__, [getattr(value, "__wrapped__", None)]
        case FunctionType():
            return "", [value.__code__, find_referenced_values(value)]
        case CodeType():
            has_docstring = bool(value.co_flags & CO_HAS_DOCSTRING)
            return f"{value.co_code.hex()} {value.co_names}", [value.co_consts[has_docstring:]]
        case type():
            return _split_class(value)
        case ModuleType():
            return value.__name__, []
        case set() | frozenset():
            return " ".join(sorted(map(hash_object, value))), []
        case Mapping() if type(value).__module__ != "os":  # not the environment
            return "", [list(value.items())]
        case Mapping():
            return "", []
        case list() | tuple():
            return "", list(value)
        case partial():
            return "", [value.func, value.args, value.keywords]
        case MethodType():
            return "", [value.__func__, value.__self__]
        case property():
            return "", [value.fget, value.fset]
        case cached_property():
            return "", [value.func]
    return _split_instance(value)


def hash_object(root: Any) -> str:
    """Return a hash of the user's functions, classes and values that `root` refers to."""
    digest = hashlib.sha256()
    pending = [root]
    visited: dict[int, Any] = {}  # holds each value, so that its id is not reused
    while pending:
        value = pending.pop()
        if id(value) in visited:
            digest.update(b"visited;")
            continue
        text, children = _split_value(value)
        if children and not isinstance(value, tuple):  # a cycle needs a mutable object
            visited[id(value)] = value
        digest.update(f"{type(value).__name__} {len(children)} {text};".encode(errors="replace"))
        pending += children
    return digest.hexdigest()
