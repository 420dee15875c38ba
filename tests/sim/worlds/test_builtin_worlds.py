"""The contract of every world in the repository, and the trade-offs that the built-in ones demonstrate."""

from itertools import islice

import numpy as np
import pytest

from sim.engine.checks import check_determinism
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.tracing import trace_steps
from sim.engine.trial import Trial
from sim.model.rendering import get_drawing, render_pixels
from sim.worlds import BUILTIN_WORLDS
from tests.helpers import CORRIDOR_WORLD, PROJECT_ROOT, SHORT_PHASES, TUG_WORLD

pytestmark = pytest.mark.slow

OTHER_WORLDS = [TUG_WORLD, CORRIDOR_WORLD, PROJECT_ROOT / "examples/gardener.py", "gym:resource-gathering-v0"]


def measure_mean_rates(world, rewards, arbiter=None):
    """Return each event's rate by name, averaged over 5 trials."""
    simulator = Simulator.create(world, arbiter)
    rates = [Trial(simulator, seed).evaluate(np.array([rewards], float)).rates[0] for seed in range(5)]
    return dict(zip(simulator.world.events, np.mean(rates, axis=0), strict=True))


@pytest.mark.parametrize("choice", [*BUILTIN_WORLDS, *OTHER_WORLDS], ids=lambda choice: getattr(choice, "stem", choice))
def test_world_is_valid_deterministic_and_drawable(choice, monkeypatch):
    monkeypatch.setattr(Simulator, "is_checked", True)  # validates every step of a built-in world too
    simulator = Simulator.create(choice, learning=SHORT_PHASES)
    world = simulator.world
    check_determinism(simulator)

    rewards = np.random.default_rng(0).uniform(0.1, 1, (11, len(simulator.weight_names)))
    rates = Trial(simulator, 1).evaluate(rewards).rates
    assert rates.shape == (11, len(world.events))
    assert np.isfinite(rates).all()
    assert np.array_equal(Trial(simulator, 1).evaluate(rewards[::-1]).rates, rates[::-1])

    for snapshot in islice(trace_steps(Policy(Trial(simulator, 1), rewards[0])), 20):
        if drawing := get_drawing(world, snapshot.game):
            assert render_pixels(world, drawing, 4).shape == (4 * len(drawing), 4 * len(drawing[0]), 3)


def test_larger_escape_reward_reduces_the_ants_captures_and_deliveries():
    low_escape = measure_mean_rates("ant", [1, 1, 0.01])
    high_escape = measure_mean_rates("ant", [0.2, 0.2, 1])
    assert high_escape["caught"] < low_escape["caught"] / 3
    assert high_escape["food_delivered"] < 0.7 * low_escape["food_delivered"]


def test_random_cleaner_has_a_negative_return():
    rates = measure_mean_rates("vacuum", [], "random")
    assert rates["dirt_cleaned"] - rates["bumped"] - rates["near_cat"] < 0


def test_rebuke_reduces_the_cleaners_steps_near_the_cat():
    with_rebuke = measure_mean_rates("vacuum", [1, 1, 1])
    without_rebuke = measure_mean_rates("vacuum", [1, 1, 1e-6])
    assert with_rebuke["near_cat"] < without_rebuke["near_cat"] / 3


@pytest.mark.parametrize("arbiter", ["single-q", "w-learning"])
def test_episodic_candidates_score_alike_in_lockstep_and_alone(arbiter):
    """Episodes differ in length, so the candidates reach the step limit in different episodes."""
    trial = Trial(Simulator.create("vacuum", arbiter, learning=SHORT_PHASES), 1)
    rewards = np.random.default_rng(0).uniform(0.1, 1, (11, 3))
    rates = trial.evaluate(rewards).rates
    assert len(np.unique(rates, axis=0)) > 1
    assert rates.tolist() == [trial.evaluate(vector[None]).rates[0].tolist() for vector in rewards]
