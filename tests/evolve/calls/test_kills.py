"""Killing a problem's run in each phase, on local workers and on Dask."""

import time
from pathlib import Path

import pandas as pd
import pytest

import evolve
from tests.evolve.clusters import start_cluster
from tests.evolve.fault_injection import wait_until
from tests.evolve.problem_files import list_live_workers, read_finished_calls, write_problem
from tests.helpers import read_result_files, spawn_python

pytestmark = pytest.mark.slow
# 8 calls for the first generation, 8 for the second, 8 for the race and 4 for held-out trials.
OPTIONS = {"problem": "tune.py", "budget": 28, "trials": 2, "seed": 1, "window": 12, "quiet": True}
FLAGS = ["--problem=tune.py", "--budget=28", "--trials=2", "--seed=1", "--window=12", "--quiet", "--out=killed"]
CALL_COUNTS_IN_EACH_PHASE = (3, 11, 19, 26)


def count_journaled_calls():
    path = Path("killed/calls.jsonl")
    return path.read_text().count("\n") if path.exists() else 0


def assert_workers_exit():
    deadline = time.monotonic() + 30
    while list_live_workers():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill_in_each_phase(**execution_options):
    """Return the files of a run that was killed in each phase and resumed."""
    Path("finished.txt").write_text("")
    arguments = FLAGS
    for call_count in CALL_COUNTS_IN_EACH_PHASE:
        Path(f"{call_count}.limit").touch()
        Path("blocked").unlink(missing_ok=True)
        flags = [f"--{name}={value}" for name, value in execution_options.items()]
        process = spawn_python("-m", "evolve", *arguments, *flags)
        wait_until(lambda: Path("blocked").exists() and count_journaled_calls() == len(read_finished_calls()), process)
        process.kill()
        process.communicate()
        assert_workers_exit()
        arguments = ["resume", "killed", "--problem=tune.py", "--quiet"]
    Path("1000.limit").touch()
    evolve.resume("killed", problem="tune.py", quiet=True, **execution_options)
    assert len(read_finished_calls()) == len(set(read_finished_calls())) == 28
    for path in Path().glob("*.limit"):
        path.unlink()
    return read_result_files("killed")


def test_killed_run_resumes_to_same_bytes_without_repeating_a_call(working_directory):
    write_problem()
    expected = read_result_files(evolve.run(**OPTIONS, jobs=3))
    assert kill_in_each_phase(jobs=1) == expected


def test_cluster_survives_kills_crashes_and_hangs(working_directory, tmp_path_factory):
    write_problem()
    expected = read_result_files(evolve.run(**OPTIONS))
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers(1)
        assert kill_in_each_phase(scheduler=cluster.address) == expected

        write_problem("time.sleep(600) if progress == 7 else os._exit(3) if progress == 8 else None")
        (lost_worker,) = cluster.add_workers(1)
        run = evolve.run(
            **OPTIONS | {"budget": None, "generations": 2, "population": 3, "window": 3},
            start=[[7, 0], [8, 0], [0.3, 0]],
            timeout=3,
            scheduler=cluster.address,
            callback=lambda generation: lost_worker.kill(),
        )
    errors = set(pd.read_csv(run.folder / "failures.csv")["call error"])
    assert {error.partition(": ")[0] for error in errors} == {
        "the call exceeded the timeout of 3 seconds",
        "the call's process exited with status 3",
    }
    assert run.champion.failed_trials == 0
    assert "training with seed" in (run.champion_directories[0] / "output.log").read_text()
    assert_workers_exit()
