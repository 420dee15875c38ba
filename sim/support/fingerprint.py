"""The transitive dependencies of a function (the code that it calls and the values that it reads), and their hash."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from types import CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

_LIBRARY_PACKAGES = {"numpy", "numba", *sys.stdlib_module_names}


class Dependencies(NamedTuple):
    """The non-library functions that are reachable, in order of discovery, and a hash of all code and values."""

    functions: list[FunctionType]
    digest: str


def is_library_module(module_name: str | None) -> bool:
    """Return whether the module belongs to NumPy, numba or the standard library."""
    return (module_name or "").partition(".")[0] in _LIBRARY_PACKAGES


def is_sim_module(module_name: str | None) -> bool:
    return (module_name or "").startswith("sim.")


def _iterate_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_code_objects(constant)


def _resolve_global(function: FunctionType, name: str) -> Any:
    """Return a global of `function`. A lazy import is resolved in place, because numba reads the globals too."""
    value = function.__globals__[name]
    if isinstance(value, LazyImportType):
        value = value.resolve()
        function.__globals__[name] = value
    return value


def find_referenced_values(function: FunctionType) -> list[Any]:
    """Return the globals, closure values, defaults and module attributes that `function` refers to."""
    names = [name for code in _iterate_code_objects(function.__code__) for name in code.co_names]
    values = [_resolve_global(function, name) for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    visited_modules = set()
    for value in values:  # grows during iteration, to follow package.module.name
        if isinstance(value, ModuleType) and value not in visited_modules:
            visited_modules.add(value)
            attributes = {*vars(value), *vars(value).get("__all__", ())}
            values += [getattr(value, name) for name in names if name in attributes]
    return values


def _get_children(value: Any) -> Sequence[Any] | None:
    """Return what a container or callable object holds, or None for a value that its repr identifies."""
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, dict | frozendict):
        return [*value.items()]
    if isinstance(value, list | tuple):
        return value
    if type(value).__repr__ is vars(object)["__repr__"]:  # the default repr shows only an address
        return getattr(value, "__dict__", {}), vars(type(value)).get("__call__")
    return None


def collect_dependencies(*roots: Any, include_sim: bool = True) -> Dependencies:
    """Traverse everything that `roots` refer to.

    With `include_sim=False`, installed libraries' functions and sim's own code contribute only their names.
    """
    functions: list[FunctionType] = []
    digest = hashlib.sha256()
    pending = list(roots)
    visited_containers: dict[int, Any] = {}  # holds each value, so that its id is not reused
    while pending:
        value = pending.pop()
        if not include_sim and isinstance(value, FunctionType | type) and is_sim_module(value.__module__):
            digest.update(f"sim {value.__name__}".encode())
        elif not include_sim and isinstance(value, FunctionType) and "site-packages" in value.__code__.co_filename:
            digest.update(f"{value.__module__} {value.__name__}".encode())
        elif isinstance(value, FunctionType) and not is_library_module(value.__module__):
            if value not in functions:
                functions.append(value)
                pending += find_referenced_values(value)
                for code in _iterate_code_objects(value.__code__):
                    digest.update(code.co_code + repr((code.co_names, code.co_argcount)).encode())
                    pending += [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
            digest.update(f"function {functions.index(value)}".encode())
        elif isinstance(value, np.ndarray):
            digest.update(repr((value.dtype, value.shape)).encode() + value.tobytes())
        elif isinstance(value, type):
            digest.update(repr((value, getattr(value, "_fields", ""), getattr(value, "__members__", ""))).encode())
        elif (children := _get_children(value)) is not None:
            digest.update(f"{type(value).__name__} {len(children)} {getattr(value, '_fields', '')}".encode())
            if isinstance(value, tuple) or id(value) not in visited_containers:  # a cycle needs a mutable container
                visited_containers[id(value)] = value
                pending += children
        else:
            digest.update(repr(getattr(value, "__name__", value)).encode())
    return Dependencies(functions=functions, digest=digest.hexdigest())


def hash_user_code(*roots: Any) -> str:
    """Return the hash that a run stores for `roots`. Refactoring sim's internals does not change it."""
    return collect_dependencies(*roots, include_sim=False).digest
