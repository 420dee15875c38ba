import json

import pytest
from joblib import cpu_count, parallel_config

import evolve
from evolve.evaluation.executor import create_executor
from evolve.evaluation.forking import run_forked_tasks
from tests.helpers import SHORT_PHASE_FLAGS, SMALL_RUN_OPTIONS, read_result_files, spawn_python


@pytest.mark.slow
def test_joblib_process_backend_gives_identical_files(working_directory, completed_run):
    with parallel_config(backend="loky", n_jobs=2):
        with create_executor() as executor:
            assert executor.remote_backend is not None
            assert executor.job_count == 2
        assert read_result_files(evolve.run(**SMALL_RUN_OPTIONS)) == read_result_files(completed_run)


def test_job_count_of_minus_one_uses_all_cores_and_gives_identical_scores(run_cli):
    with create_executor(job_count=-1) as executor:
        assert executor.job_count == cpu_count()
    line = f"score --rewards paper-revised --trials 2 --seed 1 --json {SHORT_PHASE_FLAGS}"
    assert json.loads(run_cli(line, "--jobs", -1).stdout) == json.loads(run_cli(line, "--jobs", 1).stdout)


@pytest.mark.slow
def test_real_episodes_in_forked_processes_give_identical_files(run_cli, monkeypatch):
    process_counts = []
    monkeypatch.setattr(
        "evolve.evaluation.executor.run_forked_tasks",
        lambda tasks, count: process_counts.append(count) or run_forked_tasks(tasks, count),
    )
    line = f"--world gym:fishwood-v0 --generations 1 --population 4 --trials 5 --seed 1 {SHORT_PHASE_FLAGS}"
    run_cli(line, "--jobs", 1, "--out", "serial")
    assert not process_counts
    run_cli(line, "--jobs", 2, "--out", "forked")
    assert set(process_counts) == {2}
    assert read_result_files("forked") == read_result_files("serial") != {}


FORKING_PROGRAM = """
import os, time
from evolve.evaluation.forking import run_forked_tasks

def wait():
    os.write(1, b"started\\n")
    time.sleep(600)

run_forked_tasks([int, wait, wait], 2)
"""


@pytest.mark.slow
def test_forked_processes_end_with_a_killed_parent():
    process = spawn_python("-c", FORKING_PROGRAM)
    assert [process.stdout.readline() for _ in range(2)] == ["started\n"] * 2
    process.kill()
    assert process.communicate(timeout=60) == ("", "")  # a surviving child would keep the pipes open
