import json

import pytest
from joblib import cpu_count, parallel_config

import evolve
from evolve.evaluation.executor import create_executor
from tests.helpers import SHORT_PHASE_FLAGS, SMALL_RUN_OPTIONS, read_result_files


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
