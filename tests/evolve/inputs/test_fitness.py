from decimal import Decimal
from functools import partial

import numpy as np
import pytest

import evolve
from evolve.evaluation.simulator import create_world_schema
from evolve.inputs.fitness import load_fitness
from fitness import REVISED, FitnessError
from sim.worlds import load_world
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_SETTINGS, SMALL_RUN_FLAGS, SMALL_RUN_OPTIONS, read_result_files

HOUSE_SCHEMA = create_world_schema(load_world("house"))


def weight_dirt(weight, events):
    return weight * events.dirt_picked


def create_closure(weight):
    return lambda events: weight_dirt(weight, events)


def test_fitness_file_may_have_bom_and_crlf(tmp_path):
    path = tmp_path / "mes données.toml"
    path.write_bytes('\ufeffbase = "revised"\r\n[points]\r\nplug_arrived = 0\r\n'.encode())
    assert load_fitness(path, HOUSE_SCHEMA).points == {**REVISED.points, "plug_arrived": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[points]\ndirt_piked = 1", "did you mean 'dirt_picked'"),
        ("[point]\ndirt_picked = 1", "did you mean 'points'"),
        ("[points]\ndirt_picked = nan", "points.dirt_picked"),
        ("[points]\ndirt_picked = 0,5", "not valid TOML"),
        ('[points]\nbase = "revised"', "before"),
        ("", "needs a base"),
    ],
)
def test_invalid_fitness_file_is_refused(working_directory, text, message):
    path = working_directory / "mes données.toml"
    path.write_text(text)
    with pytest.raises(evolve.InputError, match=message):
        evolve.run(fitness=path)


def test_python_fitness_is_applied_to_each_trial():
    score = partial(evolve.score, REFERENCE_REWARDS, settings=SHORT_PHASE_SETTINGS, seed=1, trials=5, quiet=True)
    linear = score(fitness={"dirt_picked": 1}).iloc[0]
    mean_square = linear["score"] ** 2 + linear["sd"] ** 2 * 4 / 5
    assert score(fitness=lambda events: events["dirt_picked"] ** 2)["score"][0] == pytest.approx(mean_square)


@pytest.mark.parametrize(
    "convert", [np.float32, np.float16, np.array, lambda value: np.array([value]), lambda value: (value,), Decimal]
)
def test_python_fitness_may_return_any_single_finite_number(convert):
    fitness = load_fitness(lambda events: convert(events.rate), HOUSE_SCHEMA)
    assert fitness(["rate"], np.array([2.5])) == 2.5
    with pytest.raises(FitnessError, match="not a finite number"):
        fitness(["rate"], np.array([-np.inf]))


@pytest.mark.parametrize(
    ("expression", "message"),
    [("float('nan')", "returned nan"), ("1 / 0", "line 4: ZeroDivisionError"), ("events['dirt']", "'dirt_picked'")],
)
def test_failing_fitness_keeps_complete_generations(run_cli, working_directory, expression, message):
    (working_directory / "mine.py").write_text(
        f"calls = []\ndef score(events):\n    calls.append(1)\n    return 1 if len(calls) < 20 else {expression}"
    )
    result = run_cli(f"{SMALL_RUN_FLAGS} --fitness mine.py:score --out run")
    assert result.exit_code == 2
    assert message in result.stderr
    assert "resume run --fitness mine.py:score" in result.stderr
    assert len(list(evolve.Run("run").log)) == 2


def test_corrected_fitness_completes_failed_run(run_cli, working_directory):
    path = working_directory / "mes données.py"
    reference = f"{path}:score"
    correct_source = "def score(events):\n    return events.dirt_picked"
    path.write_text(correct_source)
    expected_run = evolve.run(**SMALL_RUN_OPTIONS, fitness=reference)
    rates = expected_run.candidates.groupby("generation")["fire_exists"].agg(set)
    third_generation_rate = min(rates[3] - rates[1] - rates[2])

    path.write_text(f"{correct_source} / (events.fire_exists != {third_generation_rate})")
    assert "ZeroDivisionError" in run_cli(f"{SMALL_RUN_FLAGS} --out run --fitness", reference).stderr
    path.write_text(correct_source)
    assert read_result_files(evolve.resume("run", fitness=reference, quiet=True)) == read_result_files(expected_run)


@pytest.mark.slow
@pytest.mark.parametrize(
    "create_fitness",
    [create_closure, lambda weight: partial(weight_dirt, weight), lambda weight: {"dirt_picked": weight}],
    ids=["closure", "partial", "mapping"],
)
def test_fitnesses_are_distinguished_by_captured_values(working_directory, create_fitness):
    fitnesses = [create_fitness(weight) for weight in (1, 2, 1)]
    comparison = evolve.compare(fitnesses, **SMALL_RUN_OPTIONS | {"generations": 1}, repeats=1)
    single_score, double_score = (score.mean for score in comparison.contender_results[0].scores.values())
    assert single_score > 0
    assert double_score == pytest.approx(2 * single_score)


def test_resume_refuses_closure_with_other_captured_value(working_directory):
    run = evolve.run(**SMALL_RUN_OPTIONS, fitness=create_closure(1))
    with pytest.raises(evolve.InputError, match="code or data has changed"):
        evolve.resume(run, fitness=create_closure(2))
