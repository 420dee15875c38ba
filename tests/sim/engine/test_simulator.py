import pickle

import pytest

from sim.engine.simulator import Simulator
from sim.support.errors import InputError
from tests.helpers import CORRIDOR_WORLD
from tests.sim.minimal_world import create_world, do_nothing


@pytest.mark.parametrize(
    ("arbiter", "expected"), [("w-learning", ["goal", "hurry"]), ("monolithic", ["arrived", "steps"]), ("random", [])]
)
def test_weight_names_depend_on_the_arbiter(arbiter, expected):
    assert Simulator.create(CORRIDOR_WORLD).with_arbiter(arbiter).weight_names == expected


def test_tables_are_stacked_in_the_order_of_the_agents():
    layout = Simulator.create("ant").table_layout
    assert layout.shapes == [(10, 2), (10, 2), (10,)]
    assert layout.first_rows.tolist() == [0, 20, 40]


def test_step_estimate_counts_the_shared_q_once_for_each_trial():
    simulator = Simulator.create(learning={"q_steps": 100, "w_steps": 20, "train_steps": 50, "test_steps": 3})
    assert simulator.estimate_step_count(2, 5) == 2 * (100 + 5 * (20 + 3))
    assert simulator.with_arbiter("single-q").estimate_step_count(2, 5) == 2 * 5 * (50 + 3)


def test_pickle_omits_the_loaded_world():
    simulator = Simulator.create(settings={"size": 7})
    pickled = pickle.dumps(simulator)
    assert pickle.loads(pickled) == simulator
    assert len(pickled) < 1000


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"senses": {"level": 10**9}, "arbiter": "w-learning"}, "MB of tables for 2,000,000,000 states"),
        ({"state": {"grid": (int, (10**4, 10**4))}}, "the state of world 'minimal' needs 763 MB, and is limited to 64"),
        ({"scene": {"grid": "no type"}}, "must map names to a type"),
    ],
)
def test_world_that_cannot_be_allocated_is_rejected(fields, expected):
    with pytest.raises(InputError, match=expected):
        Simulator.create(create_world(do_nothing, **fields))


def test_defaults_follow_the_arbiter_and_given_settings_stay():
    simulator = Simulator.create("vacuum", learning={"alpha": 0.1})
    assert simulator.learning["gamma"] == 0.99
    learning = simulator.with_arbiter("w-learning").learning
    assert (learning["gamma"], learning["alpha"]) == (0.6, 0.1)
