"""World files and World objects that users write."""

import json

import numpy as np
import pytest

import evolve
from sim import Agent
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.support.errors import InputError
from sim.worlds import load_world, resolve_world
from tests.helpers import CORRIDOR_WORLD, TUG_WORLD, run_python
from tests.sim.minimal_world import LAST_STEP_LINE, create_world, measure_rates, write_modified_world

pytestmark = pytest.mark.slow


def test_edit_to_a_constant_of_a_helper_function_takes_effect(tmp_path):
    for amount in (1, 3):
        code = f"    game.events.went_right = get_amount()\n\nAMOUNT = {amount}\ndef get_amount():\n    return AMOUNT\n"
        assert measure_rates(write_modified_world(tmp_path, LAST_STEP_LINE, code))["went_right"] == 100 * amount


def test_edit_to_a_lazily_imported_file_takes_effect(tmp_path):
    code = "    game.events.went_right = get_amount()\nlazy from helper import get_amount\n"
    path = write_modified_world(tmp_path, LAST_STEP_LINE, code)
    for amount in (2, 3):
        (tmp_path / "helper.py").write_text(f"def get_amount(): return {amount}")
        assert measure_rates(path)["went_right"] == 100 * amount


def test_edit_to_an_imported_file_takes_effect_and_prevents_resuming(tmp_path):
    code = "    game.events.went_right = helper.get_amount()\nimport helper\n"
    path = write_modified_world(tmp_path, LAST_STEP_LINE, code)
    (tmp_path / "helper.py").write_text("def get_amount(): return 2")
    run = evolve.run(world=path, generations=1, population=2, trials=2, out=tmp_path / "run", quiet=True)
    assert run.champion.score == 200

    (tmp_path / "helper.py").write_text("def get_amount(): return 3")
    assert measure_rates(path)["went_right"] == 300
    with pytest.raises(InputError, match="has changed"):
        evolve.resume(run, world=path)


def test_edit_to_a_comment_gives_the_same_score_in_a_new_process(tmp_path):
    scores = []
    for comment in ("first", "second"):
        path = write_modified_world(tmp_path, "def reset", f"# {comment}\ndef reset")
        options = ("--world", path, "--arbiter", "random", "--trials", 1, "--seed", 1, "--json")
        result = run_python("-m", "evolve", "score", *options)
        assert result.returncode == 0, result.stderr
        scores.append(json.loads(result.stdout)[0]["score"])
    assert scores[0] == scores[1] == pytest.approx(50, abs=10)


def test_agent_with_the_largest_reward_leads_among_32():
    def step(game, action):
        game.arrays.paid[action] = 1
        game.events.amount = action

    names = [f"agent{index}" for index in range(32)]
    world = create_world(step, actions=names, agents={name: Agent(["level"]) for name in names}, learning={})
    rewards = np.full((1, 32), 0.5)
    rewards[0, 29] = 1
    outcome = Trial(Simulator.create(world, "w-learning"), 1).evaluate(rewards)
    assert outcome.rates[0, 0] / 100 == pytest.approx(29)
    assert outcome.shares[0, 29] == 1


def test_annotation_may_name_a_type_that_is_not_imported(tmp_path):
    path = write_modified_world(tmp_path, "def step(game, action):", "def step(game: Game, action: int) -> None:")
    assert measure_rates(path) == {"went_left": 0, "went_right": 100}


def test_step_may_return_none_if_the_episode_continues(tmp_path):
    path = tmp_path / "corridor.py"
    path.write_text(CORRIDOR_WORLD.read_text().replace("    return False\n", ""))
    assert measure_rates(path) == {"arrived": 1, "steps": 3}


def test_run_of_a_world_object_can_be_resumed(working_directory):
    world = load_world(resolve_world(TUG_WORLD))
    run = evolve.run(world=world, generations=1, population=8, trials=2, seed=1, quiet=True)
    assert evolve.resume(run, world=world, generations=2, quiet=True).champion.score == 100


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('points={"went_right": 1}', 'points="revised"', "fitness for the points"),
        ("state={}", "state={}, draw=lambda game: None", "rows of one length"),
        ("state={}", "state={}, baseline=lambda game: None", "the action that"),
    ],
)
def test_invalid_world_is_rejected_before_a_run_directory_is_created(working_directory, old, new, expected):
    with pytest.raises(InputError, match=expected):
        evolve.run(world=write_modified_world(working_directory, old, new))
    assert not (working_directory / "runs").exists()
