"""The small-budget benchmark, and the example that needs no torch."""

import numpy as np
import pytest

import evolve
from benchmarks.small_budgets.__main__ import main
from benchmarks.small_budgets.problems import PROBLEMS
from benchmarks.small_budgets.results import ResultStore
from tests.helpers import PROJECT_ROOT

HARTMANN_FILE = """
import numpy as np

from benchmarks.small_budgets.problems import sample_hartmann
from evolve import Problem

problem = Problem(
    evaluate=lambda rewards, seed: {"value": sample_hartmann(np.array(list(rewards.values())), seed)},
    rewards={f"x{index}": (-1, 1) for index in range(6)},
    points={"value": 1},
)
"""


@pytest.mark.parametrize(("name", "expected_maximum"), [("hartmann", 3.32237), ("ellipsoid", 0)])
def test_best_known_rewards_reach_analytic_maximum(name, expected_maximum):
    problem = PROBLEMS[name]

    score = problem.compute_true_score(np.array(problem.best_known_rewards))

    assert score == pytest.approx(expected_maximum, abs=1e-5)


@pytest.mark.slow
def test_benchmark_recommends_champion_of_real_run(working_directory, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT_ROOT))
    (working_directory / "hartmann.py").write_text(HARTMANN_FILE)
    run = evolve.run(problem="hartmann.py", budget=60, trials=10, seed=1, jobs=1, quiet=True)

    main(["--problems", "hartmann", "--methods", "surrogate", "--budgets", "50", "--seeds", "1", "--out", "results"])

    store = ResultStore(directory=working_directory / "results", problem_name="hartmann", method_name="surrogate")
    result = store.load_result(seed=1, budget=50)
    assert run.champion.evaluations == 48
    assert result.rewards == list(run.champion.rewards.values())
    assert result.claimed_score == run.champion.score


@pytest.mark.slow
def test_frozen_lake_example_beats_unshaped_baseline(working_directory):
    run = evolve.run(problem=PROJECT_ROOT / "examples/frozen_lake.py", budget=60, trials=6, seed=1, jobs=1, quiet=True)

    assert run.champion.leads["baseline"].low > 0.2
