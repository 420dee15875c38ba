import math
import random
from pathlib import Path

import optuna
import pytest

import evolve
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.run_spec import create_run_spec
from tests.evolve.problem_files import create_problem

REWARDS = {"speed": (0.05, 5), "optimizer": evolve.Categorical("adam", "sgd")}


def read_history(*sources, **options):
    options = {"problem": create_problem(abs, REWARDS), "history": list(sources), "seed": 1} | options
    return create_run_spec(create_evaluation_spec(options), options).record.history


@pytest.mark.parametrize(("weight", "expected_scores"), [(1, [[0.25], None]), (-2, [[-0.5], None])])
def test_optuna_table_is_read_with_its_failures(working_directory, weight, expected_scores):
    study = optuna.create_study()
    states = optuna.trial.TrialState
    for speed, value, state in ((1, 0.25, None), (2, None, states.FAIL), (3, None, states.PRUNED), (9, 0.5, None)):
        study.enqueue_trial({"speed": speed, "optimizer": "sgd"})
        trial = study.ask()
        trial.suggest_float("speed", 0, 10)
        trial.suggest_categorical("optimizer", ["sgd", "adam"])
        study.tell(trial, value, state)
    study.trials_dataframe().to_csv("optuna.csv")
    history = read_history("optuna.csv", fitness={"success": weight})
    assert (history.rewards, history.scores) == ([[1, 1], [2, 1]], expected_scores)
    assert "used 2 results, 1 of them failures; skipped 1 unfinished, 1 outside the ranges" in history.notes[0]


def test_wandb_export_is_read_and_a_new_reward_is_filled(working_directory):
    rows = [
        '"Name","State","reward.speed","success"',
        '"a","finished","0.5","0.9"',
        '"b","crashed","2","0.4"',
        '"c","running","1",""',
    ]
    Path("wandb.csv").write_text("\n".join(rows))
    history = read_history("wandb.csv")
    assert (history.rewards, history.scores) == ([[0.5, 0], [2, 0]], [[0.9], None])
    assert "no optimizer, which is taken as adam" in history.notes[0]
    with pytest.raises(evolve.InputError, match="no result has the metric 'return'"):
        read_history("wandb.csv", fitness={"return": 1})


def create_quadratic_problem(optimum, high=1):
    def evaluate(rewards, seed):
        distance = math.dist(list(rewards.values()), optimum)
        return {"success": random.Random(f"{seed} {rewards}").gauss(-distance, 0.02)}

    return create_problem(evaluate, dict.fromkeys("abcd", (0, high)))


@pytest.mark.slow
@pytest.mark.parametrize(("optimum", "budget"), [([0.3] * 4, 11), ([0.8] * 4, 60)])
def test_history_guides_the_search_but_gives_no_published_score(working_directory, optimum, budget):
    options = {"seed": 1, "jobs": 1, "quiet": True, "trials": 3}
    earlier = evolve.run(problem=create_quadratic_problem([0.3] * 4), budget=100, **options)
    run = evolve.run(problem=create_quadratic_problem(optimum, 1.5), history=earlier, budget=budget, **options)
    assert math.dist(run.champion.rewards.values(), optimum) < 0.2
    assert budget - 8 < len(run.calls) <= budget
    assert "skipped 3 on this run's held-out seeds" in run.record.history.notes[0]
