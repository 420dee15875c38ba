import logging
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from joblib import parallel_config
lazy from distributed import Client

import evolve
from evolve.evaluation.executor import create_executor
from tests.evolve.clusters import start_cluster
from tests.helpers import (
    PROJECT_ROOT,
    REFERENCE_REWARDS,
    SHORT_PHASE_SETTINGS,
    SMALL_RUN_FLAGS,
    SMALL_RUN_OPTIONS,
    TUG_WORLD,
    read_result_files,
)
from tests.user_components import write_user_components

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as started_cluster:
        yield started_cluster


def test_users_arbiter_and_search_run_on_workers_that_cannot_read_their_files(cluster, working_directory):
    cluster.add_workers(1)
    write_user_components(working_directory)
    code = {"world": TUG_WORLD, "arbiter": "regret.py", "search": "climb.py"}
    compare = partial(evolve.compare, "default", **code, repeats=2, **SMALL_RUN_OPTIONS)
    assert read_result_files(compare(scheduler=cluster.address).folder) == read_result_files(compare().folder)


def test_cluster_results_equal_local_results(cluster, working_directory, completed_run):
    cluster.add_workers(2)
    shutil.copy(TUG_WORLD, "tug.py")  # the workers have another working directory, and cannot read these files
    (working_directory / "mine.py").write_text("def fitness(events):\n    return events['went_left'] ** 0.5")
    compare = partial(evolve.compare, "mine.py:fitness", "default", world="tug.py", repeats=2, **SMALL_RUN_OPTIONS)
    assert read_result_files(compare(scheduler=cluster.address)) == read_result_files(compare())

    score = partial(evolve.score, REFERENCE_REWARDS, settings=SHORT_PHASE_SETTINGS, seed=1, trials=5, quiet=True)
    assert score(scheduler=cluster.address).equals(score())

    with Client(cluster.address), parallel_config(backend="dask"):
        assert read_result_files(evolve.run(**SMALL_RUN_OPTIONS)) == read_result_files(completed_run)


def test_run_survives_loss_of_one_worker_and_resumes_after_loss_of_all(
    cluster, working_directory, completed_run, monkeypatch
):
    monkeypatch.setattr("evolve.evaluation.dask.WORKER_TIMEOUT_SECONDS", 3)
    workers = cluster.add_workers(2)

    def kill_worker(generation):
        if generation.number == 2:
            workers.pop().kill()

    options = SMALL_RUN_OPTIONS | {"scheduler": cluster.address, "callback": kill_worker}
    expected = read_result_files(completed_run)
    assert read_result_files(evolve.run(**options)) == expected
    with pytest.raises(evolve.InputError, match="no workers"):
        evolve.run(**options, out="run")
    assert read_result_files(evolve.resume("run", quiet=True)) == expected


def test_worker_with_another_version_is_refused_before_writing(cluster, run_cli, working_directory):
    other_root = working_directory / "other"
    shutil.copytree(PROJECT_ROOT / "evolve", other_root / "evolve", ignore=shutil.ignore_patterns("__pycache__"))
    (other_root / "evolve/version.py").write_text("VERSION = '0.0.0'")
    cluster.add_workers(1, env={"PYTHONPATH": str(other_root)})
    assert "has reward-evolve 0.0.0" in run_cli(SMALL_RUN_FLAGS, "--scheduler", cluster.address).stderr
    assert not (working_directory / "runs").exists()


def test_cluster_that_starts_without_workers_uses_those_that_join(cluster, working_directory):
    log_level = logging.getLogger("distributed").level
    get_pid_slowly = partial(eval, "(__import__('time').sleep(0.2), __import__('os').getpid())[1]")
    with create_executor(scheduler_address=cluster.address) as executor, ThreadPoolExecutor(1) as pool:
        process_ids = pool.submit(set, executor.run_tasks([get_pid_slowly] * 40))
        workers = cluster.add_workers(3)
        assert process_ids.result() == {worker.pid for worker in workers}
        assert executor.job_count == 3
        with pytest.raises(TimeoutError, match="from the task"):
            list(executor.run_tasks([partial(exec, "raise TimeoutError('from the task')", {})]))
    assert logging.getLogger("distributed").level == log_level


def test_unreachable_scheduler_error_names_address(run_cli):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{non_listening_socket.getsockname()[1]}"
        result = run_cli(SMALL_RUN_FLAGS, "--scheduler", address)
    assert result.exit_code == 75
    assert f"cannot reach a Dask scheduler at {address}" in result.stderr
