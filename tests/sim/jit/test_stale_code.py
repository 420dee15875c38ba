"""A change to what a world's code reads takes effect in the same process."""

import pytest

from tests.helpers import TUG_WORLD, run_python
from tests.sim.minimal_world import create_world, measure_amount

pytestmark = pytest.mark.slow

NOTEBOOK = """
import numpy as np

SCALAR = 1.0
ARRAY = np.ones(2)

def create_closure(value):
    def get_value():
        return value
    return get_value

get_closure_value = create_closure(1.0)

def get_default(value=1.0):
    return value

def get_constant():
    return 1.0

def get_scalar():
    return SCALAR

def call(function):
    return function()

def step(game, action):
    game.events.amount = call(get_scalar) * ARRAY[1] * get_closure_value() * get_default() * get_constant()
"""
DOUBLING_EDITS = [
    "SCALAR = 2.0",
    "ARRAY = np.full(2, 2.0)",
    "ARRAY[1] = 4.0",
    "get_closure_value.__closure__[0].cell_contents = 2.0",
    "get_default.__defaults__ = (2.0,)",
    "def get_constant(): return 2.0",
]


def test_each_edit_takes_effect_in_a_rebuilt_world():
    namespace = {"__name__": __name__}
    amounts = []
    for cell in [NOTEBOOK, *DOUBLING_EDITS]:
        exec(cell, namespace)
        amounts.append(measure_amount(create_world(namespace["step"])))
    assert amounts == [1, 2, 4, 8, 16, 32, 64]


def test_an_edit_takes_effect_without_rebuilding_the_world():
    amount = 1.0

    def step(game, action):
        game.events.amount = amount

    world = create_world(step)
    assert measure_amount(world) == 1
    amount = 2.0
    assert measure_amount(world) == 2


def test_the_kernel_saved_after_an_edit_is_correct(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from tests.sim.minimal_world import create_world, measure_amount\n"
        "def step(game, action):\n"
        "    game.events.amount = AMOUNT\n"
        "for AMOUNT in map(float, sys.argv[1:]):\n"
        "    print(measure_amount(create_world(step)))\n"
    )
    environment = {"REWARD_EVOLVE_CACHE": str(tmp_path / "cache")}
    assert run_python(script, 1, 2, env=environment).stdout.split() == ["1.0", "2.0"]
    assert run_python(script, 2, 1, env=environment).stdout.split() == ["2.0", "1.0"]


def test_a_world_file_reads_its_data_file_again(tmp_path):
    data_path = tmp_path / "amount.txt"
    (tmp_path / "data.py").write_text(f"AMOUNT = float(open({str(data_path)!r}).read())")
    world_path = tmp_path / "world.py"
    world_path.write_text(
        "from data import AMOUNT\n" + TUG_WORLD.read_text().replace("went_left = action == 0", "went_left = AMOUNT")
    )
    for amount in (2, 3):
        data_path.write_text(str(amount))
        assert measure_amount(world_path, "random") == pytest.approx(amount)
