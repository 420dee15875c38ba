"""A field holds exactly the value that was stored, or the store is an error at its line."""

import pickle

import numpy as np
import pytest

from sim import Setting, below, chance
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.tracing import trace_steps
from sim.engine.trial import Trial
from sim.jit.compiler import is_jit_disabled
from sim.model.field_values import FieldValueError
from sim.model.rendering import get_drawing
from sim.support.errors import WorldError
from tests.sim.minimal_world import create_world, measure_amount

pytestmark = pytest.mark.slow

STATE = {
    "energy": int,
    "byte": np.uint8,
    "offset": np.int8,
    "single": np.float32,
    "flag": bool,
    "counts": (int, 3),
    "grid": (np.uint8, (2, 2)),
    "mask": (bool, 4),
}
# Each statement is a branch of one world, so that all share one compilation.
INVALID_STATEMENTS = {
    "state.energy -= 0.1": "field 'energy' has type int64 and cannot hold -0.1",
    "state.energy = np.nan": "cannot hold nan",
    "state.energy = 1e19": "cannot hold 1e+19",
    "state['energy'] = 0.5": "cannot hold 0.5",
    "state.byte += 100": "type uint8 and cannot hold 300: expected a whole number from 0 to 255",
    "state.byte = -1": "cannot hold -1",
    "state.single = 1e300": "type float32 and cannot hold 1e+300",
    "state.flag = 2": "type bool and cannot hold 2",
    "state.mask[1] = -1": "type bool and cannot hold -1",
    "state.counts[action] = 1.5": "cannot hold 1.5",
    "state.counts[:] = np.array([1, 2.5, 3])": "cannot hold 2.5",
    "state.counts = np.array([1, 2.5, 3])": "cannot hold 2.5",
    "state.counts.fill(0.25)": "cannot hold 0.25",
    "state.grid[0][1] = 256": "cannot hold 256",
    "state.grid += np.uint8(100)": "cannot hold 300",
    "np.subtract(state.grid, np.uint8(1), state.grid)": "cannot hold -1",
    "game.senses.level = 1.5": "1.5",
    "game.senses.level = 2**32": "4294967296",
    "game.arrays.senses[0] = 0.5": "cannot hold 0.5",
    "game.events.amount = 3": "field 'amount' has type bool and cannot hold 3",
    "game.paid.rare = -1": "cannot hold -1",
    "game.arrays.paid[0] = 3": "cannot hold 3",
}
INVALID_DRAWS = {
    "below(game.dice, 0)": "needs a whole n from 1 to 2**32, not 0",
    "below(game.dice, -3)": "not -3",
    "below(game.dice, 2.5)": "not 2.5",
    "chance(game.dice, np.nan)": "needs a number p, not nan",
}
STATEMENTS = [*INVALID_STATEMENTS, *INVALID_DRAWS]


@pytest.fixture(scope="module")
def invalid_world():
    lines = ["def step(game, action):", "    state = game.state"]
    lines += [f"    if game.settings.case == {index}: {statement}" for index, statement in enumerate(STATEMENTS)]
    namespace = {"__name__": __name__, "np": np, "below": below, "chance": chance}
    exec(compile("\n".join(lines), "invalid.py", "exec"), namespace)
    return create_world(namespace["step"], state=STATE, binary=True, settings={"case": Setting(0)})


def assert_error_at_line(world, statement, expected):
    index = STATEMENTS.index(statement)
    with pytest.raises(WorldError, match=rf"invalid\.py, line {index + 3}: ") as raised:
        Trial(Simulator.create(world, settings={"case": index}), 1).evaluate(np.ones((1, 2)))
    assert expected in str(raised.value)
    assert is_jit_disabled() or isinstance(raised.value, FieldValueError)  # raised by the kernel, not by a replay
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(("statement", "expected"), INVALID_STATEMENTS.items())
def test_invalid_store_is_an_error_at_its_line(invalid_world, statement, expected):
    assert_error_at_line(invalid_world, statement, expected)


@pytest.mark.skipif(is_jit_disabled(), reason="only compiled code checks these arguments")
@pytest.mark.parametrize(("statement", "expected"), INVALID_DRAWS.items())
def test_invalid_random_draw_is_an_error_at_its_line(invalid_world, statement, expected):
    assert_error_at_line(invalid_world, statement, expected)


def count_one(game, action):
    game.events.amount = 1


def reset_to_fraction(game):
    game.state.energy = 0.5


def prepare_fraction(scene, settings, dice):
    scene.energy = 0.5


@pytest.mark.parametrize(("role", "function"), [("reset", reset_to_fraction), ("prepare", prepare_fraction)])
def test_stores_are_checked_outside_step(role, function):
    world = create_world(count_one, state={"energy": int}, scene={"energy": int}, **{role: function})
    with pytest.raises(WorldError, match=rf"values\.py, line {function.__code__.co_firstlineno + 1}: .* hold 0\.5"):
        measure_amount(world)


def test_fractional_baseline_action_is_an_error():
    with pytest.raises(WorldError, match=r"must be a whole number from 0 to 1, not 0\.5"):
        measure_amount(create_world(count_one, baseline=lambda game: 0.5), "baseline")


def test_representable_values_are_stored_exactly():
    def step(game, action):
        state = game.state
        state.energy = game.senses.level = 2.0
        state.flag = 1.0
        state.byte = 255
        state.grid[0, 0] = 250
        state.offset = state.grid[0, 0] - state.byte
        state.counts = np.arange(6.0)[::2]
        state.counts += 1
        local = np.zeros(1, np.int64)
        local[0] = 7.9  # not a field, so NumPy's truncation applies
        game.events.amount = state.energy + state.flag + state.byte + state.offset + state.counts.sum() + local[0]

    assert measure_amount(create_world(step, state=STATE)) == 2 + 1 + 255 - 5 + (1 + 3 + 5) + 7


def test_boolean_arrays_are_masks():
    def prepare(scene, settings, dice):
        scene.mask[2] = True

    def reset(game):
        game.state.mask[3] = True

    def step(game, action):
        weights = np.array([1, 2, 4, 8])
        selected = weights[game.scene.mask].sum() + weights[game.settings.mask].sum()
        game.events.amount = (~game.state.mask).sum() + 10 * selected + 100 * ~game.state.mask[0]

    def draw(game):
        mask = game.state.mask
        return [
            [
                "".join("#" * is_set for is_set in mask),
                "." * ~(mask[0] | mask[1]),
                str((~mask).sum()),
                str(np.arange(4)[game.scene.mask]),
            ]
        ]

    masks = {"mask": (bool, 4)}
    tables = {"mask": np.array([True, False, False, False])}
    world = create_world(step, state=masks, scene=masks, tables=tables, prepare=prepare, reset=reset, draw=draw)
    assert measure_amount(world) == 3 + 10 * (4 + 1) + 100
    game = next(trace_steps(Policy(Trial(Simulator.create(world), 1), np.ones(2)))).game
    assert get_drawing(world, game) == [["#", ".", "3", "[2]"]]


def test_binary_arrays_are_boolean():
    def step(game, action):
        game.paid.rare = True
        game.arrays.events[0] = (~game.arrays.paid).sum() == 1

    assert measure_amount(create_world(step, binary=True)) == 1
