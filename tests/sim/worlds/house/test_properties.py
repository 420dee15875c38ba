"""Houses over the whole range of their settings, against a direct implementation of docs/house.md."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sim import HERE, UNSEEN
from sim.arbiters import get_arbiters
from sim.engine.scenes import create_scenes
from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.engine.trial import Trial
from sim.worlds.house import world
from sim.worlds.house.visibility import MOVE_OFFSETS, NO_CELL, get_cell, is_marked

pytestmark = pytest.mark.slow

PROBABILITIES = st.sampled_from([0.0, 1.0, 5e-324]) | st.floats(0, 1)
PROBABILITY_SETTINGS = ["stranger_chance", "human_pace", "dirt_chance", "ignition_chance", "spread_chance"]
SEEDS = st.integers(0, 2**32)
LEARNING_VALUES = st.fixed_dictionaries(
    {
        **dict.fromkeys(["q_steps", "w_steps", "train_steps"], st.integers(0, 2500)),
        **dict.fromkeys(["temperature", "start_temperature"], st.floats(1e-6, 1e6)),
        **dict.fromkeys(["gamma", "alpha", "epsilon"], PROBABILITIES),
        "test_steps": st.integers(1, 2500),
    }
)


@st.composite
def house_settings(draw):
    size = draw(st.sampled_from([6, 40]) | st.integers(6, 40))
    return {
        "size": size,
        "inner_walls": draw(st.just(size) | st.integers(0, size)),
        "sight": draw(st.integers(1, 5)),
        "bag_capacity": draw(st.integers(1, 40)),
        "large_fire": draw(st.integers(1, 10)),
        **{name: draw(PROBABILITIES) for name in PROBABILITY_SETTINGS},
    }


def compute_direction(dx, dy):
    return round(math.atan2(dx, -dy) / (math.pi / 4)) % 8 if dx or dy else HERE


def round_away_from_zero(value):
    return int(math.copysign(math.floor(abs(value) + Fraction(1, 2)), value))


def is_hidden(game, x, y, dx, dy):
    length = max(abs(dx), abs(dy))
    fractions = (Fraction(step, length) for step in range(1, length))
    return any(
        game.scene.wall[get_cell(x + round_away_from_zero(dx * fraction), y + round_away_from_zero(dy * fraction))]
        for fraction in fractions
    )


def sense_nearest(game, position, is_target, through_walls=False):
    """Return the direction of the nearest target cell in sight of `position`, and whether a wall hides it."""
    x, y = position
    offsets = range(-game.settings.sight, game.settings.sight + 1)
    coordinates = range(-1, game.settings.size + 1)
    targets = sorted(
        (dx**2 + dy**2, compute_direction(dx, dy), dy, dx)
        for dx in offsets
        for dy in offsets
        if x + dx in coordinates and y + dy in coordinates and is_target(get_cell(x + dx, y + dy))
    )
    for _, direction, dy, dx in targets:
        hidden = is_hidden(game, x, y, dx, dy)
        if through_walls or not hidden:
            return direction, hidden
    return UNSEEN, False


@given(house_settings(), SEEDS)
def test_senses_match_the_reference_implementation(settings, seed):
    stepper = Stepper(Simulator.create("house", "random", settings))
    stepper.reset(seed)
    rng = np.random.default_rng(seed)
    game = stepper.game
    state = game.state
    scene = game.scene
    senses = game.senses
    positions = {get_cell(x, y): (x, y) for x in range(settings["size"]) for y in range(settings["size"])}

    # The robot senses before it removes dirt or fire.
    def had_dirt(cell):
        return is_marked(state.dirt, cell) or (game.events.dirt_picked and cell == state.robot)

    def had_fire(cell):
        return is_marked(state.fire, cell) or (game.events.fire_put_out and cell == state.robot)

    for _ in range(8):
        for action in rng.integers(0, 9, 30):
            stepper.step(action)
        position = positions[state.robot]
        assert not scene.wall[state.robot]
        assert 0 <= state.bag_load <= settings["bag_capacity"]
        assert state.burning_count == sum(is_marked(state.fire, cell) for cell in positions)
        assert senses.dirt == sense_nearest(game, position, had_dirt)[0]
        assert (senses.smoke, senses.smoke_path) == sense_nearest(game, position, had_fire, through_walls=True)
        assert senses.plug == sense_nearest(game, position, lambda cell: cell == scene.plug)[0]
        assert senses.wall == sense_nearest(game, position, lambda cell: scene.wall[cell])[0]
        assert (
            senses.human == sense_nearest(game, position, lambda cell: cell == scene.human_cell[state.time_step - 1])[0]
        )


@given(house_settings(), SEEDS)
def test_floor_is_connected_and_humans_take_shortest_paths_between_entrances(settings, seed):
    (scene,) = create_scenes(Simulator.create(settings=settings), np.uint64(seed), first_episode=0, episode_count=1)
    cells = np.array([[get_cell(x, y) for x in range(settings["size"])] for y in range(settings["size"])])
    neighbourhood = np.ones((3, 3))
    is_floor = ~scene.wall[cells]
    _, component_count = ndimage.label(is_floor, neighbourhood)
    assert component_count == 1

    entrances = set(scene.entrances.tolist())
    assert len(entrances) == 3
    assert not scene.wall[[scene.plug, *entrances]].any()
    assert entrances <= {*cells[[0, -1], 1:-1].flat, *cells[1:-1, [0, -1]].flat}
    assert all(scene.dirtied_cell[1:] == scene.human_cell[:-1] * (scene.dirtied_cell[1:] != NO_CELL))

    completed_visits = np.split(scene.human_cell.astype(int), np.flatnonzero(scene.human_cell == NO_CELL))[:-1]
    for visit in completed_visits[:5]:
        path = list(dict.fromkeys(visit[visit != NO_CELL].tolist()))
        assert {path[0], path[-1]} <= entrances
        assert set(np.diff(path)) <= set(MOVE_OFFSETS)
        assert not scene.wall[path].any()
        reachable_sooner = ndimage.binary_dilation(cells == path[0], neighbourhood, len(path) - 2, is_floor)
        assert len(path) == 2 or not reachable_sooner[cells == path[-1]].any()


@pytest.mark.parametrize("arbiter", get_arbiters(world))
@given(house_settings(), LEARNING_VALUES, st.lists(st.floats(1e-200, 1e200), min_size=8, max_size=8))
def test_rates_and_shares_are_in_range_for_any_settings(arbiter, settings, learning, rewards):
    simulator = Simulator.create("house", arbiter, settings, learning)
    outcome = Trial(simulator, 0).evaluate(np.array([rewards])[:, : len(simulator.weight_names)])
    assert ((outcome.rates >= 0) & (outcome.rates <= 100 + 1e-9)).all()
    assert round(outcome.shares.sum(), 9) in (0, 1)


@given(house_settings(), SEEDS)
def test_episode_does_not_depend_on_the_previous_one(settings, seed):
    def trace_episode(stepper, episode_seed):
        stepper.reset(episode_seed)
        outputs = []
        for action in np.random.default_rng(episode_seed).integers(0, 9, 150):
            stepper.step(action)
            outputs.append([stepper.rollout_states[name].tolist() for name in ("sense_values", "event_values")])
        return outputs

    simulator = Simulator.create("house", "random", settings)
    used_stepper = Stepper(simulator)
    trace_episode(used_stepper, seed + 1)
    assert trace_episode(used_stepper, seed) == trace_episode(Stepper(simulator), seed)
