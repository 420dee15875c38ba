"""The snapshot of a `Problem` object: its function, and the state of the script or notebook that the function needs."""

import io
import pickle
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, LazyImportType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from evolve.calls.digests import is_installed_file
from evolve.calls.loading import MAIN_GLOBALS_ID
from sim.support.errors import InputError

MAX_VARIABLE_DEPTH = 8


def find_script_path() -> Path | None:
    """Return the user's script, a stand-in for a notebook, or None under an installed program such as pytest."""
    main_module = sys.modules["__main__"]
    path = Path(getattr(main_module, "__file__", None) or "<notebook>").absolute()
    return None if is_installed_file(str(path)) else path


def _list_project_modules() -> dict[str, ModuleType]:
    """Return the modules that the script has imported from its own directory."""
    script_path = find_script_path()
    return {
        name: module
        for name, module in list(sys.modules.items())
        if script_path
        and module is not sys.modules["__main__"]
        and isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and file.removesuffix(".py").removesuffix("/__init__") == str(script_path.parent.joinpath(*name.split(".")))
        and not is_installed_file(file)
        and not getattr(module.__spec__, "_initializing", False)
    }


def _is_plain_data(value: object, depth: int = MAX_VARIABLE_DEPTH) -> bool:
    if type(value) in (dict, list, tuple, set, frozenset):
        items = value.items() if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain_data(item, depth - 1) for item in items)  # type: ignore[attr-defined]
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, PurePath)


def _read_variables(module: ModuleType, project_names: set[str]) -> dict[str, tuple[Any, bool]]:
    """Return the settings in `module`, which the script may have changed, and whether each is an object's fields."""
    variables = {}
    for name, value in vars(module).items():
        if name.startswith("__"):
            continue
        if _is_plain_data(value):
            variables[name] = (value, False)
        elif isinstance(value, SimpleNamespace | Namespace) or type(value).__module__ in project_names:
            fields = getattr(value, "__dict__", {})
            variables[name] = ({key: field for key, field in fields.items() if _is_plain_data(field)}, True)
    return {name: variable for name, variable in variables.items() if variable != ({}, True)}


class _ProblemPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps one copy of each object of a project's module, and gives the script's functions a real `__main__`."""

    def __init__(self, file: io.BytesIO, shared_objects: dict[int, tuple[str, str]]) -> None:
        super().__init__(file)
        self._main_globals = vars(sys.modules["__main__"])
        placeholder = self.globals_ref[id(self._main_globals)] = {"__name__": "__main__"}
        self._identifiers = shared_objects | {id(placeholder): MAIN_GLOBALS_ID}
        self.definitions: dict[str, Any] = {}  # the script's classes and functions that were pickled

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        return self._identifiers.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            return next, (iter([value.resolve()]),)
        name = value.__name__ if isinstance(value, type | FunctionType) else ""
        if name and self._main_globals.get(name) is value:
            self.definitions[name] = value
        return super().reducer_override(value)


def _dump_value(value: Any, shared_objects: dict[int, tuple[str, str]]) -> bytes:
    file = io.BytesIO()
    pickler = _ProblemPickler(file, shared_objects)
    pickler.dump(value)
    module_name, _, name = str(getattr(value, "entry_point", "")).partition(":")  # of a Gymnasium environment
    named = {name: getattr(sys.modules["__main__"], name, None)} if module_name == "__main__" else {}
    pickler.dump(pickler.definitions | named)
    return file.getvalue()


def create_snapshot(evaluate: Any) -> bytes:
    """Return what `loading.py` needs to call `evaluate` in another process."""
    modules = _list_project_modules()
    shared_objects = {
        id(value): (module_name, name)
        for module_name, module in modules.items()
        for name, value in vars(module).items()
        if not name.startswith("__") and (isinstance(value, dict | list | set) or type(value).__module__ in modules)
    }
    environments = {}
    for environment_id, spec in getattr(sys.modules.get("gymnasium"), "registry", {}).items():
        with suppress(pickle.PicklingError, TypeError):  # a call that makes this environment reports it as unknown
            environments[environment_id] = _dump_value(spec, shared_objects)
    try:
        content = _dump_value(evaluate, shared_objects)
    except Exception as error:
        raise InputError(
            f"evaluate cannot be sent to another process: {type(error).__name__}: {error}. "
            "Create that object inside evaluate, or name the problem's file"
        ) from error
    variables = {name: _read_variables(module, set(modules)) for name, module in modules.items()}
    return pickle.dumps({"evaluate": content, "environments": environments, "variables": variables})
