"""Compilation of a plain function and its callees, with a disk cache that cannot become stale.

numba's own cache misses edits to callees and constants, and concurrent writers can corrupt it. So each kernel has a
directory named by a hash of all its dependencies, which is written under a lock and verified by a checksum.
"""

import hashlib
import logging
import os
import random
import shutil
import sys
from annotationlib import Format, get_annotations
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numba
import numpy as np
from filelock import FileLock
from numba.extending import overload
from platformdirs import user_cache_path

from sim.jit import bit_lowering, bit_ops, checked_stores, numba_internals, pipelines, vector_lowering, vector_ops
from sim.model import field_values, scripted_rng
from sim.model.world import Game
from sim.support.errors import WorldError
from sim.support.fingerprint import Dependencies, collect_dependencies, find_referenced_values, is_sim_module

logger = logging.getLogger(__name__)

# The files that determine the generated code without being called by it.
_COMPILER_FILES = (
    __file__,
    bit_lowering.__file__,
    vector_lowering.__file__,
    pipelines.__file__,
    checked_stores.__file__,
    numba_internals.__file__,
    field_values.__file__,
    scripted_rng.__file__,
)
CHECKSUM_FILE = "checksum"
_INTRINSIC_MODULES = (bit_ops.__name__, vector_ops.__name__)

_registered_functions: list[FunctionType] = []
_user_function_hashes: dict[FunctionType, str] = {}  # as of each function's last use in a kernel


def is_jit_disabled() -> bool:
    return bool(numba.config.DISABLE_JIT)


def get_cache_directory() -> Path:
    return Path(os.environ.get("REWARD_EVOLVE_CACHE") or user_cache_path("reward-evolve"))


def _require_compilable(function: FunctionType) -> None:
    """Reject code that numba accepts, but that would be irreproducible or unchecked."""
    location = f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}: {function.__name__}"
    for value in find_referenced_values(function):
        owner = getattr(value, "__self__", None)
        if value is random or value is np.random or isinstance(owner, random.Random | np.random.RandomState):
            raise WorldError(
                f"{location} uses the random module, which the seed does not control; use game.dice, or random_bits "
                "in an arbiter"
            )
        if hasattr(value, "py_func"):
            raise WorldError(f"{location} calls a numba function, which cannot be checked; remove its decorator")


def _select_implementation(function: FunctionType, argument_types: list[Any]) -> Any:
    """Return `function`, or its scripted form if it is a random draw and is given a scripted generator."""
    scripted = scripted_rng.SCRIPTED_DRAWS.get(function)
    if not scripted or not any("script_length" in getattr(argument, "fields", ()) for argument in argument_types):
        return function
    for callee in collect_dependencies(scripted).functions:
        _register_function(callee)
    return scripted


@cache
def _register_function(function: FunctionType) -> None:
    """Make `function` callable from compiled code. User code gets the checks that the interpreter would apply."""
    if function.__module__ in _INTRINSIC_MODULES:
        return
    _require_compilable(function)
    is_user_code = not is_sim_module(function.__module__)
    # numba evaluates annotations, which may name what only a type checker imports.
    function.__annotations__ = get_annotations(function, format=Format.FORWARDREF)
    returns_game = function.__annotations__.get("return") is Game
    jit_options = {
        "boundscheck": is_user_code,
        "error_model": "python" if is_user_code else "numpy",
        "forceinline": getattr(function, "is_inlined", True),
        "no_cfunc_wrapper": True,
        "pipeline_class": checked_stores.CheckedCompiler if is_user_code else pipelines.CalleeCompiler,
    }
    # Returning a Game would copy its records.
    overload(function, jit_options=jit_options, inline="always" if returns_game else "never", strict=False)(
        lambda *types, **named_types: _select_implementation(function, [*types, *named_types.values()])
    )
    _registered_functions.append(function)


def _describe_code(code: CodeType) -> tuple[Any, ...]:
    """Return what a kernel depends on beside the dependency hash: parameter names, and the lines that errors cite."""
    nested = [_describe_code(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return Path(code.co_filename).name, code.co_firstlineno, code.co_linetable, code.co_varnames, nested


def _discard_stale_overloads(user_functions: list[FunctionType]) -> None:
    """Make numba compile every function again if one has changed: it freezes the values that a function reads."""
    hashes = {
        function: repr((collect_dependencies(function).digest, _describe_code(function.__code__)))
        for function in user_functions
    }
    if any(_user_function_hashes.get(function, current) != current for function, current in hashes.items()):
        numba_internals.clear_compiled_overloads(_registered_functions)  # callers have inlined the old code
        _user_function_hashes.clear()
    _user_function_hashes.update(hashes)


def _list_user_functions(dependencies: Dependencies) -> list[FunctionType]:
    return [function for function in dependencies.functions if not is_sim_module(function.__module__)]


def _compute_cache_key(dependencies: Dependencies, signature: Any) -> str:
    toolchain = (sys.version, numba.__version__, numba.config.BOUNDSCHECK)
    modules = [function.__module__ for function in dependencies.functions]  # numba imports them to load the kernel
    user_code = [_describe_code(function.__code__) for function in _list_user_functions(dependencies)]
    digest = hashlib.sha256(repr((dependencies.digest, modules, user_code, signature, toolchain)).encode())
    for file in _COMPILER_FILES:
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()[:32]


@cache
def _log_compilation_once() -> None:
    logger.info("Compiling the simulator. This happens once, and takes a few seconds.")


def _compute_checksum(directory: Path) -> bytes:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(directory.rglob("*.nb?")))).digest()


def _load_or_compile(dispatcher: Any, signature: Any, directory: Path) -> None:
    checksum_path = directory / CHECKSUM_FILE
    with FileLock(f"{directory}.lock"):
        is_valid = checksum_path.exists() and checksum_path.read_bytes() == _compute_checksum(directory)
        if not is_valid:
            _log_compilation_once()
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
        numba_internals.set_cache_directory(dispatcher, directory)
        try:
            dispatcher.compile(signature)
        except ImportError:  # a cached kernel needs its functions' modules, and one from `runpy` cannot be imported
            numba_internals.clear_disk_cache(dispatcher)
            dispatcher.compile(signature)
        if dispatcher.stats.cache_misses:
            checksum_path.write_bytes(_compute_checksum(directory))


def compile_kernel(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Return `function` compiled for the types of `arguments`, or `function` itself if the JIT is disabled."""
    if is_jit_disabled():
        return function
    dependencies = collect_dependencies(function)
    user_functions = _list_user_functions(dependencies)
    signature = tuple(map(numba.typeof, arguments))
    key = _compute_cache_key(dependencies, signature)

    _discard_stale_overloads(user_functions)
    for callee in dependencies.functions:
        if callee is not function:
            _register_function(callee)
    # The name becomes a linker symbol, which must differ between specialisations of one closure.
    renamed = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    renamed.__qualname__ = f"{function.__name__}_{key}"
    dispatcher: Any = numba.njit(
        renamed, nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=pipelines.KernelCompiler
    )

    if user_functions:
        numba_internals.register_library_symbols()
    with suppress(OSError):  # an unwritable cache only costs time
        _load_or_compile(dispatcher, signature, get_cache_directory() / key)
    return dispatcher.compile(signature)
