import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.evolve.fault_injection import COMPARE_ARGUMENTS, RUN_ARGUMENTS, kill_and_resume, wait_until
from tests.evolve.stored_files import read_candidate_logs
from tests.helpers import spawn_python

pytestmark = pytest.mark.slow


@pytest.fixture
def running_process(working_directory, request):
    """A long run in `my run`, which shows its progress and has logged some generations."""
    arguments = [argument for argument in RUN_ARGUMENTS if argument != "--quiet"]
    process = spawn_python(*arguments, "--generations", 100_000, "--out", "my run")
    request.addfinalizer(process.kill)
    wait_until(lambda: sum(map(len, read_candidate_logs("my run").values())) > 5000, process)
    return process


@pytest.mark.parametrize("arguments", [RUN_ARGUMENTS, COMPARE_ARGUMENTS], ids=["run", "compare"])
def test_killed_command_resumes_to_identical_files(tmp_path, arguments):
    assert kill_and_resume(arguments, tmp_path, kill_count=3) >= 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_run_and_prints_resume_command(run_cli, running_process, signal_number):
    assert "another process" in run_cli("resume 'my run'").stderr
    (figure_process,) = psutil.Process(running_process.pid).children()
    running_process.send_signal(signal_number)
    _, stderr = running_process.communicate(timeout=30)
    assert running_process.returncode == 128 + signal_number
    assert "python -m evolve resume 'my run'" in stderr
    assert "Traceback" not in stderr
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 60
        while figure_process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_signal_stops_run_whose_stderr_is_closed(running_process):
    logs = read_candidate_logs("my run")
    running_process.stderr.close()  # as Ctrl-C does to `2>&1 | tee`
    running_process.send_signal(signal.SIGINT)
    assert running_process.wait(timeout=20) == 128 + signal.SIGINT
    assert all(path.read_bytes().startswith(log) for path, log in logs.items())
