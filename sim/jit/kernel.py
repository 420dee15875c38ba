"""Functions that are compiled on their first call. numba is not imported until then."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from sim.support.errors import CompileError, InputError
lazy from sim.jit.compiler import compile_kernel

_compilation_lock = threading.Lock()


class Kernel:
    """A function compiled for the argument types of its first call. Later calls' types are not checked."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            with _compilation_lock:
                try:
                    self._compiled = self._compiled or compile_kernel(self._function, arguments)
                except InputError, MemoryError:
                    raise
                except Exception as error:
                    raise CompileError from error
        return self._compiled(*arguments)


@cache
def get_kernel(function: Callable[..., Any], *record_dtypes: Any) -> Kernel:
    """Return the process's single kernel of `function` for `record_dtypes`."""
    return Kernel(function)
