"""Resolving, loading, naming and hashing a world."""

import hashlib
from dataclasses import replace

import pytest

from sim.support.errors import InputError
from sim.worlds import get_world_source, hash_world, load_world, resolve_world
from tests.helpers import TUG_WORLD
from tests.sim.minimal_world import create_world, do_nothing, write_modified_world


@pytest.mark.parametrize("name", ["house", "gym:fishwood-v0"])
def test_named_world_is_stored_by_name_without_a_hash(name):
    reference = resolve_world(name)
    assert get_world_source(reference) == name
    assert hash_world(reference) is None


def test_world_file_is_stored_by_basename_and_hash_of_its_text():
    reference = resolve_world(TUG_WORLD)
    assert load_world(reference).name == "tug"
    assert get_world_source(reference) == "tug.py"
    assert hash_world(reference) == hashlib.sha256(TUG_WORLD.read_text().encode()).hexdigest()


def test_world_object_is_hashed_by_its_behaviour():
    world = create_world(do_nothing)
    digest = hash_world(resolve_world(world))
    assert get_world_source(resolve_world(world)) == "minimal.py"
    assert hash_world(resolve_world(replace(world, points={"amount": 2}))) == digest
    assert hash_world(resolve_world(replace(world, time_limit=11))) != digest


def test_only_world_in_a_file_may_have_any_name(tmp_path):
    path = write_modified_world(tmp_path, "world = World(", "other = World(")
    assert load_world(resolve_world(path)).name == "tug"


def test_attribute_selects_one_of_several_worlds(tmp_path):
    path = tmp_path / "worlds.py"
    path.write_text(TUG_WORLD.read_text() + "import dataclasses\nsecond = dataclasses.replace(world, name='second')\n")
    reference = resolve_world(f"{path}:second")
    assert load_world(reference).name == "second"
    assert get_world_source(reference) == "worlds.py:second"


def test_file_without_a_world_is_rejected(tmp_path):
    path = write_modified_world(tmp_path, "world = World(", "settings = dict(")
    with pytest.raises(InputError, match=r"must declare `world = World\(\.\.\.\)`"):
        load_world(resolve_world(path))


def test_unresolved_string_is_never_executed_as_a_file():
    with pytest.raises(InputError, match="unknown world"):
        load_world(str(TUG_WORLD))
