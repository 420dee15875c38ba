"""The paths that a result stores for its reproduction command. A shared page must show no absolute path."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from evolve.inputs.config import is_toml_file
from evolve.inputs.user_components import list_choices
from evolve.options import ALL_OPTIONS
from evolve.storage.files import describe_path
from sim.support.user_code import is_python_reference, parse_python_reference

CODE_OPTIONS = [name for name, option in ALL_OPTIONS.items() if option.code_keyword]


def list_code_paths(options: Mapping[str, object], operands: Iterable[object] = ()) -> dict[str, str]:
    """Return the path of each named file of code that is not in the working directory, by its name."""
    choices = [*list_choices(options, *CODE_OPTIONS), *operands]
    paths = [parse_python_reference(str(choice), "")[0] for choice in choices if is_python_reference(choice)]
    paths += [Path(choice) for choice in list_choices(options, "problem") if is_toml_file(choice)]
    return {path.name: describe_path(path) for path in paths if describe_path(path) != path.name}
