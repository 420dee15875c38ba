"""The ant's senses, against a direct search of the torus."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim import DX, DY, HERE, UNSEEN
from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper

pytestmark = pytest.mark.slow

ANT_SETTINGS = st.fixed_dictionaries(
    {
        "size": st.sampled_from([4, 99, 100]) | st.integers(4, 100),
        "sight": st.integers(1, 100),
        "food": st.integers(1, 20),
        "predators": st.integers(0, 20),
    }
)


def sense_nearest(ant, positions, size, radius):
    offsets = ((positions - ant + size // 2) % size - size // 2).tolist()
    visible_offsets = [(dx, dy) for dx, dy in offsets if dx**2 + dy**2 <= radius**2]
    if not visible_offsets:
        return UNSEEN
    dx, dy = min(visible_offsets, key=lambda offset: offset[0] ** 2 + offset[1] ** 2)
    return round(math.atan2(dx, -dy) / (math.pi / 4)) % 8 if dx or dy else HERE


@given(ANT_SETTINGS, st.integers(0, 2**32))
def test_ant_moves_on_a_torus_and_senses_the_nearest_objects(settings, seed):
    stepper = Stepper(Simulator.create("ant", "random", settings))
    stepper.reset(seed)
    state = stepper.game.state
    senses = stepper.game.senses
    size = settings["size"]
    sight = settings["sight"]
    for action in np.random.default_rng(seed).integers(0, 9, 3).repeat(30):  # long enough to cross an edge
        expected_position = (state.ant + np.array([DX[action], DY[action]])) % size
        stepper.step(action)
        assert state.ant.tolist() == expected_position.tolist()
        assert senses.nest == sense_nearest(state.ant, state.nest, size, math.inf)
        assert senses.food == sense_nearest(state.ant, state.food[: settings["food"]], size, sight)
        assert senses.predator == sense_nearest(state.ant, state.predators[: settings["predators"]], size, sight)
