import numpy as np
import pytest

from sim import World, below, chance, uniform
from sim.engine.simulator import Simulator
from sim.planning.model import PlanningLimitError
from sim.planning.planner import Plan, Planner
from sim.planning.solver import compute_stalled_fraction, count_visits, solve_model

pytestmark = pytest.mark.slow


def create_planner(step, **declarations):
    defaults = {"actions": ["stay", "go"], "senses": {"cell": 8}, "events": ["won", "lost"], "state": {}}
    world = World(name="toy", reset=lambda game: None, step=step, points={"won": 1}, **defaults | declarations)
    return Planner.create(Simulator.create(world))


def compute_totals(planner, weights, tie_weights=(0, 0), gamma=1.0):
    model = planner.model
    actions = solve_model(model, *(np.pad(np.array(vector, float), (0, 3)) for vector in (weights, tie_weights)), gamma)
    return actions, (count_visits(model, actions) @ model.amounts)[[0, 1, -1]]


def gamble(game, action):
    if action and chance(game.dice, 0.001):
        game.events.lost = 1
        return True
    if action and below(game.dice, 3) == 0 and chance(game.dice, 0.5):
        game.events.won = 1
        return True
    return False


@pytest.fixture(scope="module")
def gambler():
    return create_planner(gamble, episodic=True, time_limit=3, learning={"test_episodes": 20_000})


def test_probabilities_are_exact(gambler):
    win = 0.999 / 6
    step_count = sum((0.999 - win) ** step for step in range(3))
    assert gambler.model.is_exact
    assert compute_totals(gambler, (1, 0))[1] == pytest.approx(
        [win * step_count, 0.001 * step_count, step_count], 1e-12
    )


def test_plan_has_its_expected_rates_in_the_world(gambler):
    actions, totals = compute_totals(gambler, (1, 0))
    assert Plan(planner=gambler, actions=actions, seed=1).measure_rates() == pytest.approx(totals[:2], abs=0.01)


@pytest.mark.parametrize(("tie_weights", "is_playing"), [((1, 0), True), ((-1, 0), False)])
def test_second_objective_decides_ties(gambler, tie_weights, is_playing):
    assert (compute_totals(gambler, (0, 0), tie_weights)[1][0] > 0) == is_playing


def test_policy_that_never_gains_again_is_stalled(gambler):
    weights = np.array([1.0, 0, 0, 0, 0])
    fractions = [
        compute_stalled_fraction(gambler.model, compute_totals(gambler, vector, gamma=0.9)[0], weights)
        for vector in ((1, -1000), (1, 0))
    ]
    assert fractions == [1, 0]


def test_optimum_depends_on_remaining_steps():
    def step(game, action):
        game.events.won = 5 if action else 1
        return action == 1

    planner = create_planner(step, episodic=True, time_limit=10)
    assert compute_totals(planner, (1, 0))[1][0] == 14
    assert compute_totals(planner, (1, 0), gamma=0.5)[1][0] == 5


def test_uniform_draws_are_sampled():
    def step(game, action):
        game.events.won = uniform(game.dice) < 0.3 * action

    planner = create_planner(step, time_limit=100)
    assert not planner.model.is_exact
    assert compute_totals(planner, (1, 0))[1][0] == pytest.approx(30, abs=0.4)


def test_scene_is_part_of_the_state():
    def prepare(scene, settings, dice):
        scene.goal = below(dice, 2)

    def step(game, action):
        game.events.won = action == game.scene.goal

    planner = create_planner(step, time_limit=10, scene={"goal": int}, prepare=prepare)
    actions, totals = compute_totals(planner, (1, 0))
    assert (planner.model.state_count, totals[0]) == (2, 10)
    assert Plan(planner=planner, actions=actions, seed=1).measure_rates()[0] == 100


def test_continuous_state_exceeds_the_limit():
    def step(game, action):
        game.state.x += uniform(game.dice)

    with pytest.raises(PlanningLimitError, match="limit of 250,000"):
        create_planner(step, state={"x": float})


def test_plan_beyond_the_memory_limit_is_refused_before_planning(monkeypatch):
    def step(game, action):
        game.senses.cell = action

    monkeypatch.setattr("sim.planning.model.MAX_PLAN_BYTES", 199)
    with pytest.raises(PlanningLimitError, match="2 states times a time_limit of 100"):
        create_planner(step, time_limit=100)
