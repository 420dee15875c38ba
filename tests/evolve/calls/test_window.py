"""Overlapping calls keep the workers busy, and the clock changes no result."""

import random
import time
from pathlib import Path

import pytest

import evolve
from tests.evolve.problem_files import create_problem
from tests.helpers import read_result_files

pytestmark = pytest.mark.slow


def evaluate_with_delay(rewards, seed):
    time.sleep(random.SystemRandom().random() / 100)
    if rewards["a"] < 0.02:
        raise RuntimeError("diverged")
    return {"success": -abs(rewards["a"] - 0.3) + seed % 7 / 100}


@pytest.mark.parametrize("options", [{"search": "surrogate"}, {"search": "ga"}, {"plateau": 3}])
def test_same_seed_and_window_give_the_same_bytes_on_any_number_of_workers(working_directory, options):
    problem = create_problem(evaluate_with_delay, baseline={"a": 0.9})
    runs = (
        evolve.run(problem=problem, budget=100, window=19, seed=1, jobs=job_count, quiet=True, **options)
        for job_count in (1, 5)
    )
    assert read_result_files(next(runs)) == read_result_files(next(runs))


def create_blocking_problem(call_count):
    """The first call ends only once `call_count` have started, which no barrier would let happen."""

    def evaluate(rewards, seed):
        with Path("started.txt").open("a") as file:
            file.write("x")
        try:
            Path("first").touch(exist_ok=False)
        except FileExistsError:
            return {"success": rewards["a"], "true": rewards["a"]}
        while Path("started.txt").stat().st_size < call_count:
            time.sleep(0.01)
        return {"success": rewards["a"], "true": rewards["a"]}

    return create_problem(evaluate, baseline={"a": 0.5})


def test_later_generations_and_the_baseline_overlap_a_slow_call(working_directory):
    run = evolve.run(problem=create_blocking_problem(16 + 14), budget=100, window=16, jobs=2, timeout=20, quiet=True)
    assert not run.calls["call error"].any()


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (evolve.compare, {"repeats": 2, "budget": 40}),
        (evolve.audit, {"truth": {"true": -1}, "budget": 300, "trials": 4}),
    ],
)
def test_other_searches_overlap_a_slow_call(working_directory, command, options):
    result = command(problem=create_blocking_problem(10), jobs=2, timeout=20, quiet=True, **options)
    assert not (result.folder / "failures.csv").exists()
