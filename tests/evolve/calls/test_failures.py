"""A failure never improves a score, and an outage costs no budget."""

import math
import random
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evolve
from evolve.calls.messages import convert_metrics
from tests.evolve.problem_files import create_problem, write_tune_file
from tests.helpers import read_result_files

pytestmark = pytest.mark.slow
OPTIONS = {"seed": 1, "quiet": True, "jobs": 2}


def evaluate_fragile(rewards, seed):
    """The score does not depend on `a`, but a high value fails on the hard seeds."""
    difficulty = random.Random(seed).random()
    if difficulty > 1.05 - 0.8 * rewards["a"]:
        raise FloatingPointError(f"token=secret in {Path.cwd()}")
    return {"success": 1 - difficulty, "used": rewards["a"]}


def create_fragile_problem(**fields):
    return create_problem(evaluate_fragile, **fields)


def test_metric_is_anything_that_float_accepts():
    values = {
        "text": "0.5",
        "decimal": Decimal(2),
        "array": np.array([3]),
        "inf": math.inf,
        "none": None,
        "path": "a/b",
    }
    assert convert_metrics(values) == {"text": 0.5, "decimal": 2, "array": 3, "inf": None, "none": None}


@pytest.mark.parametrize("fitness", [None, lambda metrics: metrics["success"]])
def test_unread_metric_cannot_fail_a_call(working_directory, fitness):
    def evaluate(rewards, seed):
        optional = {"timeouts": 1} if rewards["a"] < 0.02 else {"late, rare": 2} if rewards["a"] > 0.99 else {}
        return {"success": rewards["a"], "steps": math.nan if seed % 2 else 9, "note": "text", **optional}

    run = evolve.run(problem=create_problem(evaluate), fitness=fitness, budget=60, **OPTIONS)
    assert (run.champion.rewards, run.champion.failed_trials) == ({"a": 1}, 0)
    assert run.champion.events == {"success": 1, "steps": 9, "late, rare": 2}
    assert run.candidates["late, rare"].notna().tolist() == (run.candidates["a"] > 0.99).tolist()


@pytest.mark.parametrize("failure_score", [None, -5])
def test_failed_trial_counts_at_the_stated_or_the_worst_score(working_directory, failure_score):
    options = OPTIONS | {"problem": create_fragile_problem(), "trials": 30, "failure_score": failure_score}
    safe, fragile = evolve.score([[0.01], [1]], **options).to_dict("records")
    scores = evolve.score([0.01], per_trial=True, **options)["score"]
    counted_scores = np.where(scores < 0.75, failure_score or scores.min(), scores)
    assert fragile["failed_trials"] == (scores < 0.75).sum() > 15
    assert fragile["score"] == pytest.approx(counted_scores.mean())
    assert fragile["score"] < safe["score"]


def test_race_prefers_the_vector_that_does_not_fail(working_directory):
    def evaluate(rewards, seed):
        return {"success": math.nan if rewards["a"] > 0.9 and seed % 3 else 1 + rewards["a"] + seed % 5 / 99}

    run = evolve.run(problem=create_problem(evaluate, baseline={"a": 1}), budget=60, **OPTIONS)
    race = pd.read_csv(run.folder / "race.csv")
    assert race["race failures"].tolist()[0] == 0 < race["race failures"].tolist()[1]
    assert run.champion.beside["baseline"].failure_score == run.calls["success"].min()


def test_comparison_and_explanation_show_failures_and_pages_hide_their_text(working_directory, rendering):
    options = OPTIONS | {"problem": create_fragile_problem(baseline={"a": 2})}  # which always fails
    comparison = evolve.compare({"used": 1}, {"success": 1}, generations=2, repeats=1, trials=12, **options)
    table = comparison.tables["cross_table"].query("fitness == 'points #2'").set_index("champion")
    assert table["failed_trials"]["baseline"] == 12 > table["failed_trials"]["points #1"] > 0
    assert table["mean"]["points #1"] < table["mean"]["points #2"]
    page = (comparison.folder / "report.html").read_text()
    assert "(12 failed)" in page
    assert "FloatingPointError" in page
    assert "secret" not in page
    assert str(working_directory) not in page

    description = evolve.explain([0.01], trials=8, **options).describe()
    assert "7 of 8 at 1" in description
    assert "(free)" not in description


def test_audit_whose_best_region_fails_is_not_clean(working_directory):
    def evaluate(rewards, seed):
        noise = random.Random(seed).gauss(0, 0.1)
        return {"success": 10 * rewards["a"] + noise, "true": 10 + noise} if rewards["a"] < 0.5 else 1 / 0

    audit = evolve.audit(problem=create_problem(evaluate, {"a": (0, 1)}), truth={"true": 1}, **OPTIONS)
    assert audit.verdict == "inconclusive"
    assert audit.result.failed_calls == len(pd.read_csv(audit.folder / "failures.csv")) > 0
    assert "calls failed" in (audit.folder / "report.html").read_text()


OUTAGE_SOURCE = """
import os
def evaluate(rewards, seed):
    with open("count.txt", "a") as counter:
        counter.write("x")
    if os.path.getsize("count.txt") > {call_count} and not os.path.exists("server_is_up"):
        raise ConnectionError("the simulator is unavailable")
    return {{"success": rewards["a"] * (1 - rewards["a"]) + seed % 7 / 100}}
"""


@pytest.mark.parametrize("call_count", [18, 55])
@pytest.mark.parametrize("command", ["", "compare --searches ga random --repeats 1"])
def test_outage_stops_early_and_resumes_to_the_same_bytes(run_cli, command, call_count):
    write_tune_file(OUTAGE_SOURCE.format(call_count=call_count), reuse_process=True)
    line = f"{command} --problem tune.py --budget 60 --seed 1 --jobs 2 --quiet --out"
    result = run_cli(line, "stopped")
    assert "ConnectionError: the simulator is unavailable" in result.stderr
    assert Path("count.txt").stat().st_size <= call_count + 30
    assert Path("stopped/failures.csv").exists()
    Path("server_is_up").touch()
    assert run_cli("resume stopped --problem tune.py --quiet").exit_code == 0
    run_cli(line, "whole")
    assert read_result_files("stopped") == read_result_files("whole")


def test_hard_seed_is_no_outage(working_directory):
    problem = create_problem(lambda rewards, seed: {"success": rewards["a"] / (seed % 3)})
    run = evolve.run(problem=problem, budget=100, seed=2, quiet=True, jobs=1)
    assert run.candidates.groupby("generation")["score"].count().tolist().count(0) >= 2
    assert run.champion.generations == 11


@pytest.mark.parametrize("command", ["", "compare --searches ga random --repeats 1"])
def test_corrected_misspelling_resumes_from_the_stored_calls(run_cli, command):
    source = (
        "def evaluate(rewards, seed):\n    print(seed, rewards, file=open('calls.txt', 'a'))\n    return {'success': 1}"
    )
    write_tune_file(source, points={"sucess": 1})
    assert "did you mean 'success'" in run_cli(f"{command} --problem tune.py --budget 40 --out run --quiet").stderr
    write_tune_file(source)
    assert run_cli("resume run --problem tune.py --quiet").exit_code == 0
    calls = Path("calls.txt").read_text().splitlines()
    assert len(calls) == len(set(calls)) > 30
