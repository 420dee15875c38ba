"""Importing a user's file under its real name. Each call's process imports this module, so it loads no library."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import NamedTuple


class ImportLayout(NamedTuple):
    """Where a file and its project are imported from.

    Attributes:
        path: The absolute path of the file.
        module_name: The name under which the project's other files import it.
        roots: The directories for `sys.path`: that of the file or of its top package, then the working directory.
    """

    path: str
    module_name: str
    roots: tuple[str, ...]


def execute_entry_file(layout: ImportLayout, display_path: str) -> ModuleType:
    """Execute the file as the module `layout.module_name`. The caller has put `layout.roots` on `sys.path`.

    Tracebacks cite the file as `display_path`.
    """
    package_name, _, base_name = layout.module_name.rpartition(".")
    package = import_module(package_name) if package_name else None
    if layout.module_name in sys.modules:  # its package has imported it
        return sys.modules[layout.module_name]
    spec = spec_from_file_location(layout.module_name, layout.path.removesuffix(layout.path[-3:]) + ".py")
    assert spec
    module = module_from_spec(spec)
    module.__file__ = layout.path
    sys.modules[layout.module_name] = module
    try:
        # Not from cached bytecode, which misses an edit within the same second.
        with open(layout.path, "rb") as file:  # noqa: PTH123
            code = compile(file.read(), display_path, "exec", dont_inherit=True)
        exec(code, vars(module))
    except BaseException:
        del sys.modules[layout.module_name]
        raise
    if package:
        setattr(package, base_name, module)
    return module
