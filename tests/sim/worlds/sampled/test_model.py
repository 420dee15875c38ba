"""MO-Gymnasium's own environments as worlds."""

import pytest

import evolve
from sim.model.observations import State
from sim.support.errors import InputError
from sim.worlds import load_world
from tests.helpers import run_python

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("time_points", "optimum"), [(1, 7.1), (2, 2.2), (0.2, 19.9)])
def test_search_finds_the_optimum_of_deep_sea_treasure(tmp_path, time_points, optimum):
    options = {"generations": 6, "trials": 3, "seed": 1, "quiet": True}
    run = evolve.run(world="gym:deep-sea-treasure-v0", settings={"points.r1": time_points}, out=tmp_path, **options)
    assert run.champion.score == pytest.approx(optimum, abs=1e-4)
    assert run.champion.in_model.mean == pytest.approx(optimum, abs=1e-4)


def test_time_limit_that_also_sets_terminated_is_not_terminal():
    world = load_world("gym:fishwood-v0")
    assert world.time_limit == 200
    assert not world.tables["terminal"][:-1].any()


def test_agents_can_see_subsets_of_the_observation():
    world = load_world("gym:deep-sea-treasure-v0@0,1/0")
    assert list(world.sense_sizes.values()) == [72, 11]
    assert world.source_environment.encoder.encode_state(State(values=(0, 0), permitted=(0, 1, 2, 3))) == [0, 0]


def test_exported_environments_are_available_without_importing_sim_gym():
    program = "from sim.worlds.sampled.source_env import get_spec; print(get_spec('reward-evolve/Ant-v1').kwargs)"
    assert run_python("-c", program).stdout == "{'world': 'ant'}\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mo-mountaincar-v0", "continuous.*evolve.Problem"),
        ("FrozenLake-v1", "no reward_space"),
        ("minecart-rgb-v0", "691,200 values"),
        ("nowhere-v0", "cannot open"),
        ("os:thing-v0", "names a module"),
        ("deep-sea-treasure-v0@0/7", "lists of columns"),
    ],
)
def test_unsupported_environment_is_rejected(name, expected):
    with pytest.raises(InputError, match=expected):
        load_world(f"gym:{name}")
