"""Executing a user's file in this process, with the imports that it has as a script."""

import ast
import atexit
import importlib
import linecache
import os
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import cache_from_source
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

lazy import psutil

from sim.support.errors import InputError, format_user_error
from sim.support.files import MEGABYTE
from sim.support.importing import ImportLayout, execute_entry_file
from sim.support.source_tree import SourceModule, find_import_layout, parse_nodes, read_source_tree


class _LoadedModule(NamedTuple):
    source: SourceModule
    load_number: int


_execution_lock = threading.RLock()
_load_numbers = count(1)
_loaded_modules: dict[str, _LoadedModule] = {}  # by name
_added_roots: set[str] = set()


def _read_data_files(modules: Sequence[SourceModule]) -> Iterator[tuple[str, bytes]]:
    """Yield the small files beside each module that a string in its code names."""
    for module in modules:
        strings = {node.value for node in parse_nodes(module.text) if isinstance(node, ast.Constant)}
        directory = Path(module.path).parent
        for name in sorted(string for string in strings if isinstance(string, str) and not string.startswith(".")):
            with suppress(OSError, ValueError):
                path = (directory / name).resolve()
                if path.is_relative_to(directory) and path.is_file() and path.stat().st_size <= MEGABYTE:
                    yield str(path), path.read_bytes()


def relocate_path(path: str, directory: str | Path) -> str:
    """Return the location of the absolute `path` in a copy of the file system under `directory`."""
    return str(Path(directory, *Path(path).parts[1:]))


def relocate_layout(layout: ImportLayout, directory: str | Path) -> ImportLayout:
    roots = tuple(relocate_path(root, directory) for root in layout.roots)
    return layout._replace(path=relocate_path(layout.path, directory), roots=roots)


def write_relocated_file(path: str, content: bytes, directory: str | Path) -> Path:
    copy_path = Path(relocate_path(path, directory))
    copy_path.parent.mkdir(parents=True, exist_ok=True)
    copy_path.write_bytes(content)
    return copy_path


@dataclass(frozen=True, kw_only=True)
class SourceFile:
    """A Python file and the project's files that it needs, so that a remote worker can execute it."""

    path: str  # as the user gave it
    load_id: str  # distinguishes two reads of one text, since the data files that it opens may have changed
    layout: ImportLayout = field(compare=False)
    modules: Sequence[SourceModule] = field(compare=False, repr=False)  # the file itself is the last
    data_files: dict[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def read(cls, path: Path) -> SourceFile:
        layout = find_import_layout(path)
        modules = read_source_tree(layout)
        data_files = dict(_read_data_files(modules))
        return cls(path=str(path), load_id=uuid.uuid4().hex, layout=layout, modules=modules, data_files=data_files)

    @property
    def digest(self) -> str:
        return self.modules[-1].digest

    def load_module(self) -> ModuleType:
        """Return the executed module. Each `read` is executed once in a process, whichever thread asks."""
        with _execution_lock:
            return _execute_source(self)


def _is_on_disk(module: SourceModule) -> bool:
    path = Path(module.path)
    return path.is_file() and path.read_bytes() == module.content


def _copy_to_temporary_directory(source: SourceFile) -> SourceFile:
    directory = tempfile.mkdtemp(prefix="reward-evolve-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for path, content in (source.data_files | {module.path: module.content for module in source.modules}).items():
        write_relocated_file(path, content, directory)
    modules = [replace(module, path=relocate_path(module.path, directory)) for module in source.modules]
    return replace(source, layout=relocate_layout(source.layout, directory), modules=modules)


def _is_imported_from(module: SourceModule) -> bool:
    file = getattr(sys.modules.get(module.name), "__file__", None)
    return file is not None and Path(file).resolve() == Path(module.path).resolve()


def _is_current(module: SourceModule, previous_load_number: int) -> bool:
    """Return whether the imported copy of `module` can be shared with the file that is about to be executed."""
    if loaded := _loaded_modules.get(module.name):
        return loaded.source == module and loaded.load_number > previous_load_number
    # The user's own program imported it.
    return bool(Path(module.path).stat().st_mtime < psutil.Process().create_time())


def _remove_modules(name: str) -> dict[str, ModuleType]:
    """Remove a module and its submodules from `sys.modules`, and return them."""
    return {key: sys.modules.pop(key) for key in list(sys.modules) if key == name or key.startswith(f"{name}.")}


def _evict_outdated_modules(source: SourceFile) -> dict[str, ModuleType]:
    """Make way for the modules of `source`. Return the program's modules of the same names, for the caller to restore.

    A file that is executed again gets new copies of its imports, unless another file has renewed them meanwhile.
    """
    entry = source.modules[-1]
    previous = _loaded_modules.get(entry.name)
    previous_load_number = previous.load_number if previous and previous.source.path == entry.path else 0
    displaced: dict[str, ModuleType] = {}
    for module in source.modules:
        if module.name not in sys.modules:
            continue
        if module.name not in _loaded_modules and not _is_imported_from(module):
            displaced |= _remove_modules(module.name)
        elif module is entry and module.name not in _loaded_modules:
            displaced[module.name] = sys.modules.pop(module.name)
        elif module is entry or not _is_current(module, previous_load_number):
            _remove_modules(module.name)
            # Otherwise `from package import module` would find the earlier copy.
            package_name, _, base_name = module.name.rpartition(".")
            getattr(sys.modules.get(package_name), "__dict__", {}).pop(base_name, None)
    return displaced


@contextmanager
def _import_as_script(source: SourceFile) -> Iterator[None]:
    """Afterwards the roots stay on `sys.path` for later imports, but last, where they can hide no library."""
    roots = list(source.layout.roots)
    displaced = _evict_outdated_modules(source)
    new_modules = [module for module in source.modules if module.name not in sys.modules]
    for module in new_modules:
        with suppress(OSError):  # cached bytecode misses an edit within the same second
            Path(cache_from_source(module.path)).unlink()
    importlib.invalidate_caches()
    program_path = [entry for entry in sys.path if entry not in _added_roots]
    earlier_roots = [entry for entry in sys.path if entry in _added_roots and entry not in roots]
    initial_path = [roots[0], *program_path, *roots[1:]]
    sys.path[:] = initial_path
    arguments, sys.argv = sys.argv, [source.path]
    try:
        yield
    finally:
        sys.argv = arguments
        own_entries = [entry for entry in sys.path if entry not in initial_path]  # which the file has added
        _added_roots.update(root for root in roots if root not in program_path)
        sys.path[:] = dict.fromkeys([*own_entries, *program_path, *roots, *filter(os.path.isdir, earlier_roots)])
        load_number = next(_load_numbers)
        _loaded_modules.update(
            {module.name: _LoadedModule(module, load_number) for module in new_modules if module.name not in displaced}
        )
        sys.modules.update(displaced)


@cache
def _execute_source(source: SourceFile) -> ModuleType:
    if not all(map(_is_on_disk, source.modules)):  # as on a remote worker
        source = _copy_to_temporary_directory(source)
    text = source.modules[-1].text
    linecache.cache[source.path] = (len(text), None, text.splitlines(keepends=True), source.path)
    try:
        with _import_as_script(source):
            return execute_entry_file(source.layout, source.path)
    except Exception as error:
        raise InputError(format_user_error(error, source.path)) from error
