"""Loading a problem in the process of a call, and in each process that multiprocessing starts from it."""

import io
import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from evolve.import_path import PROGRAM_VARIABLE
from sim.support.importing import ImportLayout, execute_entry_file

LOADING_VARIABLE = "REWARD_EVOLVE_LOADING"
MAIN_GLOBALS_ID = ("__main__", "")


class _ProblemUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, main_globals: dict[str, Any]) -> None:
        super().__init__(io.BytesIO(content))
        self._main_globals = main_globals

    def persistent_load(self, identifier: tuple[str, str]) -> Any:
        module_name, name = identifier
        return self._main_globals if identifier == MAIN_GLOBALS_ID else getattr(import_module(module_name), name)


def _restore_variable(module: ModuleType, name: str, value: Any, is_object: bool) -> None:
    """Change a container in place, because other modules may have imported it."""
    current: Any = getattr(module, name, None)
    if is_object:
        getattr(current, "__dict__", {}).update(value)
    elif type(current) is not type(value) or not isinstance(current, dict | set | list):
        setattr(module, name, value)
    elif current != value:
        current.clear()
        getattr(current, "extend" if isinstance(current, list) else "update")(value)


def _restore_function(snapshot: dict[str, Any], main_globals: dict[str, Any]) -> Any:
    """Rebuild what `pickling.py` has saved of the user's script or notebook."""
    for module_name, variables in snapshot["variables"].items():
        module = import_module(module_name)
        for name, (value, is_object) in variables.items():
            _restore_variable(module, name, value, is_object)

    def load_value(content: bytes) -> Any:
        unpickler = _ProblemUnpickler(content, main_globals)
        value = unpickler.load()
        main_globals.update(unpickler.load())
        return value

    evaluate = load_value(snapshot["evaluate"])
    for environment_id, content in snapshot["environments"].items():
        with suppress(ImportError):  # a worker need not have the packages of environments that it does not make
            import_module("gymnasium").registry[environment_id] = load_value(content)
    return evaluate


def read_program() -> tuple[ImportLayout, bytes]:
    """Return the layout of the problem's file, and the snapshot of a `Problem` object if there is one."""
    with open(os.environ[PROGRAM_VARIABLE], "rb") as file:  # noqa: PTH123
        program: tuple[ImportLayout, bytes] = pickle.load(file)
    return program


def load_program(layout: ImportLayout, snapshot: bytes, main_globals: dict[str, Any]) -> Any:
    """Return the module of a problem's file, or the function of a `Problem` object."""
    # The project may have a package of this name.
    for name in [name for name in sys.modules if name.partition(".")[0] == "sim"]:
        del sys.modules[name]
    os.environ[LOADING_VARIABLE] = "1"
    try:
        if not snapshot:
            return execute_entry_file(layout, layout.path)
        main_globals["__file__"] = layout.path
        return _restore_function(pickle.loads(snapshot), main_globals)
    finally:
        del os.environ[LOADING_VARIABLE]
