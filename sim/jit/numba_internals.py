"""The only module that imports numba's private API. Check it first when a new version of numba fails.

It wraps the private parts of caching and dispatch, and re-exports the classes that `checked_stores` and
`pipelines` extend, and the code generation helpers that the lowering modules call.
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba._dynfunc import make_function
from numba.core import cgutils, entrypoints, ir
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import get_definition, guard
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.np.numpy_support import as_dtype

__all__ = [
    "Compiler",
    "InlineClosureLikes",
    "JITCodeLibrary",
    "Lower",
    "NativeLowering",
    "NopythonRewrites",
    "as_dtype",
    "cgutils",
    "clear_compiled_overloads",
    "get_definition",
    "guard",
    "ir",
    "make_function",
    "register_library_symbols",
    "register_pass",
    "set_cache_directory",
]

# numba rejects a boolean array in a record only because it looks up the element's size under this name.
numba.types.Boolean.bitwidth = 8


class _DirectoryCache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # The directory's name already identifies the code, which numba would do by pickling its closure.
        return codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Skip the import of numba's function library, which takes half a second and which only compiling needs."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def register_library_symbols() -> None:
    """Define the linker symbols that a user's cached code may need: those of hashing, and of numba's extensions."""
    import_module("numba.cpython.hashing")
    entrypoints.init_all()


def set_cache_directory(dispatcher: Any, directory: Path) -> None:
    """Make `dispatcher` load and save its machine code in `directory`, which must be unique to that code."""
    previous_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(directory)
    try:
        dispatcher._cache = _DirectoryCache(dispatcher.py_func)
    finally:
        numba.config.CACHE_DIR = previous_directory


def clear_disk_cache(dispatcher: Any) -> None:
    dispatcher._cache.flush()


def clear_compiled_overloads(functions: Iterable[FunctionType]) -> None:
    """Discard what numba has compiled for these `register_jitable` functions."""
    cpu_target.typing_context.refresh()
    for function in functions:
        for template in cpu_target.typing_context.resolve_value_type(function).templates:
            template._impl_cache.clear()
