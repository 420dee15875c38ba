import pytest

import evolve
from evolve.evaluation.executor import Executor
from evolve.experiment.verification import MismatchError, verify_runs
from tests.evolve.analytic_evaluator import create_analytic_spec, execute_spec
from tests.evolve.stored_files import set_recorded_numba_version
from tests.helpers import SMALL_RUN_FLAGS, SMALL_RUN_OPTIONS, TUG_WORLD, read_result_files

DATA_FILE_FITNESS = """
from pathlib import Path
WEIGHT = float(Path("weight.txt").read_text())
def fitness(events):
    return WEIGHT * events.dirt_picked
"""


@pytest.mark.parametrize(
    ("changed_spec", "message"),
    [
        (create_analytic_spec(optimum=(0.05, 0.5)), "does not give the event rates in generation 1"),
        (create_analytic_spec(points={"distance": -2}), "does not give the scores in generation 1"),
        (create_analytic_spec().with_seed(2), "does not propose the rewards in generation 1"),
    ],
    ids=["evaluator", "fitness", "seed"],
)
def test_verification_accepts_only_the_spec_that_made_the_run(tmp_path, changed_spec, message):
    run = execute_spec(tmp_path, create_analytic_spec())
    verify_runs([(run, create_analytic_spec())], Executor(1))
    with pytest.raises(MismatchError, match=message):
        verify_runs([(run, changed_spec)], Executor(1))


@pytest.mark.parametrize("has_other_versions", [False, True])
@pytest.mark.parametrize("command", ["run", "compare --repeats 1"])
def test_resume_refuses_fitness_whose_data_file_changed(run_cli, working_directory, command, has_other_versions):
    (working_directory / "mine.py").write_text(DATA_FILE_FITNESS)
    (working_directory / "weight.txt").write_text("1")
    run_cli(f"{command} {SMALL_RUN_FLAGS} --fitness mine.py --out run")
    if has_other_versions:
        set_recorded_numba_version("run", "0.1")
    original_files = read_result_files("run")
    (working_directory / "weight.txt").write_text("2")
    result = run_cli("resume run --fitness mine.py")
    assert result.exit_code == 2
    assert "does not give the scores in generation 1" in result.stderr
    assert read_result_files("run") == original_files


@pytest.mark.slow
def test_resume_refuses_world_whose_data_file_changed(run_cli, working_directory):
    source = TUG_WORLD.read_text().replace("went_right = action == 1", "went_right = AMOUNT * action")
    (working_directory / "world.py").write_text(source + "AMOUNT = float(open('amount.txt').read())\n")
    (working_directory / "amount.txt").write_text("1")
    run_cli(f"{SMALL_RUN_FLAGS} --world world.py --out run")
    original_files = read_result_files("run")
    (working_directory / "amount.txt").write_text("2")
    result = run_cli("resume run --world world.py --generations 6")
    assert result.exit_code == 2
    assert "does not give the event rates" in result.stderr
    assert read_result_files("run") == original_files


@pytest.mark.parametrize("has_other_versions", [False, True])
@pytest.mark.parametrize(
    "edit",
    [lambda table: table.sort_values(["generation", "score"]), lambda table: table.round(3)],
    ids=["sort", "round"],
)
def test_resume_refuses_sorted_or_rounded_log(run_cli, completed_run, copied_run, edit, has_other_versions):
    edit(completed_run.candidates).to_csv(copied_run / "candidates.csv", index=False)
    if has_other_versions:
        set_recorded_numba_version(copied_run, "0.1")
    original_files = read_result_files(copied_run)
    result = run_cli("resume run --generations 6")
    assert result.exit_code == 2
    assert "sorted, rounded or edited" in result.stderr
    assert read_result_files(copied_run) == original_files


@pytest.mark.slow
def test_comparison_warns_once_about_other_package_versions(working_directory, caplog):
    evolve.compare(**SMALL_RUN_OPTIONS, repeats=2, out="study")
    set_recorded_numba_version("study", "0.1")
    evolve.resume("study", quiet=True)
    assert caplog.text.count("other package versions") == 1
