import pickle
import random
import re

import numpy as np
import pytest

import evolve
from tests.evolve.problem_files import create_problem
from tests.evolve.stored_files import list_visible_files
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_SETTINGS

pytestmark = pytest.mark.slow

OPTIONS = {"settings": SHORT_PHASE_SETTINGS, "trials": 3, "seed": 1, "quiet": True}


@pytest.fixture(scope="module")
def explanation(tmp_path_factory):
    return evolve.explain(REFERENCE_REWARDS, **OPTIONS, out=tmp_path_factory.mktemp("explanation"))


def test_tables_describe_every_state_with_largest_w_first(explanation):
    assert len(explanation.w) == len(explanation.q) == 160
    assert explanation.w["W"].is_monotonic_decreasing
    assert explanation.w.set_index("notation")["words"]["Wd(7,0)"] == "dirt: north-west; bag: not full"
    assert list_visible_files(explanation.folder) == {"w.csv", "q.csv", "sensitivity.csv", "sensitivity.png"}


def test_w_is_in_units_of_rewards(working_directory, explanation):
    doubled = evolve.explain(np.multiply(REFERENCE_REWARDS, 2), **OPTIONS)
    assert doubled.w["W"].tolist() == pytest.approx((2 * explanation.w["W"]).tolist())


def test_plug_agent_prefers_direction_of_plug(explanation):
    actions = explanation.probabilities("plug", [2])
    assert actions["probability"].sum() == pytest.approx(1)
    assert actions["action"][actions["Q"].idxmax()] == "east"


def test_sensitivity_shows_loss_from_changing_wall_reward(explanation):
    assert explanation.sensitivity.query("agent == 'wall'")["change"].min() < -10


def test_reward_is_free_if_every_loss_is_shown_to_be_small(working_directory):
    explanation = evolve.explain(REFERENCE_REWARDS, **OPTIONS | {"trials": 10})
    columns = ["change", "low", "high"]
    explanation.sensitivity[columns] = [0.0, -0.002, 0.002]
    explanation.sensitivity.loc[5, columns] = [-20.0, -20.2, -19.8]
    explanation.sensitivity.loc[15, columns] = [-0.002, -0.003, -0.001]
    description = explanation.describe()
    assert (description.count("(free)"), description.count("(matters)")) == (7, 1)


def test_plug_exploit_steps_back_more_often_than_random_policy(working_directory):
    options = {"trials": 2, "seed": 1, "quiet": True}
    assert evolve.explain([0.05, 0.6, 0.1, 0.01, 0.05, 0.1, 0.02, 0.9], **options).step_back.mean > 0.3
    assert 0.06 < evolve.explain(arbiter="random", **options).step_back.mean < 0.12


def test_explanation_deletes_obsolete_tables(working_directory):
    evolve.explain(REFERENCE_REWARDS, arbiter="w-learning", **OPTIONS, out="explanation")
    assert "w.csv" in list_visible_files("explanation")
    evolve.explain(REFERENCE_REWARDS, arbiter="top-q", **OPTIONS, out="explanation")
    assert list_visible_files("explanation") == {"q.csv", "sensitivity.csv", "sensitivity.png"}


def test_explanation_with_lambda_fitness_can_be_pickled(working_directory):
    explanation = evolve.explain(REFERENCE_REWARDS, **OPTIONS, fitness=lambda events: 1)
    assert pickle.loads(pickle.dumps(explanation)).describe() == explanation.describe()


@pytest.mark.slow
def test_reward_is_free_only_where_any_loss_is_shown_to_be_small(working_directory):
    def evaluate(rewards, seed):
        noise = random.Random(f"{seed} {rewards['noisy']}").gauss(0, 0.3)
        return {"success": 10 - 8 * abs(rewards["strong"] - 0.5) + noise}

    names = ("strong", "noisy", "unused")
    problem = create_problem(evaluate, dict.fromkeys(names, (0, 1)), baseline=dict.fromkeys(names, 0.5))
    description = evolve.explain("baseline", problem=problem, seed=1, quiet=True).describe()
    assert re.findall(r"\((free|matters|cannot tell)\)", description) == ["matters", "cannot tell", "free"]
