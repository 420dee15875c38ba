"""The built-in worlds, and the resolution of a user's choice to a world."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sim.model.world import World
from sim.support.errors import InputError, WorldError
from sim.support.fingerprint import collect_dependencies, hash_user_code
from sim.support.user_code import CodeReference, is_python_reference
from sim.support.validation import require_known

BUILTIN_WORLDS = ("house", "ant", "vacuum")
GYM_PREFIX = "gym:"
DEFAULT_ATTRIBUTE = "world"

WorldReference = str | CodeReference
"""Enough to load a world on any machine. A string is a built-in name or `gym:ID`, and never executes a file."""

WorldChoice = WorldReference | Path | World
"""What a user may give as a world. A string or path may also be `FILE.py` or `FILE.py:name`."""

_revisions: dict[World, dict[str, World]] = {}


def _get_current_revision(world: World) -> World:
    """Return `world`, or a copy if its code reads other values than at its first use: kernels are cached by World."""
    revisions = _revisions.setdefault(world, {})
    digest = collect_dependencies(world.reset, world.step, world.prepare, world.baseline).digest
    if digest not in revisions:
        revisions[digest] = replace(world) if revisions else world
    return revisions[digest]


def resolve_world(choice: WorldChoice) -> WorldReference:
    """Return a reference to the current version of the chosen world. A file is read, but not yet executed."""
    if isinstance(choice, World):
        return CodeReference.create(_get_current_revision(choice), DEFAULT_ATTRIBUTE)
    if isinstance(choice, CodeReference) or is_python_reference(choice):
        return CodeReference.create(choice, DEFAULT_ATTRIBUTE)
    return str(choice)


def load_world(reference: WorldReference) -> World:
    """Return the referenced world.

    Raises:
        InputError: If the name is unknown, the file does not declare a world, or the environment is unsupported.
    """
    if isinstance(reference, CodeReference):
        return _load_user_world(reference)
    if reference.startswith(GYM_PREFIX):
        try:
            from sim.worlds.sampled.model import load_sampled_world
        except ModuleNotFoundError as error:
            raise InputError(f"{reference} needs {error.name}: install this package with its [gym] extra") from None
        return load_sampled_world(reference.removeprefix(GYM_PREFIX))
    require_known("world", [reference], [*BUILTIN_WORLDS, "FILE.py", "gym:ID"])
    world: World = import_module(f"{__name__}.{reference}").world
    return world


def _load_user_world(reference: CodeReference) -> World:
    world = reference.find_declared(DEFAULT_ATTRIBUTE, lambda value: isinstance(value, World))
    if not isinstance(world, World):
        raise WorldError(f"{reference.file} must declare `{reference.attribute} = World(...)`")
    return world


def get_world_source(reference: WorldReference) -> str:
    """Return the value of `--world` that a run stores. It has no directory."""
    if isinstance(reference, str):
        return reference
    if reference.source is None:
        return f"{load_world(reference).name}.py"
    return reference.name.removesuffix(f":{DEFAULT_ATTRIBUTE}")


def hash_world(reference: WorldReference) -> str | None:
    """Return the SHA-256 that a run stores for a user's world, or None for a built-in or `gym:` world."""
    if isinstance(reference, str):
        return None
    if reference.source:
        return reference.digest
    world = load_world(reference)
    agent_senses = [agent.sees for agent in world.agents.values()]
    terms = world.source_environment.user_code if world.source_environment else ()
    return hash_user_code(
        world.reset, world.step, world.prepare, world.tables, world.sense_sizes, world.time_limit, agent_senses, *terms
    )
