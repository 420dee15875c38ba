"""Finding a stored run's arbiter and search among the code that the user has named. A record never selects code."""

from collections.abc import Mapping, Sequence
from typing import Any

from evolve.search import load_search
from evolve.search.base import Search
from evolve.storage.records import RunRecord
from sim.arbiters import ArbiterReference, load_arbiter
from sim.model.world import World
from sim.support.errors import CodeRequiredError, InputError
from sim.support.user_code import CodeReference, is_python_reference


def list_choices(options: Mapping[str, Any], *option_names: str) -> list[Any]:
    """Return the values of these options, each of which may be one choice or a list."""
    values = [options[name] for name in option_names if name in options]
    return [choice for value in values for choice in (value if isinstance(value, list) else [value])]


def list_code_choices(options: Mapping[str, Any], *option_names: str) -> list[Any]:
    """Like `list_choices`, for a command that cannot change a stored run, and so accepts no built-in name."""
    choices = list_choices(options, *option_names)
    for choice in choices:
        if isinstance(choice, str) and not is_python_reference(choice):
            raise InputError(
                f"{option_names[0]} does not apply to existing runs, except to name their Python code as FILE.py:name, "
                f"not {choice!r}"
            )
    return choices


def require_distinct_names(kind: str, names: Sequence[str]) -> None:
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two {kind} are named {duplicates[0]}: rename one")


def restore_arbiter(record: RunRecord, trusted: Sequence[ArbiterReference], world: World) -> ArbiterReference:
    """Return the built-in arbiter of `record`, or else the one of `trusted` that has its name."""
    if record.arbiter_code is None:
        return record.arbiter
    for reference in trusted:
        if isinstance(reference, CodeReference) and load_arbiter(reference, world).name == record.arbiter:
            return reference
    raise CodeRequiredError.create("arbiter", record.arbiter_code.source)


def restore_search(record: RunRecord, trusted: Sequence[type[Search]]) -> type[Search]:
    """Return the built-in search of `record`, or else the one of `trusted` that has its name."""
    if record.search_code is None:
        return load_search(record.search)
    for search_class in trusted:
        if search_class.__name__ == record.search:
            return search_class
    raise CodeRequiredError.create("search", record.search_code.source)


def describe_version_change(record: RunRecord, version: int) -> str:
    """Return how the arbiter's present behaviour version differs from the run's, or "" if it does not."""
    if version == record.arbiter_version:
        return ""
    return f"arbiter {record.arbiter} has behaviour version {version}, and the run had {record.arbiter_version}"
